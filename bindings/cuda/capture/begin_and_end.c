/* The beginning and the end of a capture, and the calls between them. */
#include "core/calls/memory_notes.h"
#include "cuda/capture/capture.h"

cb_waiting_list cb_until_joined;
_Thread_local struct cb_joined_capture cb_joined;

typedef struct {
    uint64_t stream;
    cb_queue *queue;
    cb_capture_info capture;
    CUcontext context;
    bool has_ended;
} transition;

static void prepare_transition(cb_hook_run *run, CUstream stream) {
    transition *change = run->data = cb_scratch(run->call, 1, sizeof *change, _Alignof(transition));
    if (cb_proceed(run->call, change))
        change->stream = (uintptr_t)stream;
}

/* Stops other threads from freeing or recording on the stream while its capture begins or ends. */
static void lock_stream(transition *change) {
    change->queue = cb_has_queues() ? cb_existing_queue_of(change->stream) : NULL;
    if (change->queue) {
        cb_lock_os_mutex(&change->queue->lock);
        change->queue->thread = cb_this_thread();
    }
}

static void unlock_stream(const transition *change) {
    if (change->queue)
        cb_unlock_os_mutex(&change->queue->lock);
}

static void prepare_to_begin(cb_hook_run *run) {
    prepare_transition(run, CB_ARGUMENTS(capture_begun, run)->stream.value);
}

static void before_begin(cb_hook_run *run) {
    transition *change = run->data;
    if (cb_is_safe(run->call))
        change->context = cb_context_of_stream(cb_explicit_stream(change->stream));
    cb_lock_os_mutex(&cb_capture_lock);
    lock_stream(change);
    if (change->queue) /* the work so far can get no checkpoint during the capture */
        cb_record_final_checkpoint(change->queue);
}

static void after_begin(cb_hook_run *run) {
    transition *change = run->data;
    cb_open_captures += !run->call->status;
    unlock_stream(change);
    cb_unlock_os_mutex(&cb_capture_lock);
    if (!run->call->status && cb_is_safe(run->call))
        change->capture = cb_query_capture(change->stream);
}

static void record_beginning(cb_hook_run *run) {
    static _Atomic uint64_t count;
    const transition *change = run->data;
    if (!change)
        return;
    if (run->call->succeeded)
        cb_set_capture_on(change->stream,
                          &(cb_open_capture){cb_explicit_stream(change->stream), ++count,
                                             change->capture.id, change->capture.graph,
                                             change->context,
                                             run->hook == &cb_hook_recapture_begun});
    cb_release_queue(change->queue);
}

const cb_hook cb_hook_capture_begun = {.before = prepare_to_begin,
                                       .before_without_gil = before_begin,
                                       .after_without_gil = after_begin,
                                       .after = record_beginning};

static void prepare_to_recapture(cb_hook_run *run) {
    prepare_transition(run, CB_ARGUMENTS(recapture_begun, run)->stream.value);
}

/* CUDA releases all of that graph's user objects. */
static void record_recapture(cb_hook_run *run) {
    const cb_recapture_begun_arguments *given = CB_ARGUMENTS(recapture_begun, run);
    record_beginning(run);
    const cb_owner *owner = cb_as_owner(run->call->args[given->graph.index]);
    cb_graph *graph = run->call->succeeded ? cb_find_graph((uintptr_t)given->graph.value,
                                                           owner ? owner->resource : NULL)
                                           : NULL;
    if (graph) {
        cb_forget_nodes(graph);
        cb_release(graph->root, CB_WARN);
    }
}

const cb_hook cb_hook_recapture_begun = {.before = prepare_to_recapture,
                                         .before_without_gil = before_begin,
                                         .after_without_gil = after_begin,
                                         .after = record_recapture};

void cb_capture_joined(uint64_t origin) {
    if (!CB_READ(cb_until_joined.oldest))
        return;
    struct cb_joined_capture outer = cb_joined;
    cb_joined = (struct cb_joined_capture){.capture = cb_capture_on(origin)};
    cb_retry(&cb_until_joined);
    cb_joined = outer;
}

