/* Hand-written C that runs around one function's call.
 *
 * The rule `function hook(NAME, parameters...)` makes its wrapper use `const cb_hook cb_hook_NAME`.
 * A hook never replaces the call, and knows the parameters only by their order in the rule. So one
 * hook can serve functions of several libraries. */
#pragma once

#include "core/hooks.h"

typedef struct {
    uint64_t value; /* what the library is passed: a pointer, for an output or a struct */
    int index;      /* among the call's Python arguments, or -1 for an output */
} cb_hook_argument;

typedef struct cb_hook_run {
    const struct cb_hook *hook;
    const cb_hook_argument *arguments;
    int argument_count;
    cb_call *call;
    void *data; /* for the hook to pass between its steps; null at first */
    struct cb_hook_run *next;
} cb_hook_run;

/* Any step may be null. None runs if an argument was refused. */
typedef struct cb_hook {
    bool is_safe_only;
    void (*before)(cb_hook_run *run); /* may stop the call; then only `after` follows */
    void (*before_without_gil)(cb_hook_run *run);
    void (*after_without_gil)(cb_hook_run *run); /* `call->status` is set */
    /* Always runs if `before` did, possibly with an exception set. Outputs have owners by now. */
    void (*after)(cb_hook_run *run);
} cb_hook;

void cb_start_hook(cb_call *call, cb_hook_run *run);

/* Starts a hook, given its cb_hook_arguments. Use it in the outermost block of a wrapper,
 * because the cb_hook_run that it declares must last until cb_finish. */
#define CB_HOOK(call, name, ...)                                                                   \
    extern __attribute__((visibility("hidden"))) const cb_hook cb_hook_##name;                     \
    const cb_hook_argument name##_arguments[] = {{0, 0}, __VA_ARGS__};                             \
    cb_start_hook(call, &(cb_hook_run){.hook = &cb_hook_##name,                                    \
                                       .arguments = name##_arguments + 1,                          \
                                       .argument_count = CB_COUNT(name##_arguments) - 1})

static inline void *cb_hook_pointer(const cb_hook_run *run, int position) {
    return (void *)run->arguments[position].value;
}

/* The Python object that was passed at `position`. Null for an output. */
static inline PyObject *cb_hook_object(const cb_hook_run *run, int position) {
    int index = run->arguments[position].index;
    return index < 0 ? NULL : run->call->args[index];
}

/* Null unless the call runs that hook. */
cb_hook_run *cb_find_hook(const cb_call *call, const cb_hook *hook);

void cb_run_hooks_before_entry(cb_call *call);
void cb_run_hooks_after_entry(cb_call *call, int status);
void cb_run_hooks_at_end(cb_call *call);

/* Without the GIL, in a wrapper that has hooks or may be given an array. */
static inline void cb_before_entry(cb_call *call) {
    if (!CB_LIKELY(!call->hooks))
        cb_run_hooks_before_entry(call);
}

/* Without the GIL, in every wrapper. */
static inline void cb_after_entry(cb_call *call, int status) {
    if (!CB_LIKELY(!call->is_watched))
        cb_run_hooks_after_entry(call, status);
}
