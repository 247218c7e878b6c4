/* Who holds a callback's lease. Only CUDA knows when the last copy of a graph has run for the last
 * time, and it tells through the destructor of a user object. Where nothing tells, the lease is
 * kept for good: a leak, but never a missed call. */
#include "core/callbacks/callbacks.h"
#include "core/handles/handles.h"
#include "core/loading/library.h"
#include "cuda/capture_info.h"

#include <cuda.h>

static void follow(cb_callback *leader, PyObject *lease) {
    if (PyList_Append(leader->leases, lease) < 0) {
        PyErr_Clear();
        Py_INCREF(lease);
    }
}

/* The callback holds its own lease: it ends after its one call, or else never. */
void cb_scope_once(cb_call *call) {
    if (call->callback)
        follow(call->callback->callback, call->callback->lease);
}

void cb_scope_handle(cb_call *call, const cb_type *type, uint64_t handle) {
    if (!call->callback ||
        (!call->stopped && cb_proceed(call, cb_attach(type, handle, call->callback->lease))))
        return;
    Py_INCREF(call->callback->lease);
}

static void drop_lease(void *lease) {
    PyGILState_STATE gil;
    if (cb_enter_python(&gil)) {
        Py_DECREF((PyObject *)lease);
        cb_leave_python(gil);
    }
}

static bool give_to_graph(const cb_library *driver, CUgraph graph, PyObject *lease) {
    __typeof__(cuUserObjectCreate) *create = cb_optional_symbol(driver, "cuUserObjectCreate");
    __typeof__(cuGraphRetainUserObject) *retain =
        cb_optional_symbol(driver, "cuGraphRetainUserObject");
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

void cb_scope_graph(cb_call *call, void *graph) {
    if (!call->callback)
        return;
    cb_callback *callback = call->callback->callback;
    CB_WRITE(callback->once, false);
    if (give_to_graph(call->function->library, graph, call->callback->lease))
        CB_WRITE(callback->founder, call->callback->token);
}

void cb_scope_stream(cb_call *call, void *stream) {
    if (!call->callback)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    cb_capture_info capture = cb_query_capture(call->function->library, stream);
    PyEval_RestoreThread(thread);
    if (capture.graph)
        cb_scope_graph(call, capture.graph);
    else
        cb_scope_once(call);
}

/* The callback that the node was made with, whose lease all of the node's graphs hold. */
static cb_callback *find_founder(const cb_library *driver, CUgraphNode node, void *trampoline) {
    __typeof__(cuGraphHostNodeGetParams) *query =
        cb_optional_symbol(driver, "cuGraphHostNodeGetParams");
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
        follow(founder ? founder : call->callback->callback, call->callback->lease);
    if (founder)
        Py_DECREF(founder->capsule);
}

void cb_scope_node(cb_call *call, void *node) {
    if (!call->callback || call->stopped)
        return;
    cb_callback **founder = cb_defer(call, follow_founder, sizeof(cb_callback *));
    if (!cb_proceed(call, founder) || !cb_entry(call, call->function))
        return;
    *founder = find_founder(call->function->library, node, call->callback->trampoline);
    if (*founder)
        CB_WRITE(call->callback->callback->founder, CB_READ((*founder)->founder));
}
