/* Connects CUDA to the layers below: each hook does what all resources need, and then what the
 * resource's type adds. */
#include "core/callbacks/callbacks.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

/* Asking before the GIL is taken back saves releasing it again. */
static void ask_after_entry(cb_call *call) {
    const cb_safe_function *safe = call->function->cache->lifetimes;
    if (safe->holding.type == &cb_type_CUgraph)
        call->note = cb_prepare_to_hold(call, &safe->holding);
    else if (safe->product_count && safe->products->destroyer &&
             cb_runs_on_driver(call->function->library))
        call->note = cb_current_context();
}

static bool created(cb_resource *resource, cb_call *call) {
    if (!cb_runs_on_driver(resource->destroyer->function->library))
        return true;
    cb_cuda_resource *own = cb_cuda(resource);
    if (call) {
        own->context = call->note;
        cb_forget_fault();
    } else {
        PyThreadState *thread = PyEval_SaveThread();
        own->context = cb_current_context();
        PyEval_RestoreThread(thread);
        own->is_exposed = true;
    }
    const cb_owner_operations *operations = cb_operations_of(resource);
    bool ok = !operations->created || operations->created(resource, call);
    return cb_link_to_context(resource) && ok;
}

/* A borrowed owner may have a resource of its own, whose first parent is what it stands for. */
static void exposed(cb_resource *resource) {
    for (; resource;
         resource = resource->destroyer || !resource->parent_count ? NULL : resource->parents[0]) {
        cb_cuda(resource)->is_exposed = true;
        if (cb_operations_of(resource)->exposed)
            cb_operations_of(resource)->exposed(resource);
    }
}

/* The host waits for the resource's work. cb_hook_queues orders an asynchronous free instead. */
static void freeing(cb_resource *resource, cb_call *call) {
    if (!(call->function->traits & CB_QUEUES) && cb_operations_of(resource)->tracking == CB_TRACKED)
        cb_proceed(call, cb_follow_work_on(resource, NULL, NULL));
}

static bool closing_on_stream(cb_resource *resource, uint64_t stream) {
    const cb_owner_operations *operations = cb_operations_of(resource);
    return cb_callback_depth || !operations->closing_on_stream ||
           operations->closing_on_stream(resource, stream);
}

static bool keeps_destroyer(cb_resource *resource, const cb_destroyer *asked) {
    const cb_owner_operations *operations = cb_operations_of(resource);
    return operations->keeps_destroyer && operations->keeps_destroyer(resource, asked);
}

static void closed(cb_resource *resource) {
    cb_operations_of(resource)->closed(resource);
}

/* Frees that would have stalled a launch. */
static cb_waiting_list until_waiting_is_allowed;

static bool postpones(cb_resource *resource) {
    const cb_owner_operations *operations = cb_operations_of(resource);
    if (operations->postpones ? operations->postpones(resource)
                              : cb_cuda(resource)->stamp_count && cb_await_work(resource, NULL))
        return true;
    if (cb_thread_patience != CB_MUST_NOT_WAIT || !cb_free_waits(resource))
        return false;
    cb_wait_in(&until_waiting_is_allowed, resource);
    return true;
}

static void ended(cb_resource *resource) {
    if (cb_operations_of(resource)->ended)
        cb_operations_of(resource)->ended(resource);
}

static void forgotten(cb_resource *resource) {
    if (cb_operations_of(resource)->forgotten)
        cb_operations_of(resource)->forgotten(resource);
    free(cb_cuda(resource)->details);
    cb_clear_stamps(resource);
}

static size_t measure(const cb_type *type, uint64_t value) {
    return cb_operations_for(type)->measure ? cb_operations_for(type)->measure(value)
                                            : CB_UNKNOWN_SIZE;
}

static bool find_whole(cb_part *part) {
    const cb_owner_operations *operations = cb_operations_for(part->source_type);
    return !operations->find_whole || operations->find_whole(part);
}

static int hold(cb_call *call, const cb_holding *holding) {
    const cb_owner_operations *operations = cb_operations_for(holding->type);
    if (!operations->hold)
        return 0;
    cb_patience patience = cb_thread_patience;
    cb_thread_patience = CB_MUST_NOT_WAIT;
    bool ok = operations->hold(call, holding);
    cb_thread_patience = patience;
    return ok ? 1 : -1;
}

static void release_what_is_due(cb_patience patience) {
    cb_patience outer = cb_thread_patience;
    cb_thread_patience = outer == CB_MUST_NOT_WAIT ? outer : patience;
    cb_deferred_work &= ~CB_LAYERS_HAVE_WORK;
    cb_drop_released_uses();
    cb_retry(&cb_until_next_call);
    if (cb_thread_patience != CB_MUST_NOT_WAIT)
        cb_retry(&until_waiting_is_allowed);
    bool is_any_left = cb_retry_after_restart();
    is_any_left |= cb_retry_after_capture();
    if (cb_poll_parked() || is_any_left || CB_READ(until_waiting_is_allowed.oldest))
        cb_deferred_work |= CB_LAYERS_HAVE_WORK;
    cb_thread_patience = outer;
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
    cb_patience patience = cb_thread_patience;
    cb_thread_patience = CB_NEEDS_MEMORY;
    bool has_freed = CB_READ(cb_until_next_call.oldest) || CB_READ(until_waiting_is_allowed.oldest);
    has_freed |= CB_READ(cb_until_capture_ends.oldest) != NULL;
    cb_retry(&cb_until_capture_ends);
    has_freed |= cb_await_released_uses();
    has_freed |= cb_finish_parked();
    release_what_is_due(CB_NEEDS_MEMORY);
    cb_thread_patience = patience;
    return has_freed;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.after_entry = ask_after_entry;
    cb_hooks.free_pending = free_pending;
    struct cb_resource_hooks *hooks = &cb_resource_hooks;
    hooks->layer_size = sizeof(cb_cuda_resource);
    hooks->created = created;
    hooks->exposed = exposed;
    hooks->freeing = freeing;
    hooks->closing_on_stream = closing_on_stream;
    hooks->keeps_destroyer = keeps_destroyer;
    hooks->closed = closed;
    hooks->postpones = postpones;
    hooks->destroy = cb_destroy_in_cuda;
    hooks->ended = ended;
    hooks->forgotten = forgotten;
    hooks->measure = measure;
    hooks->find_whole = find_whole;
    hooks->hold = hold;
    hooks->identify_stream = cb_identify_stream;
    hooks->do_deferred_work = do_deferred_work;
}
