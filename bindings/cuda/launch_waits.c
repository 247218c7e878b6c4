/* Keeps uses alive until the launches that were queued before have ended.
 *
 * A host function reports that end. CUDA blocks every thread's launches once a few dozen of those
 * are queued. So the waits on one stream stand in line, and only the first asks for a report. */
#include "core/support/system.h"
#include "cuda/graphs.h"

#include <stdlib.h>

typedef struct cb_wait {
    cb_report report;
    PyObject *uses;     /* null if they must leak */
    cb_resource *event; /* it follows the launches */
    cb_side_stream *uploaded_on, *reported_on;
    struct cb_wait *behind; /* under the registry's lock */
} cb_wait;

/* How long to wait for launches to end, before leaving their uses to a later call. */
static const uint64_t PATIENCE_NS[] = {[CB_AT_UPDATE] = 10000, [CB_AT_END] = 500000};

/* Asks about the event if there is one, and otherwise about the stream. Gives the last answer. */
static CUresult poll_briefly(CUstream stream, CUevent event, cb_occasion occasion) {
    uint64_t deadline = cb_nanoseconds() + PATIENCE_NS[occasion];
    CUresult status;
    do
        status =
            event ? CB_CALL_DRIVER(cuEventQuery, event) : CB_CALL_DRIVER(cuStreamQuery, stream);
    while (status == CUDA_ERROR_NOT_READY && cb_nanoseconds() < deadline);
    return status;
}

/* Any member may be null. */
static void drop(const cb_wait *wait) {
    Py_XDECREF(wait->uses);
    cb_release(wait->event, CB_WARN);
    cb_leave_side_stream(wait->uploaded_on);
    cb_leave_side_stream(wait->reported_on);
}

/* During a visit, if CUDA will not report. If even this fails, the uses leak. */
static void wait_for_all_streams(cb_wait *wait) {
    int status = cb_wait_for_all_streams();
    if (status && !cb_is_sticky(status))
        wait->uses = NULL;
}

/* False if the wait is over. After true, another thread may free it at any time. */
static bool ask_for_report(cb_wait *wait) {
    if (!cb_is_in_force(wait->event))
        return false;
    CUevent event = (CUevent)wait->event->value;
    CUstream stream = (CUstream)wait->reported_on->resource->value;
    cb_visit visit = cb_begin_visit(wait->event->context);
    bool is_over = visit.has_lost_context || !CB_CALL_DRIVER(cuEventQuery, event);
    bool has_asked = !is_over && !CB_CALL_DRIVER(cuStreamWaitEvent, stream, event, 0) &&
                     !CB_CALL_DRIVER(cuLaunchHostFunc, stream, cb_note_report, &wait->report);
    if (!is_over && !has_asked)
        wait_for_all_streams(wait);
    cb_end_visit(visit);
    return has_asked;
}

/* Gives whether it is the first. */
static bool join_line(cb_wait *wait) {
    cb_lock_registry();
    cb_wait *ahead = wait->reported_on->last_wait;
    wait->reported_on->last_wait = wait;
    if (ahead)
        ahead->behind = wait;
    cb_unlock_registry();
    return !ahead;
}

/* Gives the new first, or null. */
static cb_wait *leave_line(const cb_wait *first) {
    cb_lock_registry();
    cb_wait *next = first->behind;
    if (!next)
        first->reported_on->last_wait = NULL;
    cb_unlock_registry();
    return next;
}

/* For the first in a line, when it is new and when it has been reported. Dropping can run any
 * Python code, so that comes last. */
static void advance_line(cb_report *report) {
    cb_wait *first = (cb_wait *)report, *unfinished = first;
    size_t finished = 0;
    for (; unfinished && !ask_for_report(unfinished); finished++)
        unfinished = leave_line(unfinished);
    for (cb_wait *next; finished--; first = next) {
        next = first->behind;
        drop(first);
        free(first);
    }
}

/* Takes over what `given` has. Without an event, it waits for all streams. After a kernel's fault
 * no report comes, so give an event only if CUDA has just called the launches "not ready". */
static void drop_after_event(cb_wait given, uint64_t key, CUcontext context) {
    given.report.act = advance_line;
    given.reported_on = given.event ? cb_join_report_stream(key, context) : NULL;
    cb_wait *wait = given.reported_on ? malloc(sizeof *wait) : NULL;
    if (wait) {
        *wait = given;
        if (join_line(wait))
            advance_line(&wait->report);
        return;
    }
    cb_visit visit = cb_begin_visit(context);
    wait_for_all_streams(&given);
    cb_end_visit(visit);
    drop(&given);
}

/* Null on failure. */
static cb_resource *new_event_on(CUstream stream, CUcontext context) {
    cb_resource *event = cb_new_private_event(context);
    cb_visit visit = cb_begin_visit(context);
    bool is_recorded = event && !CB_CALL_DRIVER(cuEventRecord, (CUevent)event->value, stream);
    cb_end_visit(visit);
    if (is_recorded)
        return event;
    cb_release(event, CB_WARN);
    return NULL;
}

/* An upload is ordered behind all earlier launches, whoever made them and on whatever stream.
 * Later launches follow it, so its stream gets no host function unless the executable is ending. */
void cb_keep_for_launches(uint64_t executable, CUcontext context, PyObject *uses,
                          cb_occasion occasion) {
    if (!context) {
        PyThreadState *thread = PyEval_SaveThread();
        context = cb_current_context();
        PyEval_RestoreThread(thread);
    }
    cb_wait wait = {.uses = Py_NewRef(uses)};
    wait.uploaded_on = cb_join_upload_stream(executable, context, occasion == CB_AT_END);
    CUstream stream = wait.uploaded_on ? (CUstream)wait.uploaded_on->resource->value : NULL;
    cb_visit visit = cb_begin_visit(context);
    bool is_uploaded = stream && !CB_CALL_DRIVER(cuGraphUpload, (CUgraphExec)executable, stream);
    CUresult status = is_uploaded ? poll_briefly(stream, NULL, occasion) : CUDA_ERROR_UNKNOWN;
    cb_end_visit(visit);
    if (status == CUDA_SUCCESS) {
        drop(&wait);
        return;
    }
    wait.event = status == CUDA_ERROR_NOT_READY ? new_event_on(stream, context) : NULL;
    drop_after_event(wait, executable, context);
}

void cb_keep_for_mark(cb_resource *mark, PyObject *owner) {
    cb_visit visit = cb_begin_visit(mark->context);
    /* A lost context has taken the event and the launches with it. */
    CUresult status = visit.has_lost_context
                          ? CUDA_SUCCESS
                          : poll_briefly(NULL, (CUevent)mark->value, CB_AT_UPDATE);
    cb_end_visit(visit);
    if (status == CUDA_SUCCESS)
        return;
    cb_resource *event = status == CUDA_ERROR_NOT_READY ? cb_retain(mark) : NULL;
    drop_after_event((cb_wait){.uses = Py_NewRef(owner), .event = event}, mark->watcher_number,
                     mark->context);
}
