#include "core/calls/named_hooks.h"

#include <stdlib.h>

void cb_start_hook(cb_call *call, cb_hook_run *run, const cb_hook *hook, const void *arguments) {
    if ((hook->is_safe_only && call->mode != CB_SAFE_CALL) ||
        (hook->is_needed && !hook->is_needed()) || !cb_entry(call, call->function))
        return;
    *run = (cb_hook_run){hook, arguments, call, NULL, call->hooks};
    call->hooks = run;
    call->is_watched = true;
    if (run->hook->before)
        run->hook->before(run);
}

cb_hook_run *cb_find_hook(const cb_call *call, const cb_hook *hook) {
    cb_hook_run *run = call->hooks;
    while (run && run->hook != hook)
        run = run->next;
    return run;
}

void cb_run_hooks_before_entry(cb_call *call) {
    for (cb_hook_run *run = call->hooks; run; run = run->next)
        if (run->hook->before_without_gil)
            run->hook->before_without_gil(run);
}

static void excerpt_log(cb_call *call) {
    const cb_function *function = call->function;
    int status = call->status;
    bool will_raise = status && status != function->answer && status != function->yes;
    free(call->log_excerpt);
    call->log_excerpt = will_raise ? cb_hooks.excerpt_log(function->library, status) : NULL;
    /* A wrapper may call again with more room, and a success must then come here too. */
    call->is_watched |= call->log_excerpt != NULL;
}

void cb_run_hooks_after_entry(cb_call *call, int status) {
    call->status = status;
    if ((status || call->log_excerpt) && call->mode == CB_SAFE_CALL && cb_hooks.excerpt_log)
        excerpt_log(call);
    for (cb_hook_run *run = call->hooks; run; run = run->next)
        if (run->hook->after_without_gil)
            run->hook->after_without_gil(run);
    if (!status && call->mode == CB_SAFE_CALL && call->function->cache->lifetimes)
        cb_hooks.after_entry(call);
}

void cb_run_hooks_at_end(cb_call *call) {
    if (call->mode != CB_INTERNAL_CALL && (call->function->cache->lifetimes || call->callback))
        cb_hooks.make_owners(call);
    for (cb_hook_run *run = call->hooks; run; run = run->next)
        if (run->hook->after)
            run->hook->after(run);
}
