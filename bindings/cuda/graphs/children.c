/* Child graphs. CUDA clones one into its node, unless the program has it moved there. */
#include "cuda/graphs/graphs.h"

/* These two hooks have no steps, and only tell where the call has the child. */
const cb_hook cb_hook_child_given = {.needs_watching = true};
const cb_hook cb_hook_executable_node_set = {.needs_watching = true};

static uint64_t child_in(const void *params) {
#if CUDA_VERSION >= 12020
    const CUgraphNodeParams *node = params;
    if (node && node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return (uintptr_t)node->graph.graph;
#endif
    (void)params;
    return 0;
}

uint64_t cb_child_graph_of(const cb_call *call) {
    for (const cb_hook_run *run = call->hooks; run; run = run->next) {
        if (run->hook == &cb_hook_child_given)
            return (uintptr_t)CB_ARGUMENTS(child_given, run)->child.value;
        if (run->hook == &cb_hook_node_added)
            return child_in(CB_ARGUMENTS(node_added, run)->params.value);
        if (run->hook == &cb_hook_node_set)
            return child_in(CB_ARGUMENTS(node_set, run)->params.value);
        if (run->hook == &cb_hook_executable_node_set)
            return child_in(CB_ARGUMENTS(executable_node_set, run)->params.value);
    }
    return 0;
}

/* The child graph was moved into a node, so it now lives as long as the parent graph. */
static bool move_into(cb_resource *parent, uint64_t child) {
    cb_resource *resource = cb_retain_by_value(&cb_type_CUgraph, child);
    if (!resource)
        return true;
    if (cb_record_of(resource))
        cb_note_unseen_launches_of(cb_record_of(resource));
    cb_lock_registry();
    resource->destroyer = NULL;
    cb_unlock_registry();
    bool ok = cb_add_parent(resource, cb_retain(parent));
    cb_release(resource, CB_WARN);
    return ok;
}

bool cb_record_child(cb_node *node, uint64_t child) {
    cb_graph *graph = node->graph;
    CUgraph embedded = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_found =
        !CB_CALL_DRIVER(cuGraphChildGraphNodeGetGraph, (CUgraphNode)node->value, &embedded);
    PyEval_RestoreThread(thread);
    if (is_found && (uintptr_t)embedded == child)
        return move_into(graph->root, child);
    cb_graph *original = cb_find_graph(child, NULL);
    if (!original)
        return true;
    if (!is_found || !graph->is_listed) {
        cb_note_unseen_launches_of(original);
        return cb_release(original->root, CB_WARN);
    }
    cb_graph *inner = cb_graph_in(node, (uintptr_t)embedded);
    bool ok = inner && cb_copy_graph_record(inner, original) &&
              cb_show_callbacks_of(graph->root, original->root);
    cb_release(original->root, CB_WARN);
    return ok;
}
