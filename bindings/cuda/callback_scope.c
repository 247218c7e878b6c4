/* Who holds the lease of a callback in a graph. In a safe call it is among the node's uses. A
 * status module has no later call to drop those in, so its user object takes the GIL and drops the
 * lease. Where nothing tells, the lease is kept for good: a leak, but never a missed call. */
#include "core/callbacks/callbacks.h"
#include "core/handles/handles.h"
#include "core/loading/library.h"
#include "cuda/graphs.h"

static void drop_lease(void *lease) {
    PyGILState_STATE gil;
    if (cb_enter_python(&gil)) {
        Py_DECREF((PyObject *)lease);
        cb_leave_python(gil);
    }
}

static bool give_to_graph(CUgraph graph, PyObject *lease) {
    __typeof__(cuUserObjectCreate) *create = CB_DRIVER(cuUserObjectCreate);
    __typeof__(cuGraphRetainUserObject) *retain = CB_DRIVER(cuGraphRetainUserObject);
    Py_INCREF(lease);
    CUuserObject object;
    PyThreadState *thread = PyEval_SaveThread();
    bool given =
        create && retain &&
        create(&object, lease, drop_lease, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) == CUDA_SUCCESS &&
        retain(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE) == CUDA_SUCCESS;
    PyEval_RestoreThread(thread);
    return given;
}

static void keep_in_graph(cb_call *call, void *graph, bool is_among_uses) {
    cb_bound_callback *bound = call->callback;
    CB_WRITE(bound->callback->once, false);
    bound->is_held = is_among_uses;
    if (is_among_uses || give_to_graph(graph, bound->lease))
        CB_WRITE(bound->callback->founder, bound->token);
}

static void scope_graph(cb_call *call, void *graph) {
    if (call->callback)
        keep_in_graph(call, graph, cb_will_hold_callback(call));
}

static void scope_stream(cb_call *call, void *Py_UNUSED(stream)) {
    CUgraph graph = cb_surroundings_of(call).capture.graph;
    if (call->callback && graph)
        keep_in_graph(call, graph, call->mode == CB_SAFE_CALL);
    else
        cb_scope_once(call);
}

/* The callback that the node was made with, whose lease all of the node's graphs hold. */
static cb_callback *find_founder(CUgraphNode node, void *trampoline) {
    __typeof__(cuGraphHostNodeGetParams) *query = CB_DRIVER(cuGraphHostNodeGetParams);
    CUDA_HOST_NODE_PARAMS params = {0};
    PyThreadState *thread = PyEval_SaveThread();
    bool ours = query && query(node, &params) == CUDA_SUCCESS && (void *)params.fn == trampoline;
    PyEval_RestoreThread(thread);
    cb_callback *present = ours ? cb_find_callback(params.userData) : NULL;
    if (!present)
        return NULL;
    cb_callback *founder = cb_find_callback(CB_READ(present->founder));
    Py_DECREF(present->capsule);
    return founder;
}

static void follow_founder(cb_call *call, void *payload) {
    cb_callback *founder = *(cb_callback **)payload;
    if (call->succeeded)
        cb_give_lease(founder ? founder : call->callback->callback, call->callback->lease);
    if (founder)
        Py_DECREF(founder->capsule);
}

static void scope_node(cb_call *call, void *node) {
    if (!call->callback || call->stopped)
        return;
    if (cb_will_hold_callback(call)) {
        keep_in_graph(call, NULL, true);
        return;
    }
    cb_callback **founder = cb_defer(call, follow_founder, sizeof(cb_callback *));
    if (!cb_proceed(call, founder) || !cb_entry(call, call->function))
        return;
    *founder = find_founder(node, call->callback->trampoline);
    if (*founder)
        CB_WRITE(call->callback->callback->founder, CB_READ((*founder)->founder));
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.scope_stream = scope_stream;
    cb_hooks.scope_graph = scope_graph;
    cb_hooks.scope_node = scope_node;
}
