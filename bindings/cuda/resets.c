/* Resetting a primary context destroys most of what was made in it. Owners must not destroy that
 * again, and must still destroy the rest. */
#include "core/calls/wrapper.h"
#include "cuda/graphs.h"

typedef struct {
    CUdevice device;
    CUcontext context; /* null if the call resets nothing */
} reset_target;

static bool is_active(CUdevice device) {
    unsigned flags;
    int active = 0;
    return !CB_CALL_DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active) && active;
}

bool cb_awaits_context(const cb_resource *resource) {
    return resource->has_outlived_reset && !is_active(resource->reset_device);
}

/* A status module's reset counts too, since the program cannot close our own streams and events. */
static void prepare_target(cb_hook_run *run) {
    if (!cb_has_resources())
        return;
    run->data = cb_scratch(run->call, 1, sizeof(reset_target), _Alignof(reset_target));
    cb_proceed(run->call, run->data);
}

/* The rule names the device, unless the function resets the current one. */
static void find_target(cb_hook_run *run) {
    reset_target *target = run->data;
    if (!target)
        return;
    if (run->argument_count)
        target->device = (CUdevice)run->arguments[0].value;
    else if (cb_current_context())
        (void)CB_CALL_DRIVER(cuCtxGetDevice, &target->device);
    if (is_active(target->device) &&
        !CB_CALL_DRIVER(cuDevicePrimaryCtxRetain, &target->context, target->device))
        (void)CB_CALL_DRIVER(cuDevicePrimaryCtxRelease, target->device);
}

/* The runtime reports success, but may spare a primary context that is not current. */
static void check_target(cb_hook_run *run) {
    reset_target *target = run->data;
    if (target && !run->argument_count && target->context != cb_current_context() &&
        is_active(target->device))
        target->context = NULL;
}

static bool survives(const cb_resource *resource) {
    if (resource->is_pool_memory)
        return !resource->capture_id;
    return cb_family(resource->destroyer)->function->traits & CB_OUTLIVES_RESET;
}

static bool is_in_context(const cb_resource *resource, const void *context) {
    return resource->destroyer && resource->context == context;
}

/* Gives the executables that are gone, each retained and linked by `next_found`. */
static cb_resource *sort_resources(const reset_target *target) {
    cb_resource *executables = NULL;
    cb_lock_registry();
    for (cb_resource *each = cb_list_matching(is_in_context, target->context), *next; each;
         each = next) {
        next = each->next_found;
        if (survives(each)) {
            each->has_outlived_reset = true;
            each->reset_device = target->device;
            each->may_have_lost_stream |= each->is_pool_memory;
            continue;
        }
        each->destroyer = NULL;
        cb_unregister(each);
        if (each->kind->type == &cb_type_CUgraphExec) {
            each->references++;
            each->next_found = executables;
            executables = each;
        }
    }
    cb_unlock_registry();
    return executables;
}

/* An executable's uses are dropped now, because a new executable may get its value. */
static void settle_resources(cb_hook_run *run) {
    const reset_target *target = run->data;
    if (!target || !target->context || !run->call->succeeded)
        return;
    for (cb_resource *gone = sort_resources(target), *next; gone; gone = next) {
        next = gone->next_found;
        cb_executable_made(gone->value, NULL, NULL);
        cb_release(gone, CB_WARN);
    }
}

const cb_hook cb_hook_context_reset = {.before = prepare_target,
                                       .before_without_gil = find_target,
                                       .after_without_gil = check_target,
                                       .after = settle_resources};
