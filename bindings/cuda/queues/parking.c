/* Resources and Python objects that wait on a queue until their work has run. */
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "cuda/queues/queues.h"

#include <stdlib.h>

_Thread_local cb_wait_policy cb_thread_wait_policy;

typedef struct {
    uint64_t serial;
    size_t size;
    cb_resource *resource; /* either this or `object` */
    PyObject *object;
} parked;

/* All of it is under the registry's lock. It has a reference to its queue. */
typedef struct cb_parking {
    parked *heap; /* with the lowest serial first */
    size_t count, capacity;
    cb_table serials; /* each object is in the heap once, and this has its latest serial */
    size_t size, size_since_review;
    uint64_t newest;
    uint64_t last_awaited; /* see cb_limit_parked */
} parking;

/* The queues that have something parked. Under the registry's lock. */
static cb_table busy_queues;

static void forget_parked(void) {
    busy_queues = (cb_table){0};
}

CB_AT_LOAD watch_forks(void) {
    cb_run_in_forked_child(forget_parked);
}

static void push(parking *lot, parked item) {
    size_t at = lot->count++;
    for (; at && lot->heap[(at - 1) / 2].serial > item.serial; at = (at - 1) / 2)
        lot->heap[at] = lot->heap[(at - 1) / 2];
    lot->heap[at] = item;
    lot->size += item.size;
    lot->newest = item.serial > lot->newest ? item.serial : lot->newest;
}

static parked pop(parking *lot) {
    parked first = lot->heap[0], last = lot->heap[--lot->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < lot->count; at = child) {
        child += child + 1 < lot->count && lot->heap[child + 1].serial < lot->heap[child].serial;
        if (last.serial <= lot->heap[child].serial)
            break;
        lot->heap[at] = lot->heap[child];
    }
    lot->heap[at] = last;
    lot->size -= first.size;
    return first;
}

/* Under the lock. Null if memory ran out. */
static parking *room_on(cb_queue *queue) {
    if (!queue->parking) {
        parking *fresh = calloc(1, sizeof *fresh);
        if (!fresh || !cb_table_put(&busy_queues, (uintptr_t)queue, queue)) {
            free(fresh);
            return NULL;
        }
        cb_retain_queue(queue)->parking = fresh;
    }
    parking *lot = queue->parking;
    if (lot->count == lot->capacity) {
        parked *heap = realloc(lot->heap, (2 * lot->capacity + 8) * sizeof *heap);
        if (!heap)
            return NULL;
        lot->heap = heap;
        lot->capacity = 2 * lot->capacity + 8;
    }
    return lot;
}

/* Takes over the item's reference. */
static void park(cb_queue *queue, parked item) {
    cb_lock_registry();
    parking *lot = room_on(queue);
    if (lot) {
        /* Another thread may have parked it meanwhile, for later work. */
        if (item.object &&
            (uintptr_t)cb_table_get(&lot->serials, (uintptr_t)item.object) < item.serial)
            (void)cb_table_put(&lot->serials, (uintptr_t)item.object, (void *)item.serial);
        push(lot, item);
        lot->size_since_review += item.size;
    }
    cb_unlock_registry();
    cb_deferred_work |= CB_LAYERS_HAVE_WORK;
}

/* 0 for a host buffer, which is not scarce, and for an array that does not say. */
static size_t size_of(PyObject *array) {
    PyObject *size =
        array && !cb_is_buffer_lock(array) ? cb_optional_attribute(array, "nbytes") : NULL;
    size_t bytes = size && PyLong_Check(size) ? PyLong_AsSize_t(size) : 0;
    Py_XDECREF(size);
    cb_dismiss_error();
    return bytes == SIZE_MAX ? 0 : bytes;
}

bool cb_park_object(cb_stamp stamp, PyObject *object) {
    cb_lock_registry();
    parking *lot = stamp.queue->parking;
    uint64_t earlier = lot ? (uintptr_t)cb_table_get(&lot->serials, (uintptr_t)object) : 0;
    if (earlier && earlier < stamp.serial)
        (void)cb_table_put(&lot->serials, (uintptr_t)object, (void *)stamp.serial);
    cb_unlock_registry();
    if (!earlier)
        park(stamp.queue, (parked){stamp.serial, size_of(object), NULL, Py_NewRef(object)});
    return !earlier;
}

/* An event for all streams would break any capture in the context. */
bool cb_may_record(const cb_queue *queue) {
    bool may_touch = cb_may_touch(queue) ||
                     (cb_thread_wait_policy == CB_NEEDS_MEMORY && queue->kind != CB_THREAD_STREAM);
    if (!may_touch || queue->kind != CB_ALL_STREAMS || queue->submitted <= queue->recorded)
        return may_touch;
    return !cb_may_be_capturing(cb_thread_wait_policy == CB_NEEDS_MEMORY);
}

