/* Who keeps the lease of a callback in a graph.
 *
 * In a safe call, the lease is among the node's uses. A status module has no later call that
 * would drop uses, so there the lease gets its own user object, whose destructor takes the GIL.
 * If we cannot learn when the callback ends, the lease is kept forever: a leak, but never a
 * missed call. */
#include "core/callbacks/callbacks.h"
#include "core/handles/handles.h"
#include "core/loading/library.h"
#include "cuda/capture/capture.h"

static void keep_in_graph(cb_call *call, void *graph, bool is_among_uses) {
    cb_bound_callback *bound = call->callback;
    CB_WRITE(bound->callback->once, false);
    bound->is_held = is_among_uses;
    if (is_among_uses || cb_give_lease_to_graph((uintptr_t)graph, bound->lease))
        CB_WRITE(bound->callback->original_token, bound->token);
}

static void scope_graph(cb_call *call, void *graph) {
    if (call->callback)
        keep_in_graph(call, graph, cb_will_hold_callback(call));
}

static void scope_stream(cb_call *call, void *Py_UNUSED(stream)) {
    const cb_submission *work = cb_submission_of(call);
    CUgraph graph = work ? work->capture.graph : NULL;
    if (call->callback && graph)
        keep_in_graph(call, graph, call->mode == CB_SAFE_CALL);
    else
        cb_scope_once(call);
}

/* The callback that the node was made with. Every graph that has the node keeps that callback's
 * lease, so a replacement is safe for as long as the original lives. */
static cb_callback *find_original(CUgraphNode node, void *trampoline) {
    __typeof__(cuGraphHostNodeGetParams) *query = CB_DRIVER(cuGraphHostNodeGetParams);
    CUDA_HOST_NODE_PARAMS params = {0};
    PyThreadState *thread = PyEval_SaveThread();
    bool ours = query && query(node, &params) == CUDA_SUCCESS && (void *)params.fn == trampoline;
    PyEval_RestoreThread(thread);
    cb_callback *present = ours ? cb_find_callback(params.userData) : NULL;
    if (!present)
        return NULL;
    cb_callback *original = cb_find_callback(CB_READ(present->original_token));
    Py_DECREF(present->capsule);
    return original;
}

static void give_lease_to_original(cb_call *call, void *payload) {
    cb_callback *original = *(cb_callback **)payload;
    if (call->succeeded)
        cb_give_lease(original ? original : call->callback->callback, call->callback->lease);
    if (original)
        Py_DECREF(original->capsule);
}

static void scope_node(cb_call *call, void *node) {
    if (!call->callback || call->stopped)
        return;
    if (cb_will_hold_callback(call)) {
        keep_in_graph(call, NULL, true);
        return;
    }
    cb_callback **original = cb_defer(call, give_lease_to_original, sizeof(cb_callback *));
    if (!cb_proceed(call, original) || !cb_entry(call, call->function))
        return;
    *original = find_original(node, call->callback->trampoline);
    if (*original)
        CB_WRITE(call->callback->callback->original_token, CB_READ((*original)->original_token));
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.scope_stream = scope_stream;
    cb_hooks.scope_graph = scope_graph;
    cb_hooks.scope_node = scope_node;
}
