/* A capture that fails destroys its graph, even a child graph or a conditional body. The graph
 * around that is then ruined: the driver crashes if it is instantiated or destroyed. */
#include "core/calls/named_hooks.h"
#include "cuda/graphs.h"

/* Both are under the registry's lock. The second maps a capturing stream to its graph, which CUDA
 * no longer tells once the capture is invalid. */
static cb_table ruined, graphs_of_streams;

bool cb_is_ruined(uint64_t graph) {
    cb_lock_registry();
    bool is_ruined = cb_table_get(&ruined, graph);
    cb_unlock_registry();
    return is_ruined;
}

static cb_resource *graph_around(const cb_resource *graph) {
    for (int i = 0; i < graph->parent_count; i++)
        if (graph->parents[i]->kind == &owners_of_CUgraph)
            return graph->parents[i];
    return NULL;
}

void cb_give_up_graph(uint64_t value, cb_resource *kept) {
    const cb_graph *listed = cb_find_graph(value, NULL);
    cb_resource *root = listed ? listed->root : NULL;
    for (cb_resource *each = root ? root : kept; each && each->kind == &owners_of_CUgraph;
         each = graph_around(each)) {
        cb_lock_registry();
        if (each->value != value)
            cb_table_put(&ruined, each->value, &ruined);
        cb_unlock_registry();
        cb_disown_resource(each);
    }
    cb_release(root, CB_WARN);
}

static void ask_for_graph(cb_hook_run *run) {
    if (!run->call->status)
        run->data = cb_query_capture(run->arguments[0].value).graph;
}

static void note_graph(cb_hook_run *run) {
    cb_lock_registry();
    if (run->data)
        cb_table_put(&graphs_of_streams, cb_identify_stream(run->arguments[0].value), run->data);
    cb_unlock_registry();
}

/* Hook arguments: (stream). */
const cb_hook cb_hook_capture_begun = {
    .is_safe_only = true, .after_without_gil = ask_for_graph, .after = note_graph};

void cb_forget_graph_of_stream(uint64_t stream) {
    cb_lock_registry();
    cb_table_remove(&graphs_of_streams, cb_identify_stream(stream));
    cb_unlock_registry();
}

bool cb_captures_ruined_graph(uint64_t stream) {
    cb_lock_registry();
    const void *graph = cb_table_get(&graphs_of_streams, cb_identify_stream(stream));
    cb_unlock_registry();
    return graph && cb_is_ruined((uintptr_t)graph);
}

bool cb_check_capture_can_end(uint64_t stream) {
    if (!cb_captures_ruined_graph(stream))
        return true;
    PyThreadState *thread = PyEval_SaveThread();
    cb_capture_info capture = cb_query_capture(stream);
    PyEval_RestoreThread(thread);
    if (capture.graph || !capture.is_capturing)
        return true;
    /* Destroying the stream would end its capture too. */
    cb_resource *resource = cb_retain_by_value(&cb_type_CUstream, stream);
    if (resource)
        cb_disown_resource(resource);
    cb_release(resource, CB_WARN);
    PyErr_SetString(PyExc_RuntimeError,
                    "the capture stays open, because ending it would crash the driver: it has "
                    "failed, and so has a capture into one of its child graphs or bodies");
    return false;
}
