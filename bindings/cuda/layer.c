/* Connects CUDA to the layers below: each hook does what all resources need, and then what the
 * resource's type adds. */
#include "core/callbacks/callbacks.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

/* Saves the current context for created(), while the GIL is still released. */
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
        CB_WITHOUT_GIL(own->context = cb_current_context());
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
    cb_wait_policy outer_policy = cb_thread_wait_policy;
    cb_thread_wait_policy = CB_MUST_NOT_WAIT;
    bool ok = operations->hold(call, holding);
    cb_thread_wait_policy = outer_policy;
    return ok ? 1 : -1;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.after_entry = ask_after_entry;
    struct cb_resource_hooks *hooks = &cb_resource_hooks;
    hooks->layer_size = sizeof(cb_cuda_resource);
    hooks->created = created;
    hooks->exposed = exposed;
    hooks->freeing = freeing;
    hooks->closing_on_stream = closing_on_stream;
    hooks->keeps_destroyer = keeps_destroyer;
    hooks->closed = closed;
    hooks->destroy = cb_destroy_in_cuda;
    hooks->ended = ended;
    hooks->forgotten = forgotten;
    hooks->measure = measure;
    hooks->find_whole = find_whole;
    hooks->hold = hold;
    hooks->identify_stream = cb_identify_stream;
}
