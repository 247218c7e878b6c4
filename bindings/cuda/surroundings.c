/* Notes the context and the capture that a call ran in, and connects CUDA to the layers below. */
#include "cuda/graphs.h"

_Static_assert(sizeof(cb_surroundings) <= sizeof((cb_call *)0)->notes, "it is kept there");

cb_surroundings cb_surroundings_of(const cb_call *call) {
    cb_surroundings found = {0};
    if (call->has_notes)
        memcpy(&found, call->notes, sizeof found);
    return found;
}

static bool is_no_use_to_a_graph(cb_state *state, void *Py_UNUSED(context)) {
    const cb_owner *owner = cb_owner_with_state(state);
    return !owner || owner->handle.type->traits & CB_STREAM_PROTOCOL;
}

static void note_surroundings(cb_call *call) {
    const cb_safe_function *safe =
        call->mode == CB_SAFE_CALL ? call->function->cache->lifetimes : NULL;
    bool makes_owners = safe && safe->product_count && safe->products->destroyer;
    bool has_uses = call->has_stream && (call->callback || call->has_host_memory ||
                                         !cb_each_pin(call, is_no_use_to_a_graph, NULL));
    bool may_be_captured = has_uses || (call->has_stream && makes_owners &&
                                        safe->products->destroyer->stream != CB_NONE);
    if ((!makes_owners && !may_be_captured) || !cb_runs_on_driver(call->function->library))
        return;
    cb_surroundings found = {.context = makes_owners ? cb_current_context() : NULL};
    if (may_be_captured)
        found.capture = cb_query_capture((uintptr_t)call->stream);
    if (!makes_owners && !found.capture.id)
        return;
    if (has_uses && found.capture.id)
        found.capture.last_node = cb_last_captured_node((uintptr_t)call->stream);
    memcpy(call->notes, &found, sizeof found);
    call->has_notes = true;
}

static void after_call(cb_call *call) {
    cb_capture_info capture = cb_surroundings_of(call).capture;
    if (capture.id && !call->stopped)
        cb_hold_captured_call(call, &capture);
}

static bool created(cb_resource *resource, cb_call *call) {
    const cb_destroyer *destroyer = resource->destroyer;
    if (!cb_runs_on_driver(destroyer->function->library))
        return true;
    cb_surroundings found = {0};
    if (call) {
        found = cb_surroundings_of(call);
        cb_forget_fault();
    } else {
        PyThreadState *thread = PyEval_SaveThread();
        found.context = cb_current_context();
        PyEval_RestoreThread(thread);
    }
    if (destroyer->stream != CB_NONE && destroyer->stream != destroyer->ended) {
        resource->capture_id = found.capture.id;
        resource->thread = cb_this_thread();
        resource->is_pool_memory = true;
    }
    resource->is_pool_memory |= resource->import && resource->kind->type == &cb_type_CUdeviceptr;
    if (resource->kind->type == &cb_type_CUmemoryPool)
        cb_pool_created(resource, call);
    return cb_link_to_context(resource, found.context) &&
           (resource->kind != &owners_of_CUgraph || cb_graph_created(resource, call));
}

static void closed(cb_resource *resource) {
    if (resource->kind->type == &cb_type_CUmemoryPool)
        cb_pool_closed(resource);
    else
        cb_context_closed(resource);
}

static void prepare(const cb_resource *resource, cb_destruction *destruction) {
    if (resource->kind->type == &cb_type_CUgraphExec)
        cb_executable_ends(resource);
    cb_choose_stream_for_free(resource, destruction);
}

static void ended(cb_resource *resource) {
    if (resource->kind && resource->kind->holds)
        cb_graph_ended(resource);
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.after_entry = note_surroundings;
    cb_hooks.after_call = after_call;
    cb_resource_hooks = (struct cb_resource_hooks){
        .created = created,
        .closing_on_stream = cb_closing_on_stream,
        .closed = closed,
        .await_mark = cb_await_mark,
        .prepare = prepare,
        .destroy = cb_destroy_in_cuda,
        .ended = ended,
        .measure = cb_measure_memory,
        .find_whole = cb_find_whole_in_graph,
        .hold = cb_hold_in_graph,
        .identify_stream = cb_identify_stream,
        .do_deferred_work = cb_drop_released_uses,
    };
}
