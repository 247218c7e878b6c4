/* The events that tell how far a queue's work has got. */
#include "cuda/queues/queues.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 4
};

/* Whether the status shows that the work will never run, or has. */
static bool ends_work(int status) {
    return !status || cb_is_sticky(status) || status == CUDA_ERROR_DEINITIALIZED ||
           status == CUDA_ERROR_CONTEXT_IS_DESTROYED || status == CUDA_ERROR_INVALID_CONTEXT;
}

static void raise_to(_Atomic uint64_t *place, uint64_t serial) {
    for (uint64_t known = *place; known < serial;)
        if (atomic_compare_exchange_weak(place, &known, serial))
            return;
}

void cb_note_finished(cb_queue *queue, uint64_t serial) {
    raise_to(&queue->recorded, serial);
    raise_to(&queue->finished, serial);
}

/* We cannot see another library begin a capture. We assume that only the thread that last queued
 * work on a stream would begin one, and nobody can capture the legacy stream. */
bool cb_may_touch(const cb_queue *queue) {
    return !queue->has_ended && (queue->is_private || queue->kind == CB_LEGACY_STREAM ||
                                 queue->thread == cb_this_thread());
}

uint64_t cb_serial_for_all(cb_queue *queue) {
    return queue->has_ended ? queue->recorded : ++queue->submitted;
}

/* The functions from here to cb_submit need the queue's lock, and a visit to its context. */

static cb_checkpoint *checkpoint_at(const cb_queue *queue, size_t position) {
    return &queue->ring[(queue->first + position) & (queue->capacity - 1)];
}

static bool has_passed(const cb_queue *queue, size_t position) {
    const cb_checkpoint *checkpoint = checkpoint_at(queue, position);
    return checkpoint->serial <= queue->finished ||
           ends_work((int)CB_CALL_DRIVER(cuEventQuery, checkpoint->event));
}

/* Events complete in order, so binary search for the last completed one. */
static void drop_passed(cb_queue *queue) {
    if (!queue->count || !has_passed(queue, 0))
        return;
    size_t passed = 1;
    for (size_t end = queue->count; passed < end;) {
        size_t middle = passed + (end - passed) / 2;
        if (has_passed(queue, middle))
            passed = middle + 1;
        else
            end = middle;
    }
    cb_note_finished(queue, checkpoint_at(queue, passed - 1)->serial);
    queue->count -= passed;
    queue->first = queue->count ? queue->first + passed : 0;
}

static bool grow(cb_queue *queue) {
    size_t capacity = queue->capacity ? 2 * queue->capacity : FIRST_CAPACITY;
    cb_checkpoint *ring = calloc(capacity, sizeof *ring);
    if (!ring)
        return false;
    for (size_t i = 0; i < queue->capacity; i++)
        ring[i] = *checkpoint_at(queue, i);
    free(queue->ring);
    queue->ring = ring;
    queue->capacity = capacity;
    queue->first = 0;
    return true;
}

