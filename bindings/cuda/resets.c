/* Resetting a primary context destroys what was made in it, so owners must not destroy that
 * again. */
#include "cuda/lifetimes.h"

/* The rule names the device, unless the function resets the current one. */
static void find_context(cb_hook_run *run) {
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
        return;
    (void)CB_CALL_DRIVER(cuDevicePrimaryCtxRelease, device);
    run->data = primary;
}

/* A few kinds, such as a graph, outlive their context. Those are leaked. */
static bool is_in_context(const cb_resource *resource, const void *context) {
    return resource->context == context;
}

static void forget_resources(cb_hook_run *run) {
    if (run->data && run->call->succeeded)
        cb_note_gone(is_in_context, run->data);
}

const cb_hook cb_hook_context_reset = {
    .is_safe_only = true, .before_without_gil = find_context, .after = forget_resources};
