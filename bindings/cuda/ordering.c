/* Makes a call wait for the work that an array's producer has queued on its own stream. */
#include "core/calls/named_hooks.h"
#include "cuda/lifetimes.h"

static CUstream stream_of(const cb_call *call) {
    return cb_explicit_stream(call->has_stream ? (uintptr_t)call->stream : 0);
}

/* A wait from inside a capture for work outside it, or the reverse, would break the capture. */
static bool can_order(CUstream earlier, CUstream later) {
    cb_capture_info ours = cb_query_capture((uintptr_t)later);
    if (ours.is_capturing && (!ours.id || earlier == CU_STREAM_LEGACY))
        return false;
    cb_capture_info theirs = cb_query_capture((uintptr_t)earlier);
    return ours.is_capturing == theirs.is_capturing && ours.id == theirs.id;
}

void cb_order_streams(CUstream earlier, CUstream later) {
    if (earlier == later || !can_order(earlier, later))
        return;
    int mode = cb_relax_capture_mode();
    CUevent event = NULL;
    /* An event cannot be recorded on a stream of another context. */
    if (CB_CALL_DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) ||
        CB_CALL_DRIVER(cuEventRecord, event, earlier) ||
        CB_CALL_DRIVER(cuStreamWaitEvent, later, event, 0))
        (void)CB_CALL_DRIVER(cuStreamSynchronize, earlier);
    if (event)
        (void)CB_CALL_DRIVER(cuEventDestroy, event);
    cb_restore_capture_mode(mode);
}

static void follow_producer(cb_hook_run *run) {
    cb_order_streams(run->data, stream_of(run->call));
}

static const cb_hook following = {.before_without_gil = follow_producer};

/* The wait is queued by a hook just before the call, so a call that is refused queues nothing. */
static bool order_after(cb_call *call, uint64_t stream) {
    CUstream earlier = stream ? (CUstream)stream : CU_STREAM_LEGACY;
    if (earlier == stream_of(call) || !cb_runs_on_driver(call->function->library))
        return true;
    for (const cb_hook_run *run = call->hooks; run; run = run->next)
        if (run->hook == &following && run->data == earlier)
            return true;
    cb_hook_run *run = cb_scratch(call, 1, sizeof *run, _Alignof(cb_hook_run));
    if (!run)
        return false;
    *run = (cb_hook_run){.hook = &following, .data = earlier};
    cb_start_hook(call, run);
    return !call->stopped;
}

static uint64_t stream_to_order(cb_call *call) {
    CUstream stream = stream_of(call);
    if (stream != CU_STREAM_LEGACY && !call->knows_capture) {
        PyThreadState *thread = PyEval_SaveThread();
        call->is_captured = cb_query_capture((uintptr_t)stream).is_capturing;
        PyEval_RestoreThread(thread);
        call->knows_capture = true;
    }
    return call->knows_capture && call->is_captured ? 0 : (uintptr_t)stream;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.order_after = order_after;
    cb_hooks.stream_to_order = stream_to_order;
}
