/* Keeps uses alive until CUDA reports, on a thread of its own, that it is done with them.
 * Dropping them may call CUDA, which that thread must not do, so a later call drops them. */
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

static CUuserObject new_user_object(PyObject *uses, uint64_t capture_id) {
    keeper *own = new_keeper(uses, capture_id);
    CUuserObject object = own ? create(own, note_released) : NULL;
    if (!object)
        free(own);
    return object;
}

/* Asks about the event if there is one, and otherwise about the stream. */
static bool ends_soon(CUstream stream, CUevent event, uint64_t patience_ns) {
    uint64_t deadline = cb_nanoseconds() + patience_ns;
    CUresult status;
    do
        status =
            event ? CB_CALL_DRIVER(cuEventQuery, event) : CB_CALL_DRIVER(cuStreamQuery, stream);
    while (status == CUDA_ERROR_NOT_READY && cb_nanoseconds() < deadline);
    return status == CUDA_SUCCESS;
}

typedef enum {
    HAVE_ENDED,
    WILL_BE_REPORTED,
    UNKNOWN
} launches;

static launches ask_for_report(CUstream stream, keeper *own) {
    return own && !CB_CALL_DRIVER(cuLaunchHostFunc, stream, note_released, own) ? WILL_BE_REPORTED
                                                                                : UNKNOWN;
}

/* An upload is ordered behind all earlier launches, whoever made them and on whatever stream. */
static launches watch_launches(CUgraphExec executable, keeper *own, uint64_t patience_ns) {
    CUstream stream;
    if (CB_CALL_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        return UNKNOWN;
    launches found = CB_CALL_DRIVER(cuGraphUpload, executable, stream) ? UNKNOWN
                     : ends_soon(stream, NULL, patience_ns)            ? HAVE_ENDED
                                                            : ask_for_report(stream, own);
    (void)CB_CALL_DRIVER(cuStreamDestroy, stream);
    return found;
}

static launches watch_event(CUevent event, keeper *own) {
    if (ends_soon(NULL, event, CB_UPDATE_PATIENCE_NS))
        return HAVE_ENDED;
    CUstream stream;
    if (CB_CALL_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        return UNKNOWN;
    launches found =
        CB_CALL_DRIVER(cuStreamWaitEvent, stream, event, 0) ? UNKNOWN : ask_for_report(stream, own);
    (void)CB_CALL_DRIVER(cuStreamDestroy, stream);
    return found;
}

/* Ends the visit, and drops `uses` if the launches have ended. If we cannot tell, it leaks. */
static void act_on(launches found, cb_visit visit, keeper *own, PyObject *uses) {
    if (found == UNKNOWN) {
        int status = cb_wait_for_all_streams();
        found = !status || cb_is_sticky(status) ? HAVE_ENDED : UNKNOWN;
    }
    cb_end_visit(visit);
    if (found != WILL_BE_REPORTED)
        free(own);
    if (found == HAVE_ENDED)
        Py_DECREF(uses);
}

void cb_keep_for_launches(uint64_t executable, CUcontext context, PyObject *uses,
                          uint64_t patience_ns) {
    keeper *own = new_keeper(Py_NewRef(uses), 0);
    cb_visit visit = cb_begin_visit(context);
    act_on(watch_launches((CUgraphExec)executable, own, patience_ns), visit, own, uses);
}

void cb_keep_for_event(CUevent event, CUcontext context, PyObject *owner) {
    keeper *own = new_keeper(Py_NewRef(owner), 0);
    cb_visit visit = cb_begin_visit(context);
    /* The event has gone with its context. */
    act_on(visit.has_lost_context ? HAVE_ENDED : watch_event(event, own), visit, own, owner);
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

void cb_drop_released_uses(void) {
    for (keeper *own = atomic_exchange(&released, NULL), *next; own; own = next) {
        next = own->next;
        if (own->capture_id)
            cb_forget_capture(own->capture_id);
        Py_DECREF(own->uses);
        free(own);
    }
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