static bool poll_or_wait(cb_stamp stamp, bool waits) {
    if (stamp.serial <= stamp.queue->finished)
        return true;
    bool may_touch = cb_may_record(stamp.queue);
    PyThreadState *thread = PyEval_SaveThread();
    bool has_finished = (waits ? cb_wait_on_host : cb_has_finished)(stamp, may_touch);
    PyEval_RestoreThread(thread);
    return has_finished;
}

/* Under the lock. Gives the first stamp that is not known to have finished, with a reference. */
static cb_stamp first_unfinished(cb_resource *resource, const cb_queue *except,
                                 bool waits_for_device) {
    const cb_cuda_resource *own = cb_cuda(resource);
    for (cb_stamp *each = own->stamps; each < own->stamps + own->stamp_count; each++) {
        if (each->serial == CB_UNTIL_RELEASE) {
            each->queue->thread = cb_this_thread(); /* the one that exported it may have ended */
            each->serial = waits_for_device ? 0 : cb_serial_for_all(each->queue);
        }
        if (each->queue != except && each->serial > each->queue->finished)
            return (cb_stamp){cb_retain_queue(each->queue), each->serial};
    }
    return (cb_stamp){0};
}

bool cb_park_if_busy(cb_resource *resource, const cb_queue *except) {
    bool free_waits = cb_free_waits(resource);
    bool waits = cb_thread_wait_policy == CB_NEEDS_MEMORY ||
                 (free_waits && cb_thread_wait_policy == CB_MAY_WAIT);
    for (;;) {
        cb_lock_registry();
        cb_stamp stamp = first_unfinished(resource, except, free_waits && !resource->import);
        cb_unlock_registry();
        if (!stamp.queue)
            return false;
        bool has_finished = poll_or_wait(stamp, waits);
        if (!has_finished) {
            size_t size = cb_cuda(resource)->size + size_of(resource->array);
            cb_register_again(resource);
            park(stamp.queue, (parked){stamp.serial, size, resource, NULL});
        }
        cb_release_queue(stamp.queue);
        if (!has_finished)
            return true;
    }
}

/* Under the lock. False if nothing on the queue has finished. */
static bool take_finished(const cb_queue *queue, parked *item) {
    parking *lot = queue->parking;
    for (uint64_t finished = queue->finished; lot && lot->count && lot->heap->serial <= finished;) {
        *item = pop(lot);
        uint64_t latest = (uintptr_t)cb_table_get(&lot->serials, (uintptr_t)item->object);
        if (latest <= finished) {
            cb_table_remove(&lot->serials, (uintptr_t)item->object);
            return true;
        }
        item->serial = latest;
        push(lot, *item);
    }
    return false;
}

void cb_drop_kept(PyObject *object) {
    int mode = -1;
    if (object && Py_REFCNT(object) == 1 && (cb_open_captures || cb_is_in_foreign_capture))
        CB_WITHOUT_GIL(mode = cb_relax_capture_mode());
    Py_XDECREF(object);
    if (mode >= 0)
        CB_WITHOUT_GIL(cb_restore_capture_mode(mode));
}

/* Releasing can run any Python code, so the items are taken one at a time. */
static bool release_finished(cb_queue *queue) {
    bool has_released = false;
    cb_lock_registry();
    for (parked item; take_finished(queue, &item); has_released = true) {
        cb_unlock_registry();
        cb_release(item.resource, CB_WARN);
        cb_drop_kept(item.object);
        cb_lock_registry();
    }
    parking *emptied = queue->parking && !queue->parking->count ? queue->parking : NULL;
    if (emptied) {
        queue->parking = NULL;
        cb_table_remove(&busy_queues, (uintptr_t)queue);
    }
    cb_unlock_registry();
    if (emptied) {
        cb_table_clear(&emptied->serials);
        free(emptied->heap);
        free(emptied);
        cb_release_queue(queue);
    }
    return has_released;
}

/* Under the lock. The serial after which all that would give memory back is free to go, or 0. */
static uint64_t serial_of_dropped(const parking *lot) {
    uint64_t serial = 0;
    for (const parked *each = lot->heap; each < lot->heap + lot->count; each++) {
        uint64_t latest = each->resource
                              ? each->serial
                              : (uintptr_t)cb_table_get(&lot->serials, (uintptr_t)each->object);
        if (each->resource || (Py_REFCNT(each->object) == 1 && !cb_is_buffer_lock(each->object)))
            serial = latest > serial ? latest : serial;
    }
    return serial;
}

/* Under the lock. The newest item gets its checkpoint now, since a later one would also wait for
 * later work. */
