/* What a stream's own life tells its queue: it begins, stops being private, is synchronized, and
 * ends. */
#include "core/callbacks/callbacks.h"
#include "cuda/queues/queues.h"

#include <stdlib.h>

/* The resource's details are a reference to its queue. */
static bool stream_created(cb_resource *stream, cb_call *call) {
    cb_cuda(stream)->details = cb_new_owned_queue((CUstream)stream->value, call != NULL);
    return cb_cuda(stream)->details || PyErr_NoMemory();
}

cb_queue *cb_queue_in_owner(const cb_owner *owner, CUstream stream) {
    cb_queue *queue = owner && !owner->is_borrowed ? cb_cuda(owner->resource)->details : NULL;
    bool is_ready =
        queue && queue->context && !queue->has_ended && queue->generation == cb_generation;
    return is_ready && queue->stream == stream ? queue : NULL;
}

static void stream_exposed(cb_resource *stream) {
    cb_queue *queue = cb_cuda(stream)->details;
    if (!queue || !atomic_exchange(&queue->is_private, false) || cb_callback_depth)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    cb_lock_os_mutex(&queue->lock);
    cb_record_final_checkpoint(queue);
    cb_unlock_os_mutex(&queue->lock);
    PyEval_RestoreThread(thread);
}

static void end_stream(cb_queue *queue) {
    cb_lock_os_mutex(&queue->lock);
    if (queue->references > 1)
        cb_record_final_checkpoint(queue);
    queue->has_ended = true;
    cb_unlock_os_mutex(&queue->lock);
    cb_remove_from_table(queue);
}

cb_waiting_list cb_until_capture_ends;

bool cb_retry_after_capture(void) {
    cb_lock_registry();
    const cb_waiting_list *list = &cb_until_capture_ends;
    cb_resource *oldest = list->generation == cb_generation ? list->oldest : NULL;
    if (oldest)
        oldest->references++;
    cb_unlock_registry();
    if (!oldest)
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    bool goes_on = oldest->kind->type == &cb_type_CUstream
                       ? oldest->destroyer && cb_is_capturing((CUstream)oldest->value)
                       : cb_open_captures > 0;
    PyEval_RestoreThread(thread);
    cb_release(oldest, CB_WARN);
    if (!goes_on)
        cb_retry(&cb_until_capture_ends);
    return goes_on;
}

static void destroy_stream(cb_resource *stream, cb_destruction *destruction) {
    if (cb_is_capturing((CUstream)stream->value)) { /* destroying it would end the capture */
        destruction->waits_in = &cb_until_capture_ends;
        return;
    }
    if (cb_cuda(stream)->details)
        end_stream(cb_cuda(stream)->details);
    cb_call_destroyer(stream, destruction);
}

/* After detach(), we no longer see the stream's end. */
static void stream_ended(cb_resource *stream) {
    cb_queue *queue = cb_cuda(stream)->details;
    if (queue && !queue->has_ended)
        queue->kind = CB_PLAIN_STREAM;
}

static void stream_forgotten(cb_resource *stream) {
    cb_release_queue(cb_cuda(stream)->details);
    cb_cuda(stream)->details = NULL;
}

/* Skips the lookup, and its driver call, if no queue exists. */
static void find_queue(cb_hook_run *run, CUstream stream) {
    run->data = cb_has_queues() ? cb_existing_queue_of((uintptr_t)stream) : NULL;
}

static void release_queue(cb_hook_run *run) {
    cb_release_queue(run->data);
}

static void end_destroyed_stream(cb_hook_run *run) {
    CUstream stream = CB_ARGUMENTS(stream_destroyed, run)->stream.value;
    if (stream > CU_STREAM_PER_THREAD)
        find_queue(run, stream);
    cb_queue *queue = run->data;
    if (!queue)
        return;
    if (queue->context) /* memory that is freed later must follow all that was on the stream */
        (void)cb_serial_for_all(queue);
    end_stream(queue);
}

static void forget_destroyed_stream(cb_hook_run *run) {
    release_queue(run);
    if (run->call->succeeded && cb_open_captures)
        cb_set_capture_on((uintptr_t)CB_ARGUMENTS(stream_destroyed, run)->stream.value, NULL);
}

