/* Keeps uses alive until CUDA reports, on a thread of its own, that it is done with them.
 * Dropping them may call CUDA, which that thread must not do, so a later call drops them. */
#include "core/callbacks/callbacks.h"
#include "core/support/system.h"
#include "cuda/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(cb_report *) reports;

void cb_note_report(void *report) {
    cb_report *own = report;
    own->next = reports;
    while (!atomic_compare_exchange_weak(&reports, &own->next, own)) {
    }
    cb_deferred_work |= CB_LAYERS_HAVE_WORK;
}

void cb_drop_released_uses(void) {
    for (cb_report *own = atomic_exchange(&reports, NULL), *next; own; own = next) {
        next = own->next;
        own->act(own);
    }
}

typedef struct {
    cb_report report;
    PyObject *uses;
    uint64_t capture_id;
} keeper;

static void end_keeper(cb_report *report) {
    keeper *own = (keeper *)report;
    if (own->capture_id)
        cb_forget_capture(own->capture_id);
    Py_DECREF(own->uses);
    free(own);
}

static CUuserObject create(void *data, CUhostFn destructor) {
    CUuserObject object;
    return CB_CALL_DRIVER(cuUserObjectCreate, &object, data, destructor, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
               ? NULL
               : object;
}

static CUuserObject new_user_object(PyObject *uses, uint64_t capture_id) {
    keeper *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (keeper){{.act = end_keeper}, uses, capture_id};
    CUuserObject object = create(&own->report, cb_note_report);
    if (!object)
        free(own);
    return object;
}

CUuserObject cb_give_to_graph(uint64_t graph, PyObject *uses, uint64_t capture_id) {
    Py_INCREF(uses);
    PyThreadState *thread = PyEval_SaveThread();
    CUuserObject object = new_user_object(uses, capture_id);
    if (object && CB_CALL_DRIVER(cuGraphRetainUserObject, (CUgraph)graph, object, 1,
                                 CU_GRAPH_USER_OBJECT_MOVE))
        object = NULL;
    PyEval_RestoreThread(thread);
    return object;
}

/* A marker is an empty user object. CUDA runs their destructors in order, so once a marker's has
 * run, so have all that were due before it. */
static _Atomic uint64_t markers_sent, markers_back;

enum {
    LONGEST_WAIT_NS = 5000000
};

static void note_marker(void *Py_UNUSED(nothing)) {
    markers_back++;
}

static void await_marker(void) {
    static _Atomic uint64_t overdue; /* a marker that timed out; do not wait until it is back */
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