/* Gives the place after the newest checkpoint an event. */
static int prepare_next(cb_queue *queue) {
    if (queue->count == queue->capacity) {
        drop_passed(queue);
        if (2 * queue->count >= queue->capacity && !grow(queue) && queue->count == queue->capacity)
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    cb_checkpoint *next = checkpoint_at(queue, queue->count);
    CUevent event = next->event;
    CUresult status =
        event ? CUDA_SUCCESS : CB_CALL_DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    next->event = status ? NULL : event;
    return (int)status;
}

static int record_event(const cb_queue *queue, CUevent event) {
    typedef CUresult record_context(CUcontext context, CUevent event);
    if (queue->kind != CB_ALL_STREAMS)
        return (int)CB_CALL_DRIVER(cuEventRecord, event, queue->stream);
    record_context *record = CB_DRIVER_AS(record_context, "cuCtxRecordEvent", NULL); /* CUDA 12.5 */
    return (int)(record ? record(queue->context, event) : CUDA_ERROR_NOT_FOUND);
}

static CUresult synchronize_context(void) {
    typedef CUresult synchronize_current(void);
    synchronize_current *synchronize = CB_DRIVER_AS(synchronize_current, "cuCtxSynchronize", NULL);
    return synchronize ? synchronize() : CUDA_ERROR_NOT_FOUND;
}

/* The stream is not capturing. If it cannot have an event, waiting is the only way to be safe. */
static void record(cb_queue *queue) {
    uint64_t serial = queue->submitted;
    if (serial <= queue->recorded)
        return;
    bool moves_last = queue->count && queue->can_move_last;
    int status = moves_last ? 0 : prepare_next(queue);
    cb_checkpoint *checkpoint = status ? NULL : checkpoint_at(queue, queue->count - moves_last);
    if (checkpoint && !(status = record_event(queue, checkpoint->event))) {
        checkpoint->serial = serial;
        queue->count += !moves_last;
        queue->can_move_last = true;
        raise_to(&queue->recorded, serial);
    } else if (ends_work(status) ||
               ends_work((int)(queue->stream ? CB_CALL_DRIVER(cuStreamSynchronize, queue->stream)
                                             : synchronize_context()))) {
        cb_note_finished(queue, serial);
    }
}

/* Only creating an event needs the relaxed capture mode. Skip it if we have one and the context is
 * current. */
static cb_visit visit_to_record(const cb_queue *queue) {
    bool has_spare = queue->count < queue->capacity && checkpoint_at(queue, queue->count)->event;
    return has_spare && queue->context == cb_current_context() ? (cb_visit){.capture_mode = -1}
                                                               : cb_begin_visit(queue->context);
}

static void record_in_context(cb_queue *queue) {
    if (queue->submitted <= queue->recorded)
        return;
    cb_visit visit = visit_to_record(queue);
    record(queue);
    cb_end_visit(visit);
}

uint64_t cb_submit(cb_queue *queue, bool is_exact) {
    cb_lock_os_mutex(&queue->lock);
    bool is_awaited = queue->submitted > queue->recorded && !queue->is_private;
    uint64_t serial = ++queue->submitted;
    atomic_store_explicit(&queue->thread, cb_this_thread(), memory_order_relaxed);
    atomic_store_explicit(&queue->was_capturing, false, memory_order_relaxed);
    if (is_exact || !queue->is_private)
        record_in_context(queue);
    queue->can_move_last &= !is_exact && !is_awaited;
    cb_unlock_os_mutex(&queue->lock);
    return serial;
}

void cb_record_final_checkpoint(cb_queue *queue) {
    if (queue->submitted > queue->recorded && !queue->has_ended && !cb_is_capturing(queue->stream))
        record_in_context(queue);
    queue->can_move_last = false;
}

/* Work on these would break the capture of another stream. */
static bool affects_other_streams(const cb_queue *queue) {
    return queue->kind == CB_LEGACY_STREAM || queue->kind == CB_ALL_STREAMS;
}

bool cb_begin_touch(cb_queue *queue) {
    if (affects_other_streams(queue))
        cb_lock_os_mutex(&cb_capture_lock);
    cb_lock_os_mutex(&queue->lock);
    bool is_capturing = !queue->has_ended &&
                        (queue->stream ? cb_is_capturing(queue->stream)
                                       : cb_open_captures || cb_is_capturing(CU_STREAM_LEGACY));
    if (!queue->has_ended && !is_capturing)
        return true;
    queue->was_capturing = true;
    cb_end_touch(queue);
    return false;
}

void cb_end_touch(cb_queue *queue) {
    cb_unlock_os_mutex(&queue->lock);
    if (affects_other_streams(queue))
        cb_unlock_os_mutex(&cb_capture_lock);
}

/* A new event takes a moment to pass even on an idle stream, so ask the stream first. */
static void record_late(cb_queue *queue) {
    if (!cb_begin_touch(queue))
        return;
    uint64_t serial = queue->submitted;
    if (queue->stream && ends_work((int)CB_CALL_DRIVER(cuStreamQuery, queue->stream)))
        cb_note_finished(queue, serial);
    else
        record(queue);
    cb_end_touch(queue);
}

/* The event of the first checkpoint behind the stamp. Null if it has finished, or has none. */
static CUevent event_for(cb_stamp stamp, bool may_touch) {
    cb_queue *queue = stamp.queue;
    if (stamp.serial > queue->recorded && may_touch)
        record_late(queue);
    cb_lock_os_mutex(&queue->lock);
    drop_passed(queue);
    size_t low = 0;
    for (size_t high = queue->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (checkpoint_at(queue, middle)->serial < stamp.serial)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_pending = low < queue->count && stamp.serial > queue->finished;
    CUevent event = is_pending ? checkpoint_at(queue, low)->event : NULL;
    queue->can_move_last &= !is_pending || low + 1 < queue->count;
    cb_unlock_os_mutex(&queue->lock);
    return event;
}

typedef enum {
    ONLY_ASK,
    ON_HOST,
    ON_STREAM
} way_to_wait;

static bool await(cb_stamp stamp, bool may_touch, way_to_wait way, CUstream later) {
    cb_queue *queue = stamp.queue;
    while (way != ONLY_ASK && cb_ending_contexts && stamp.serial > queue->finished)
        cb_sleep_one_ms();
    if (stamp.serial <= queue->finished)
        return true;
    if (way == ONLY_ASK) { /* a thread may hold the lock in a call that blocks on a full stream */
        if (cb_ending_contexts || !cb_try_os_mutex(&queue->lock))
            return false;
        cb_unlock_os_mutex(&queue->lock);
    }
    cb_visit visit = cb_begin_visit(queue->context);
    if (visit.status && ends_work(visit.status))
        cb_note_finished(queue, stamp.serial);
    CUevent event = visit.status ? NULL : event_for(stamp, may_touch);
    cb_end_visit(visit);
    /* `later` may be a default stream, so this is in the caller's context. */
    if (event && way != ONLY_ASK &&
        (way == ON_HOST || CB_CALL_DRIVER(cuStreamWaitEvent, later, event, 0))) {
        visit = cb_begin_visit(queue->context);
        if (ends_work((int)CB_CALL_DRIVER(cuEventSynchronize, event)))
            cb_note_finished(queue, stamp.serial);
        cb_end_visit(visit);
    }
    return stamp.serial <= queue->finished;
}

bool cb_has_finished(cb_stamp stamp, bool may_touch) {
    return await(stamp, may_touch, ONLY_ASK, NULL);
}

bool cb_wait_on_host(cb_stamp stamp, bool may_touch) {
    return await(stamp, may_touch, ON_HOST, NULL);
}

void cb_wait_on_stream(CUstream later, cb_stamp stamp, bool may_touch) {
    (void)await(stamp, may_touch, ON_STREAM, later);
}

/* Borrows the event that the queue's next checkpoint will get. */
static bool follow_within_context(CUstream earlier, cb_queue *queue) {
    cb_lock_os_mutex(&queue->lock);
    cb_visit visit = visit_to_record(queue);
    CUevent event = prepare_next(queue) ? NULL : checkpoint_at(queue, queue->count)->event;
    bool follows = event && !CB_CALL_DRIVER(cuEventRecord, event, earlier) &&
                   !CB_CALL_DRIVER(cuStreamWaitEvent, queue->stream, event, 0);
    cb_end_visit(visit);
    cb_unlock_os_mutex(&queue->lock);
    return follows;
}

void cb_follow_stream(CUstream earlier, CUcontext context, CUstream later, cb_queue *queue) {
    if (queue && queue->context == context && follow_within_context(earlier, queue))
        return;
    CUevent event = NULL;
    cb_visit visit = cb_begin_visit(context);
    if (CB_CALL_DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING))
        event = NULL;
    bool is_recorded = event && !CB_CALL_DRIVER(cuEventRecord, event, earlier);
    cb_end_visit(visit);
    bool follows = is_recorded && !CB_CALL_DRIVER(cuStreamWaitEvent, later, event, 0);
    visit = cb_begin_visit(context);
    if (!follows)
        (void)CB_CALL_DRIVER(cuStreamSynchronize, earlier);
    if (event)
        (void)CB_CALL_DRIVER(cuEventDestroy, event);
    cb_end_visit(visit);
}
