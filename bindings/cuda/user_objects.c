/* Python objects that live until CUDA reports, on a thread of its own, that it is done with them.
 * That thread may not call CUDA, so they are dropped by a later call. */
#include "core/callbacks/callbacks.h"
#include "core/support/system.h"
#include "cuda/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct keeper {
    PyObject *uses;
    uint64_t capture_id;
    struct keeper *next;
} keeper;

static _Atomic(keeper *) released;

static void note_released(void *data) {
    keeper *own = data;
    own->next = released;
    while (!atomic_compare_exchange_weak(&released, &own->next, own)) {
    }
    cb_deferred_work |= CB_LAYERS_HAVE_WORK;
}

static keeper *new_keeper(PyObject *uses, uint64_t capture_id) {
    keeper *own = malloc(sizeof *own);
    if (own)
        *own = (keeper){uses, capture_id, NULL};
    return own;
}

static CUuserObject create(void *data, CUhostFn destructor) {
    CUuserObject object;
    return CB_CALL_DRIVER(cuUserObjectCreate, &object, data, destructor, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
               ? NULL
               : object;
}

CUuserObject cb_new_user_object(PyObject *uses, uint64_t capture_id) {
    keeper *own = new_keeper(uses, capture_id);
    CUuserObject object = own ? create(own, note_released) : NULL;
    if (!object)
        free(own);
    return object;
}

void cb_release_after(CUstream stream, PyObject *uses) {
    keeper *own = new_keeper(uses, 0);
    if (own && CB_CALL_DRIVER(cuLaunchHostFunc, stream, note_released, own))
        free(own);
}

CUuserObject cb_give_to_graph(uint64_t graph, PyObject *uses, uint64_t capture_id) {
    Py_INCREF(uses);
    PyThreadState *thread = PyEval_SaveThread();
    CUuserObject object = cb_new_user_object(uses, capture_id);
    if (object && CB_CALL_DRIVER(cuGraphRetainUserObject, (CUgraph)graph, object, 1,
                                 CU_GRAPH_USER_OBJECT_MOVE))
        object = NULL;
    PyEval_RestoreThread(thread);
    return object;
}

void cb_drop_released_uses(void) {
    for (keeper *own = atomic_exchange(&released, NULL), *next; own; own = next) {
        next = own->next;
        if (own->capture_id)
            cb_forget_capture(own->capture_id);
        Py_DECREF(own->uses);
        free(own);
    }
}

/* Destructors run in order, so once a marker's has run, so have all that were due before it. */
static _Atomic uint64_t markers_sent, markers_back;

enum {
    LONGEST_WAIT_NS = 5000000
};

static void note_marker(void *Py_UNUSED(nothing)) {
    markers_back++;
}

static void await_marker(void) {
    static _Atomic uint64_t overdue; /* while that one is out, CUDA's thread is busy */
    CUuserObject marker = markers_back < overdue ? NULL : create(&overdue, note_marker);
    if (!marker || CB_CALL_DRIVER(cuUserObjectRelease, marker, 1))
        return;
    uint64_t number = ++markers_sent, deadline = cb_nanoseconds() + LONGEST_WAIT_NS;
    while (markers_back < number && cb_nanoseconds() < deadline)
        cb_yield();
    if (markers_back < number)
        overdue = number;
}

void cb_await_released_uses(void) {
    if (cb_callback_depth)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    int mode = cb_relax_capture_mode();
    await_marker();
    cb_restore_capture_mode(mode);
    PyEval_RestoreThread(thread);
    cb_drop_released_uses();
}