static uint64_t serial_to_poll(const cb_queue *queue) {
    const parking *lot = queue->parking;
    return lot->newest > queue->recorded ? lot->newest : lot->count ? lot->heap->serial : 0;
}

/* Gives whether anything was released. */
static bool check_busy_queues(bool waits) {
    cb_lock_registry();
    cb_stamps busy = {busy_queues.count ? malloc(busy_queues.count * sizeof(cb_stamp)) : NULL, 0};
    const cb_table_entry *entry;
    for (size_t position = 0; busy.items && (entry = cb_table_next(&busy_queues, &position));) {
        cb_queue *queue = cb_retain_queue(entry->value);
        busy.items[busy.count++] =
            (cb_stamp){queue, waits ? serial_of_dropped(queue->parking) : serial_to_poll(queue)};
    }
    cb_unlock_registry();
    bool has_released = false;
    for (size_t i = 0; i < busy.count; i++) {
        (void)poll_or_wait(busy.items[i], waits);
        has_released |= release_finished(busy.items[i].queue);
    }
    cb_drop_stamps(&busy);
    return has_released;
}

bool cb_poll_parked(void) {
    (void)check_busy_queues(false);
    return CB_READ(busy_queues.count);
}

/* Waits for the frees that we have queued, whose memory returns only when they run. */
static bool finish_queued_frees(void) {
    PyThreadState *thread = PyEval_SaveThread();
    cb_queue **queues = cb_has_queues() ? cb_queues_in(cb_current_context()) : NULL;
    PyEval_RestoreThread(thread);
    bool has_finished = false;
    for (cb_queue **each = queues; each && *each; each++) {
        if (cb_may_touch(*each) && (*each)->kind != CB_PLAIN_STREAM &&
            atomic_exchange(&(*each)->has_pending_free, false))
            has_finished |= poll_or_wait((cb_stamp){*each, cb_serial_for_all(*each)}, true);
        cb_release_queue(*each);
    }
    free((void *)queues);
    return has_finished;
}

bool cb_finish_parked(void) {
    /* One release can park the next. But other threads may keep parking for ever. */
    static const int MOST_ROUNDS = 16;
    bool has_released = finish_queued_frees();
    for (int round = 0; round < MOST_ROUNDS && check_busy_queues(true); round++)
        has_released = true;
    return has_released;
}

/* The host can be a thousand launches ahead of the GPU, and each may keep a temporary. So the
 * number of dropped items, beyond two, times their total size has a limit: it allows about 130 of
 * 1 MiB, 17 of 64 MiB or 5 of 1 GiB. */
static bool is_too_much(size_t count, size_t size) {
    static const size_t LIMIT = (size_t)16 << 30;
    return count > 2 && cb_times(count - 2, size) > LIMIT;
}

/* Under the lock. */
static bool keeps_too_much(const parking *lot) {
    size_t count = 0, size = 0;
    for (const parked *each = lot->heap; each < lot->heap + lot->count; each++) {
        bool is_dropped = each->size && (each->resource || Py_REFCNT(each->object) == 1);
        count += is_dropped;
        size += is_dropped ? each->size : 0;
    }
    return is_too_much(count, size);
}

/* The serial to wait for, or 0. Counting the dropped items takes a walk, so that is done only after
 * an eighth of the size is new. */
static uint64_t serial_to_await(const cb_queue *queue, bool is_waiting) {
    cb_lock_registry();
    parking *lot = queue->parking;
    bool is_due = lot && is_too_much(lot->count, lot->size) &&
                  queue->finished >= lot->last_awaited &&
                  (is_waiting || lot->size_since_review >= lot->size / 8);
    if (is_due)
        lot->size_since_review = 0;
    uint64_t serial = is_due && keeps_too_much(lot) ? lot->heap->serial : 0;
    cb_unlock_registry();
    return serial;
}

/* The stream may be waiting for this very thread. So the wait has an end, and is not tried again
 * until the stream has moved on. */
void cb_limit_parked(cb_queue *queue) {
    static const uint64_t LONGEST_WAIT_NS = 1000000000;
    cb_stamp oldest = {queue, serial_to_await(queue, false)};
    for (; oldest.serial; oldest.serial = serial_to_await(queue, true)) {
        uint64_t deadline = cb_nanoseconds() + LONGEST_WAIT_NS;
        PyThreadState *thread = PyEval_SaveThread();
        while (!cb_has_finished(oldest, true) && cb_nanoseconds() < deadline)
            cb_yield();
        PyEval_RestoreThread(thread);
        cb_lock_registry();
        if (queue->parking)
            queue->parking->last_awaited = oldest.serial;
        cb_unlock_registry();
        (void)release_finished(queue);
    }
}
