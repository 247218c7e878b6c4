/* Hand-written C that runs around one function's call.
 *
 * The rule `function hook(NAME, parameters...)` makes its wrapper use `const cb_hook cb_hook_NAME`,
 * and fill a cb_NAME_arguments with those parameters. A hook never replaces the call. It has its
 * own names for the parameters, so one hook can serve functions of several libraries. */
#pragma once

#include "core/hooks.h"

typedef struct cb_hook_run {
    const struct cb_hook *hook;
    const void *arguments; /* see CB_ARGUMENTS; null for a hook that has none */
    cb_call *call;
    void *data; /* for the hook to pass between its steps; null at first */
    struct cb_hook_run *next;
} cb_hook_run;

/* Any step may be null. None runs if an argument was refused. */
typedef struct cb_hook {
    bool is_safe_only;
    bool needs_watching;              /* it is skipped unless the call `is_watched` already */
    bool (*is_needed)(void);          /* it is skipped if this says no */
    void (*before)(cb_hook_run *run); /* may stop the call; then only `after` follows */
    void (*before_without_gil)(cb_hook_run *run);
    void (*after_without_gil)(cb_hook_run *run); /* `call->status` is set */
    /* Always runs if `before` did, possibly with an exception set. Outputs have owners by now. */
    void (*after)(cb_hook_run *run);
} cb_hook;

/* `value` is what the library is passed: a pointer, for an output or a struct. `index` counts among
 * the call's Python arguments, and is -1 for an output. */
#define CB_PARAMETER(type, name)                                                                   \
    struct {                                                                                       \
        type value;                                                                                \
        int index;                                                                                 \
    } name;

#define CB_DECLARE_PLAIN_HOOK(name)                                                                \
    extern __attribute__((visibility("hidden"))) const cb_hook cb_hook_##name
#define CB_DECLARE_HOOK(name, parameters)                                                          \
    typedef struct {                                                                               \
        parameters                                                                                 \
    } cb_##name##_arguments;                                                                       \
    CB_DECLARE_PLAIN_HOOK(name)

#define CB_ARGUMENTS(name, run) ((const cb_##name##_arguments *)(run)->arguments)

/* The hooks that rule words stand for in any package. */
CB_DECLARE_HOOK(shared, CB_PARAMETER(const void *, output));
CB_DECLARE_PLAIN_HOOK(queues_in_cubind);

void cb_start_hook(cb_call *call, cb_hook_run *run, const cb_hook *hook, const void *arguments);

/* These start a hook. Use them in the outermost block of a wrapper, because what they declare must
 * last until cb_finish. */
#define CB_START_HOOK(call, name, arguments)                                                       \
    cb_hook_run name##_run;                                                                        \
    if ((call)->is_watched || !cb_hook_##name.needs_watching)                                      \
    cb_start_hook(call, &name##_run, &cb_hook_##name, arguments)
#define CB_PLAIN_HOOK(call, name) CB_START_HOOK(call, name, NULL)
#define CB_HOOK(call, name, ...)                                                                   \
    const cb_##name##_arguments name##_arguments = {__VA_ARGS__};                                  \
    CB_START_HOOK(call, name, &name##_arguments)

/* Null unless the call runs that hook. */
cb_hook_run *cb_find_hook(const cb_call *call, const cb_hook *hook);

void cb_run_hooks_before_entry(cb_call *call);
void cb_run_hooks_after_entry(cb_call *call, int status);
void cb_run_hooks_at_end(cb_call *call);

/* Without the GIL, in a wrapper that has hooks. */
static inline void cb_before_entry(cb_call *call) {
    if (!CB_LIKELY(!call->hooks))
        cb_run_hooks_before_entry(call);
}

/* Without the GIL, in every wrapper. */
static inline void cb_after_entry(cb_call *call, int status) {
    if (!CB_LIKELY(!call->is_watched && !status))
        cb_run_hooks_after_entry(call, status);
}
