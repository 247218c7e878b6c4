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
    cb_side_stream *uploaded_on, *reported_on; /* either may be null */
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
        *own = (keeper){.uses = uses, .capture_id = capture_id};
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

static void drop(const keeper *own) {
    Py_DECREF(own->uses);
    cb_leave_side_stream(own->uploaded_on);
    cb_leave_side_stream(own->reported_on);
}

/* How long to wait for launches to end, before leaving their uses to a later call. */
static const uint64_t PATIENCE_NS[] = {[CB_AT_UPDATE] = 10000, [CB_AT_END] = 500000};

/* Asks about the event if there is one, and otherwise about the stream. */
static bool ends_soon(CUstream stream, CUevent event, cb_occasion occasion) {
    uint64_t deadline = cb_nanoseconds() + PATIENCE_NS[occasion];
    CUresult status;
    do
        status =
            event ? CB_CALL_DRIVER(cuEventQuery, event) : CB_CALL_DRIVER(cuStreamQuery, stream);
    while (status == CUDA_ERROR_NOT_READY && cb_nanoseconds() < deadline);
    return status == CUDA_SUCCESS;
}

static bool ask_for_report(CUevent event, const keeper *kept) {
    keeper *own = event && kept->reported_on ? malloc(sizeof *own) : NULL;
    if (!own)
        return false;
    *own = *kept;
    CUstream stream = cb_handle_of_side_stream(own->reported_on);
    if (!CB_CALL_DRIVER(cuStreamWaitEvent, stream, event, 0) &&
        !CB_CALL_DRIVER(cuLaunchHostFunc, stream, note_released, own))
        return true;
    free(own);
    return false;
}

/* Drops what is kept once the event has happened. If CUDA will not report that, or the event is
 * null, it waits for all streams. If that fails too, the uses leak. */
static void drop_after(CUevent event, uint64_t key, CUcontext context, keeper kept) {
    kept.reported_on = event ? cb_join_report_stream(key, context) : NULL;
    cb_visit visit = cb_begin_visit(context);
    bool will_be_reported = ask_for_report(event, &kept);
    int status = will_be_reported ? 0 : cb_wait_for_all_streams();
    bool has_ended = !will_be_reported && (!status || cb_is_sticky(status));
    cb_end_visit(visit);
    if (has_ended)
        drop(&kept);
}

/* A report must not go on the upload's stream, where later launches would have to follow it. */
static void drop_after_upload(CUstream stream, uint64_t executable, CUcontext context,
                              keeper kept) {
    cb_resource *event = stream ? cb_new_private_event(context) : NULL;
    cb_visit visit = cb_begin_visit(context);
    bool is_recorded = event && !CB_CALL_DRIVER(cuEventRecord, (CUevent)event->value, stream);
    cb_end_visit(visit);
    drop_after(is_recorded ? (CUevent)event->value : NULL, executable, context, kept);
    cb_release(event, CB_WARN);
}

/* An upload is ordered behind all earlier launches, whoever made them and on whatever stream. */
void cb_keep_for_launches(uint64_t executable, CUcontext context, PyObject *uses,
                          cb_occasion occasion) {
    if (!context) {
        PyThreadState *thread = PyEval_SaveThread();
        context = cb_current_context();
        PyEval_RestoreThread(thread);
    }
    keeper kept = {.uses = Py_NewRef(uses)};
    kept.uploaded_on = cb_join_upload_stream(executable, context, occasion == CB_AT_END);
    CUstream stream = kept.uploaded_on ? cb_handle_of_side_stream(kept.uploaded_on) : NULL;
    cb_visit visit = cb_begin_visit(context);
    bool is_uploaded = stream && !CB_CALL_DRIVER(cuGraphUpload, (CUgraphExec)executable, stream);
    bool has_ended = is_uploaded && ends_soon(stream, NULL, occasion);
    cb_end_visit(visit);
    if (has_ended)
        drop(&kept);
    else
        drop_after_upload(is_uploaded ? stream : NULL, executable, context, kept);
}

void cb_keep_for_mark(const cb_resource *mark, PyObject *owner) {
    CUevent event = (CUevent)mark->value;
    cb_visit visit = cb_begin_visit(mark->context);
    /* A lost context has taken the event and the launches with it. */
    bool has_ended = visit.has_lost_context || ends_soon(NULL, event, CB_AT_UPDATE);
    cb_end_visit(visit);
    if (!has_ended)
        drop_after(event, mark->watcher_number, mark->context, (keeper){.uses = Py_NewRef(owner)});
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
        drop(own);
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