const cb_hook cb_hook_stream_destroyed = {.before_without_gil = end_destroyed_stream,
                                          .after = forget_destroyed_stream};

/* Record a checkpoint before the program's event, so that waiting for that event also frees parked
 * memory. Hold the lock during the call, since cuStreamWaitEvent can start the stream capturing. */
static void lock_for_event_call(cb_hook_run *run) {
    find_queue(run, CB_ARGUMENTS(event_linked, run)->stream.value);
    cb_queue *queue = run->data;
    if (queue) {
        cb_lock_os_mutex(&queue->lock);
        cb_record_final_checkpoint(queue);
    }
}

static void unlock_after_event_call(cb_hook_run *run) {
    if (run->data)
        cb_unlock_os_mutex(&((cb_queue *)run->data)->lock);
}

const cb_hook cb_hook_event_linked = {.needs_watching = true,
                                      .before_without_gil = lock_for_event_call,
                                      .after_without_gil = unlock_after_event_call,
                                      .after = release_queue};

/* A synchronization finishes all that was submitted before it. A status module's call on plain
 * handles takes part only while something waits for that. */
static void prepare_to_finish(cb_hook_run *run) {
    cb_call *call = run->call;
    call->lets_layers_work = true;
    if (!cb_has_queues() || !(cb_is_safe(call) || cb_deferred_work & CB_LAYERS_HAVE_WORK ||
                              (run->arguments && cb_as_owner(call->args[0]))))
        return;
    run->data = cb_scratch(run->call, 1, sizeof(cb_stamps), _Alignof(cb_stamps));
    cb_proceed(run->call, run->data);
}

/* Takes over the list's references. */
static void note_submitted(cb_stamps *stamps, cb_queue *const *queues) {
    size_t count = 0;
    while (queues[count])
        count++;
    stamps->items = count ? malloc(count * sizeof(cb_stamp)) : NULL;
    for (; stamps->items && stamps->count < count; stamps->count++)
        stamps->items[stamps->count] =
            (cb_stamp){queues[stamps->count], queues[stamps->count]->submitted};
}

static void note_work_of_stream(cb_hook_run *run) {
    uint64_t stream = (uintptr_t)CB_ARGUMENTS(stream_synchronized, run)->stream.value;
    if (run->data)
        note_submitted(run->data, (cb_queue *[]){cb_existing_queue_of(stream), NULL});
}

static void note_work_of_context(cb_hook_run *run) {
    CUcontext context = run->data ? cb_current_context() : NULL;
    cb_queue **queues = context ? cb_queues_in(context) : NULL;
    if (queues)
        note_submitted(run->data, queues);
    free((void *)queues);
}

static void finish_noted_work(cb_hook_run *run) {
    cb_stamps *stamps = run->data;
    bool is_whole_context = !run->arguments;
    cb_is_in_foreign_capture &= !run->call->succeeded;
    if (!stamps)
        return;
    for (size_t i = 0; run->call->succeeded && i < stamps->count; i++) {
        cb_stamp stamp = stamps->items[i];
        /* A plain handle may be another stream's by now, so only its events can tell. */
        if (stamp.queue->kind != CB_PLAIN_STREAM || is_whole_context)
            cb_note_finished(stamp.queue, stamp.serial);
    }
    cb_drop_stamps(stamps);
}

static bool may_finish_something(void) {
    return cb_has_queues() || cb_deferred_work || cb_is_in_foreign_capture;
}

const cb_hook cb_hook_stream_synchronized = {.is_needed = may_finish_something,
                                             .before = prepare_to_finish,
                                             .before_without_gil = note_work_of_stream,
                                             .after = finish_noted_work};

const cb_hook cb_hook_current_context_synchronized = {.is_needed = may_finish_something,
                                                      .before = prepare_to_finish,
                                                      .before_without_gil = note_work_of_context,
                                                      .after = finish_noted_work};

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations streams = {.tracking = CB_UNTRACKED,
                                                .created = stream_created,
                                                .exposed = stream_exposed,
                                                .destroy = destroy_stream,
                                                .ended = stream_ended,
                                                .forgotten = stream_forgotten},
                                     events = {.tracking = CB_UNTRACKED};
    cb_type_CUstream.operations = &streams;
    cb_type_CUevent.operations = &events;
}
