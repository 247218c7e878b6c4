/* Resetting a primary context destroys most of what was made in it. The owners of that close,
 * and the others must still destroy theirs. */
#include "core/calls/wrapper.h"
#include "cuda/contexts/contexts.h"

typedef struct {
    CUdevice device;
    CUcontext context; /* null if the call resets nothing */
} reset_target;

/* One list for each device. Devices from 15 up share the last. */
static cb_waiting_list until_restart[16];

static size_t place_of(CUdevice device) {
    return (size_t)device < CB_COUNT(until_restart) ? (size_t)device : CB_COUNT(until_restart) - 1;
}

/* Freeing a pool's memory takes a context, and any call of the runtime would start one. */
cb_waiting_list *cb_restart_list_for(cb_resource *resource) {
    const cb_function *destroy = resource->destroyer->function;
    return destroy->library == &cb_library_driver && destroy->traits & CB_OUTLIVES_RESET
               ? NULL
               : &until_restart[place_of(cb_cuda(resource)->reset_device)];
}

bool cb_retry_after_restart(void) {
    bool is_any_left = false;
    for (cb_waiting_list *list = until_restart; list < until_restart + CB_COUNT(until_restart);
         list++) {
        if (!CB_READ(list->oldest))
            continue;
        CUdevice device = (CUdevice)(list - until_restart);
        PyThreadState *thread = PyEval_SaveThread();
        bool may_be_active =
            place_of(device + 1) == (size_t)device || cb_is_primary_context_active(device);
        PyEval_RestoreThread(thread);
        if (may_be_active)
            cb_retry(list);
        is_any_left |= !may_be_active;
    }
    return is_any_left;
}

/* A status module's reset counts too, since the program cannot close our own events. */
static void prepare_target(cb_hook_run *run) {
    if (!cb_has_resources() && !cb_has_queues() && !cb_open_captures)
        return;
    run->data = cb_scratch(run->call, 1, sizeof(reset_target), _Alignof(reset_target));
    cb_proceed(run->call, run->data);
}

static void find_named_target(cb_hook_run *run) {
    CUdevice device = CB_ARGUMENTS(device_reset, run)->device.value;
    if (run->data)
        *(reset_target *)run->data = (reset_target){device, cb_primary_context(device)};
    cb_before_context_ends();
}

static void end_target(cb_hook_run *run) {
    const reset_target *target = run->data;
    cb_after_context_ends(target && !run->call->status ? target->context : NULL);
}

static void find_current_target(cb_hook_run *run) {
    reset_target *target = run->data;
    if (target && cb_current_context())
        (void)CB_CALL_DRIVER(cuCtxGetDevice, &target->device);
    if (target)
        target->context = cb_primary_context(target->device);
    cb_before_context_ends();
}

/* The runtime reports success, but may spare a primary context that is not current. */
static void check_current_target(cb_hook_run *run) {
    reset_target *target = run->data;
    if (target && target->context != cb_current_context() &&
        cb_is_primary_context_active(target->device))
        target->context = NULL;
    end_target(run);
}

bool cb_dies_with_context(cb_resource *resource, CUcontext context) {
    return cb_cuda(resource)->context == context &&
           !(cb_family(resource->destroyer)->function->traits & CB_OUTLIVES_RESET);
}

static bool has_destroyer(const cb_resource *resource, const void *Py_UNUSED(nothing)) {
    return resource->destroyer;
}

/* Gives those that are gone, each retained and linked by `next_found`. */
static cb_resource *find_destroyed(const reset_target *target) {
    cb_resource *gone = NULL;
    cb_lock_registry();
    for (cb_resource *each = cb_list_matching(has_destroyer, NULL), *next; each; each = next) {
        next = each->next_found;
        const cb_owner_operations *operations = cb_operations_of(each);
        cb_cuda_resource *own = cb_cuda(each);
        if (!(operations->dies_in_reset ? operations->dies_in_reset
                                        : cb_dies_with_context)(each, target->context)) {
            own->has_outlived_reset |= own->context == target->context;
            own->reset_device =
                own->context == target->context ? target->device : own->reset_device;
            continue;
        }
        each->destroyer = NULL;
        cb_unregister(each);
        own->has_died = true;
        each->references++;
        each->next_found = gone;
        gone = each;
    }
    cb_unlock_registry();
    return gone;
}

static void settle_resources(cb_hook_run *run) {
    const reset_target *target = run->data;
    if (!target || !target->context || !run->call->succeeded)
        return;
    cb_resource *gone = find_destroyed(target);
    cb_forget_captures_in(target->context);
    for (cb_resource *next; gone; gone = next) {
        next = gone->next_found;
        if (cb_operations_of(gone)->died_in_reset)
            cb_operations_of(gone)->died_in_reset(gone);
        cb_disown_resource(gone);
        cb_release(gone, CB_WARN);
    }
}

const cb_hook cb_hook_device_reset = {.before = prepare_target,
                                      .before_without_gil = find_named_target,
                                      .after_without_gil = end_target,
                                      .after = settle_resources};

const cb_hook cb_hook_current_device_reset = {.before = prepare_target,
                                              .before_without_gil = find_current_target,
                                              .after_without_gil = check_current_target,
                                              .after = settle_resources};
