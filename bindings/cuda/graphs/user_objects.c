/* Keeps uses alive until CUDA reports, on a thread of its own, that a graph is done with them.
 * Dropping them may call CUDA, which that thread must not do, so a later call drops them. */
#include "core/callbacks/callbacks.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

typedef struct keeper {
    PyObject *uses; /* null if it was made in advance and not needed */
    uint64_t capture_id;
    CUuserObject object;
    struct keeper *next;
} keeper;

static _Atomic(keeper *) released;
static _Atomic size_t keeper_count;

static void note_release(void *data) {
    keeper *own = data;
    own->next = released;
    while (!atomic_compare_exchange_weak(&released, &own->next, own)) {
    }
    cb_deferred_work |= CB_LAYERS_HAVE_WORK;
}

void cb_drop_released_uses(void) {
    for (keeper *own = released ? atomic_exchange(&released, NULL) : NULL, *next; own; own = next) {
        next = own->next;
        if (own->capture_id)
            (void)cb_end_captured_graph(own->capture_id, NULL);
        cb_drop_kept(own->uses);
        free(own);
        keeper_count--;
    }
}

static CUuserObject create(void *data, CUhostFn destructor) {
    CUuserObject object;
    return CB_CALL_DRIVER(cuUserObjectCreate, &object, data, destructor, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
               ? NULL
               : object;
}

/* Without the GIL. */
static CUuserObject attach(uint64_t graph, void *data, CUhostFn destructor) {
    CUuserObject object = create(data, destructor);
    return object && !CB_CALL_DRIVER(cuGraphRetainUserObject, (CUgraph)graph, object, 1,
                                     CU_GRAPH_USER_OBJECT_MOVE)
               ? object
               : NULL;
}

/* Without the GIL. Sets `*made` too, unless it fails. */
static CUuserObject attach_keeper(uint64_t graph, keeper contents, keeper **made) {
    keeper *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = contents;
    keeper_count++;
    CUuserObject object = attach(graph, own, note_release);
    if (object) {
        *made = own;
    } else { /* nothing will release a user object, so its destructor never runs */
        keeper_count--;
        free(own);
    }
    return object;
}

CUuserObject cb_give_to_graph(uint64_t graph, PyObject *uses, uint64_t capture_id) {
    keeper contents = {.uses = Py_NewRef(uses), .capture_id = capture_id}, *own;
    CUuserObject object;
    CB_WITHOUT_GIL(object = attach_keeper(graph, contents, &own));
    return object;
}

void *cb_prepare_user_object(uint64_t graph) {
    keeper *own = NULL;
    CUuserObject object = attach_keeper(graph, (keeper){0}, &own);
    if (own)
        own->object = object;
    return own;
}

CUuserObject cb_fill_user_object(void *prepared, PyObject *uses) {
    keeper *own = prepared;
    own->uses = Py_XNewRef(uses);
    return own->object;
}

static void drop_lease(void *lease) {
    PyGILState_STATE gil;
    if (cb_enter_python(&gil)) {
        Py_DECREF((PyObject *)lease);
        cb_leave_python(gil);
    }
}

bool cb_give_lease_to_graph(uint64_t graph, PyObject *lease) {
    Py_INCREF(lease);
    PyThreadState *thread = PyEval_SaveThread();
    bool is_given = attach(graph, lease, drop_lease);
    PyEval_RestoreThread(thread);
    return is_given;
}

/* CUDA runs destructors in order. So once that of a new, empty user object has run, so have all
 * that were due before it. */
static _Atomic uint64_t probes_sent, probes_back;

static void note_probe(void *Py_UNUSED(nothing)) {
    probes_back++;
}

static void await_probe(void) {
    static const uint64_t LONGEST_WAIT_NS = 5000000;
    static _Atomic uint64_t overdue; /* a probe that timed out; do not wait until it is back */
    CUuserObject probe = probes_back < overdue ? NULL : create(&overdue, note_probe);
    if (!probe || CB_CALL_DRIVER(cuUserObjectRelease, probe, 1))
        return;
    uint64_t number = ++probes_sent, deadline = cb_nanoseconds() + LONGEST_WAIT_NS;
    while (probes_back < number && cb_nanoseconds() < deadline)
        cb_yield();
    if (probes_back < number)
        overdue = number;
}

bool cb_await_released_uses(void) {
    if (cb_callback_depth || !keeper_count)
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    int mode = cb_relax_capture_mode();
    await_probe();
    cb_restore_capture_mode(mode);
    PyEval_RestoreThread(thread);
    bool has_some = released;
    cb_drop_released_uses();
    return has_some;
}
