/* Memory that is allocated and released in one capture gets a free node, behind all its users. */
#include "cuda/memory/memory.h"

#include <stdlib.h>

static bool wait_in(cb_waiting_list *list, cb_resource *memory) {
    cb_wait_in(list, memory);
    return true;
}

bool cb_postpones_free_node(cb_resource *memory) {
    cb_ordered_memory *own = cb_ordered(memory);
    cb_open_capture capture = cb_find_open_capture(own->capture_id, NULL);
    if (!capture.number && cb_park_if_busy(memory, NULL))
        return true;
    bool is_on_its_thread = own->thread == cb_this_thread();
    bool is_home_usable = !own->home->has_ended && !memory->may_have_lost_stream;
    own->is_used_elsewhere |= capture.number != own->capture_number || cb_cuda(memory)->stamp_count;
    own->free_node_stream = NULL;
    if (capture.number && capture.number == cb_joined.capture.number) {
        own->free_node_stream = capture.origin;
        own->is_used_elsewhere = !cb_joined.follows_all_nodes;
        cb_joined.follows_all_nodes = true;
        return false;
    }
    /* Add the node now only if all uses were on the origin, or the program names the stream. Else
     * wait for the join: an edge from an open fork would serialize it. */
    bool is_plain = !own->is_used_elsewhere && capture.origin == own->home->stream;
    bool is_named_now = own->is_home_named && !memory->has_waited;
    if (capture.number && !(is_on_its_thread && (is_plain || is_named_now)))
        return wait_in(&cb_until_joined, memory);
    if (is_home_usable && is_on_its_thread) {
        own->free_node_stream = own->home->stream;
        return false;
    }
    /* In another library's capture, only a later call of the capturing thread can add the node. */
    PyThreadState *thread = PyEval_SaveThread();
    bool may_go_on =
        is_home_usable && own->home->kind != CB_THREAD_STREAM && cb_is_capturing(own->home->stream);
    PyEval_RestoreThread(thread);
    return may_go_on && wait_in(&cb_until_next_call, memory);
}

#if CUDA_VERSION >= 13000
#define NO_EDGE_DATA NULL,
#else
#define NO_EDGE_DATA
#endif

static bool is_leaf(CUgraphNode node) {
    size_t count = 0;
    return CB_CALL_DRIVER(cuGraphNodeGetDependentNodes, node, NULL, NO_EDGE_DATA & count) || !count;
}

/* The users may be on forks, in a conditional body, or from an earlier capture into the graph. */
static CUresult follow_all_nodes(CUstream stream, CUgraph graph) {
    size_t count = 0, leaves = 0;
    CUresult status = CB_CALL_DRIVER(cuGraphGetNodes, graph, NULL, &count);
    if (status || !count)
        return status;
    CUgraphNode *nodes = (CUgraphNode *)calloc(count, sizeof(CUgraphNode));
    status =
        nodes ? CB_CALL_DRIVER(cuGraphGetNodes, graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; !status && i < count; i++)
        if (is_leaf(nodes[i]))
            nodes[leaves++] = nodes[i];
    if (!status)
        status = CB_CALL_DRIVER(cuStreamUpdateCaptureDependencies, stream, nodes,
                                NO_EDGE_DATA leaves, CU_STREAM_ADD_CAPTURE_DEPENDENCIES);
    free((void *)nodes);
    return status;
}

void cb_add_free_node(cb_resource *memory, cb_destruction *destruction) {
    cb_ordered_memory *own = cb_ordered(memory);
    CUstream stream = own->free_node_stream;
    cb_capture_info capture = stream && cb_is_capturing(stream)
                                  ? cb_query_capture((uintptr_t)stream)
                                  : (cb_capture_info){0};
    destruction->is_destroyed = own->is_left_to_graph = capture.id != own->capture_id;
    if (own->is_left_to_graph)
        return;
    CUresult status =
        own->is_used_elsewhere ? follow_all_nodes(stream, capture.graph) : CUDA_SUCCESS;
    if (status) {
        destruction->failures[0] =
            (cb_failure){"cuStreamUpdateCaptureDependencies", &cb_library_driver, (int)status};
        return;
    }
    destruction->arguments[memory->destroyer->stream] = (uintptr_t)stream;
    cb_call_destroyer(memory, destruction);
    if (own->allocation)
        cb_cuda(own->allocation)->lacks_free_node = !destruction->is_destroyed;
}