bool cb_captures_ruined_graph(uint64_t stream) {
    CUgraph graph = cb_capture_on(stream).graph;
    return graph && cb_is_ruined((uintptr_t)graph);
}

/* Raises if ending the capture would destroy a ruined graph. */
static bool check_can_end(uint64_t stream) {
    if (!cb_captures_ruined_graph(stream))
        return true;
    PyThreadState *thread = PyEval_SaveThread();
    cb_capture_info capture = cb_query_capture(stream);
    PyEval_RestoreThread(thread);
    if (capture.graph || !capture.is_capturing)
        return true;
    /* Destroying the stream would end its capture too. */
    cb_resource *resource = cb_retain_by_value(&cb_type_CUstream, stream);
    if (resource)
        cb_disown_resource(resource);
    cb_release(resource, CB_WARN);
    PyErr_SetString(PyExc_RuntimeError,
                    "the capture stays open, because ending it would crash the driver: it has "
                    "failed, and so has a capture into one of its child graphs or bodies");
    return false;
}

static void prepare_to_end(cb_hook_run *run) {
    CUstream stream = CB_ARGUMENTS(capture_ended, run)->stream.value;
    prepare_transition(run, stream);
    if (!run->call->stopped && cb_proceed(run->call, check_can_end((uintptr_t)stream)))
        cb_capture_joined((uintptr_t)stream);
}

static void before_end(cb_hook_run *run) {
    transition *change = run->data;
    change->capture = cb_query_capture(change->stream);
    lock_stream(change);
}

static void after_end(cb_hook_run *run) {
    transition *change = run->data;
    if (change->queue)
        change->queue->was_capturing = false;
    unlock_stream(change);
    change->has_ended = !run->call->status || (change->capture.is_capturing &&
                                               !cb_query_capture(change->stream).is_capturing);
}

static void record_end(cb_hook_run *run) {
    cb_call *call = run->call;
    const transition *change = run->data;
    if (change)
        cb_release_queue(change->queue);
    if (!change || !change->has_ended)
        return;
    cb_open_capture ended = cb_capture_on(change->stream);
    cb_set_capture_on(change->stream, NULL);
    const cb_owner *graph =
        call->succeeded && !call->stopped ? cb_as_owner(call->outputs[0]) : NULL;
    cb_proceed(call, cb_end_captured_graph(change->capture.id ? change->capture.id : ended.id,
                                           graph && !graph->is_borrowed ? graph->resource : NULL));
    cb_retry(&cb_until_joined); /* what is still there was dropped too late for a free node */
    cb_retry(&cb_until_capture_ends);
    /* A failed capture destroys the graph that it was lent. A failed recapture does not, so its
     * owner still destroys it.
     */
    cb_resource *loan = cb_take_loan(change->stream);
    if (loan && !call->succeeded && !ended.is_recapture)
        cb_give_up_graph(loan->value, loan->parent_count ? loan->parents[0] : NULL);
    cb_release(loan, CB_WARN);
}

const cb_hook cb_hook_capture_ended = {.before = prepare_to_end,
                                       .before_without_gil = before_end,
                                       .after_without_gil = after_end,
                                       .after = record_end};

/* A framework looks after its own arrays in a capture that it has begun on its current stream. */
static void keep_captured_call(cb_call *call, const cb_submission *work) {
    bool is_foreign = !cb_find_open_capture(work->capture.id, work->stream).number;
    for (cb_memory_note *memory = call->memory; is_foreign && memory; memory = memory->next)
        memory->must_be_kept &= !(memory->is_current_stream && memory->is_on_own_stream);
    PyObject *uses = cb_graph_uses_of(call, 0, cb_identify_stream((uintptr_t)work->stream));
    if (uses && is_foreign)
        cb_note_unseen_launches(uses);
    cb_proceed(call, uses && (!PyList_Size(uses) || cb_hold_in_captured_node(call, work, uses)));
    Py_XDECREF(uses);
}

CB_AT_LOAD register_hooks(void) {
    cb_keep_captured_call = keep_captured_call;
}
