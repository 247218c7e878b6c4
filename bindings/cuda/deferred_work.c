/* When a release is put off, and which later call finishes it. */
#include "core/callbacks/callbacks.h"
#include "cuda/graphs/graphs.h"

/* Frees that would have stalled a launch. */
static cb_waiting_list until_waiting_is_allowed;

static bool postpones(cb_resource *resource) {
    const cb_owner_operations *operations = cb_operations_of(resource);
    if (operations->postpones ? operations->postpones(resource)
                              : cb_cuda(resource)->stamp_count && cb_park_if_busy(resource, NULL))
        return true;
    if (cb_thread_wait_policy != CB_MUST_NOT_WAIT || !cb_free_waits(resource))
        return false;
    cb_wait_in(&until_waiting_is_allowed, resource);
    return true;
}

static void release_what_is_due(cb_wait_policy policy) {
    cb_wait_policy outer = cb_thread_wait_policy;
    cb_thread_wait_policy = outer == CB_MUST_NOT_WAIT ? outer : policy;
    cb_deferred_work &= ~CB_LAYERS_HAVE_WORK;
    cb_drop_released_uses();
    cb_retry(&cb_until_next_call);
    if (cb_thread_wait_policy != CB_MUST_NOT_WAIT)
        cb_retry(&until_waiting_is_allowed);
    bool is_any_left = cb_retry_after_restart();
    is_any_left |= cb_retry_after_capture();
    if (cb_poll_parked() || is_any_left || CB_READ(until_waiting_is_allowed.oldest))
        cb_deferred_work |= CB_LAYERS_HAVE_WORK;
    cb_thread_wait_policy = outer;
}

/* A loop of launches asks about parked work only now and then, and runs no free that waits. */
static void do_deferred_work(const cb_call *call) {
    static const uint64_t INTERVAL_NS = 100000;
    static _Atomic uint64_t last_time;
    const cb_safe_function *safe = call ? call->function->cache->lifetimes : NULL;
    bool queues =
        call && call->function->traits & CB_QUEUES && !(call->function->traits & CB_SYNCHRONOUS);
    if (queues && !safe) {
        uint64_t now = cb_nanoseconds();
        if (now - last_time < INTERVAL_NS)
            return;
        last_time = now;
    }
    bool changes_graph =
        (safe && safe->holding.type) || (call && cb_find_hook(call, &cb_hook_executable_updated));
    release_what_is_due(queues || changes_graph ? CB_MUST_NOT_WAIT : CB_MAY_FREE);
}

/* What a failed call needs may be parked: memory, or a range that it maps or registers again. */
static bool free_pending(const cb_call *call) {
    const cb_safe_function *safe = call->function->cache->lifetimes;
    bool takes_range = safe && safe->product_count && safe->products->input != CB_NONE &&
                       cb_deferred_work & CB_LAYERS_HAVE_WORK;
    if (!cb_runs_on_driver(call->function->library) || cb_callback_depth ||
        (call->status != CUDA_ERROR_OUT_OF_MEMORY && !takes_range))
        return false;
    cb_wait_policy outer_policy = cb_thread_wait_policy;
    cb_thread_wait_policy = CB_NEEDS_MEMORY;
    bool has_freed = CB_READ(cb_until_next_call.oldest) || CB_READ(until_waiting_is_allowed.oldest);
    has_freed |= CB_READ(cb_until_capture_ends.oldest) != NULL;
    cb_retry(&cb_until_capture_ends);
    has_freed |= cb_await_released_uses();
    has_freed |= cb_finish_parked();
    release_what_is_due(CB_NEEDS_MEMORY);
    cb_thread_wait_policy = outer_policy;
    return has_freed;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.free_pending = free_pending;
    cb_resource_hooks.postpones = postpones;
    cb_resource_hooks.do_deferred_work = do_deferred_work;
}
