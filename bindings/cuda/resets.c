/* Resetting a primary context destroys what was made in it, so owners must not destroy that
 * again. */
#include "cuda/lifetimes.h"

/* Without the GIL. The rule names the device, unless the function resets the current one. */
static CUcontext active_primary_context(const cb_hook_run *run) {
    CUdevice device = 0;
    if (run->argument_count)
        device = (CUdevice)run->arguments[0].value;
    else if (cb_current_context())
        (void)CB_CALL_DRIVER(cuCtxGetDevice, &device);
    unsigned flags;
    int is_active = 0;
    CUcontext primary;
    if (CB_CALL_DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &is_active) || !is_active ||
        CB_CALL_DRIVER(cuDevicePrimaryCtxRetain, &primary, device))
        return NULL;
    (void)CB_CALL_DRIVER(cuDevicePrimaryCtxRelease, device);
    return primary;
}

/* A status module's reset counts too, since the program cannot close our own streams and events. */
static void find_context(cb_hook_run *run) {
    if (!cb_has_resources())
        return;
    PyThreadState *thread = PyEval_SaveThread();
    run->data = active_primary_context(run);
    PyEval_RestoreThread(thread);
}

/* A few kinds, such as a graph, outlive their context. Those are leaked. */
static bool is_in_context(const cb_resource *resource, const void *context) {
    return resource->context == context;
}

static void forget_resources(cb_hook_run *run) {
    if (run->data && run->call->succeeded)
        cb_note_gone(is_in_context, run->data);
}

const cb_hook cb_hook_context_reset = {.before = find_context, .after = forget_resources};
