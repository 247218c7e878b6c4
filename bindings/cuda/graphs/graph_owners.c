/* A graph that gets an owner gets a record, which ends with it. */
#include "cuda/graphs/graphs.h"

static bool record_clone(cb_resource *clone, uint64_t original_value) {
    cb_graph *original = cb_find_graph(original_value, NULL);
    if (!original)
        return true;
    bool ok = cb_copy_graph_record(cb_record_of(clone), original) &&
              cb_show_callbacks_of(clone, original->root);
    cb_release(original->root, CB_WARN);
    return ok;
}

static bool graph_created(cb_resource *resource, cb_call *call) {
    if (cb_is_ruined(resource->value)) {
        resource->destroyer = NULL;
        PyErr_SetString(PyExc_RuntimeError,
                        "the graph is unusable: a capture into one of its child "
                        "graphs or bodies has failed");
        return false;
    }
    if (!cb_make_shadow(resource) || !cb_new_graph_record(resource, resource->value, true))
        return false;
    int original = call ? call->function->cache->lifetimes->products->holds_like : CB_NONE;
    return original == CB_NONE || record_clone(resource, call->values[original]);
}

/* A program that has closed a graph expects its memory back, not at some later call. */
static void graph_ended(cb_resource *resource) {
    if (cb_record_of(resource) && cb_forget_graph(resource) && resource->destroyer &&
        resource->generation == cb_generation)
        (void)cb_await_released_uses();
}

/* CUDA copies a graph that is given to a node. */
static cb_resource *keep_nothing(cb_resource *Py_UNUSED(graph), uint64_t Py_UNUSED(stream)) {
    return NULL;
}

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations graphs = {.tracking = CB_UNTRACKED,
                                               .created = graph_created,
                                               .ended = graph_ended,
                                               .find_whole = cb_find_whole_in_graph,
                                               .hold = cb_hold_in_graph,
                                               .given_to_node = keep_nothing},
                                     nodes = {.tracking = CB_UNTRACKED,
                                              .find_whole = cb_find_whole_in_graph,
                                              .hold = cb_hold_in_node};
    cb_type_CUgraph.operations = &graphs;
    cb_type_CUgraphNode.operations = &nodes;
}
