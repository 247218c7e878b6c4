/* Finding the queue of a stream. A queue lives as long as something refers to it, but its events
 * end with their context. */
#include "cuda/queues/queues.h"

#include <stdlib.h>

/* Nothing that can block is done under this lock, so it may be taken with the GIL. */
static cb_os_mutex table_lock = CB_UNLOCKED;
static cb_table queues; /* by key, while their stream lives */
static cb_table
    all_queues; /* by address, while their context lives, since events outlast a stream */

_Atomic int cb_ending_contexts;
/* Each has its last reference here, until no context is ending. */
static cb_queue *released_meanwhile;

static void forget_queues(void) {
    table_lock = (cb_os_mutex)CB_UNLOCKED;
    queues = all_queues = (cb_table){0};
    cb_ending_contexts = 0;
    released_meanwhile = NULL;
}

CB_AT_LOAD watch_forks(void) {
    cb_run_in_forked_child(forget_queues);
}

typedef struct {
    cb_queue_kind kind;
    CUstream stream;
    CUcontext context;
    uint64_t id; /* 0 if it is not known */
} description;

/* Handles are aligned pointers, so the kind in the low bits keeps these keys apart from them. */
static uint64_t key_of(description wanted) {
    if (wanted.kind <= CB_PLAIN_STREAM)
        return (uintptr_t)wanted.stream;
    return ((uintptr_t)wanted.context + wanted.kind) ^ wanted.id << 48;
}

static cb_queue *find(uint64_t key) {
    cb_lock_os_mutex(&table_lock);
    cb_queue *queue = cb_table_get(&queues, key);
    if (queue)
        queue->references++;
    cb_unlock_os_mutex(&table_lock);
    return queue;
}

static cb_queue *new_queue(description wanted) {
    cb_queue *queue = malloc(sizeof *queue);
    if (queue)
        *queue = (cb_queue){.kind = wanted.kind,
                            .stream = wanted.stream,
                            .key = key_of(wanted),
                            .id = wanted.id,
                            .generation = cb_generation,
                            .context = wanted.context,
                            .lock = CB_UNLOCKED};
    if (queue && !(cb_table_put(&all_queues, (uintptr_t)queue, queue) &&
                   cb_table_put(&queues, queue->key, queue))) {
        cb_table_remove(&all_queues, (uintptr_t)queue);
        free(queue);
        return NULL;
    }
    return queue;
}

static cb_queue *find_or_add(description wanted) {
    cb_lock_os_mutex(&table_lock);
    cb_queue *queue = cb_table_get(&queues, key_of(wanted));
    if (queue &&
        (wanted.kind == CB_OWNED_STREAM || (queue->id && wanted.id && queue->id != wanted.id))) {
        queue->has_ended = true; /* another stream has its handle now */
        queue = NULL;
    }
    if (queue || (queue = new_queue(wanted))) {
        queue->references++;
        queue->id = wanted.id ? wanted.id : queue->id;
    }
    cb_unlock_os_mutex(&table_lock);
    return queue;
}

cb_queue *cb_new_owned_queue(CUstream stream, bool is_private) {
    cb_queue *queue = find_or_add((description){.kind = CB_OWNED_STREAM, .stream = stream});
    if (queue)
        queue->is_private = is_private;
    return queue;
}

cb_queue *cb_queue_of_context(CUcontext context) {
    cb_queue *queue =
        context ? find_or_add((description){.kind = CB_ALL_STREAMS, .context = context}) : NULL;
    if (queue)
        queue->thread = cb_this_thread();
    return queue;
}

cb_queue *cb_legacy_queue(CUcontext context) {
    return context ? find_or_add((description){CB_LEGACY_STREAM, CU_STREAM_LEGACY, context, 0})
                   : NULL;
}

static description describe(uint64_t value) {
    CUstream stream = cb_explicit_stream(value);
    if (stream == CU_STREAM_LEGACY)
        return (description){CB_LEGACY_STREAM, stream, cb_current_context(), 0};
    if (stream == CU_STREAM_PER_THREAD)
        return (description){CB_THREAD_STREAM, stream, cb_current_context(), cb_this_thread()};
    return (description){.kind = CB_PLAIN_STREAM, .stream = stream};
}

cb_queue *cb_existing_queue_of(uint64_t stream) {
    return find(key_of(describe(stream)));
}

static cb_queue *find_owned(CUstream stream) {
    cb_lock_os_mutex(&table_lock);
    cb_queue *queue = cb_table_get(&queues, (uintptr_t)stream);
    queue = queue && queue->kind == CB_OWNED_STREAM ? cb_retain_queue(queue) : NULL;
    cb_unlock_os_mutex(&table_lock);
    return queue;
}

cb_queue *cb_queue_of(uint64_t stream, bool is_capturing) {
    description wanted = describe(stream);
    if (wanted.kind != CB_PLAIN_STREAM)
        return wanted.context ? find_or_add(wanted) : NULL;
    cb_queue *queue = find_owned(wanted.stream);
    if (!queue) {
        unsigned long long id = 0;
        if (!is_capturing) /* the question would break the capture */
            (void)CB_CALL_DRIVER(cuStreamGetId, wanted.stream, &id);
        wanted.id = id;
        queue = find_or_add(wanted);
    }
    if (queue && !queue->context)
        queue->context = cb_context_of_stream(wanted.stream);
    return queue;
}

cb_queue **cb_queues_in(CUcontext context) {
    cb_lock_os_mutex(&table_lock);
    cb_queue **found = (cb_queue **)calloc(all_queues.count + 1, sizeof(cb_queue *));
    cb_queue **next = found;
    const cb_table_entry *entry;
    for (size_t position = 0; found && (entry = cb_table_next(&all_queues, &position));)
        if (((cb_queue *)entry->value)->context == context)
            *next++ = cb_retain_queue(entry->value);
    cb_unlock_os_mutex(&table_lock);
    return found;
}

bool cb_has_queues(void) {
    return __atomic_load_n(&all_queues.count, __ATOMIC_RELAXED);
}

static void unlist(const cb_queue *queue) {
    if (cb_table_get(&queues, queue->key) == queue)
        cb_table_remove(&queues, queue->key);
}

void cb_remove_from_table(cb_queue *queue) {
    cb_lock_os_mutex(&table_lock);
    unlist(queue);
    cb_unlock_os_mutex(&table_lock);
}

/* Gives whether it was the last, and the queue is to be destroyed now. */
static bool drop_reference(cb_queue *queue) {
    for (size_t count = queue->references; count > 1;)
        if (atomic_compare_exchange_weak(&queue->references, &count, count - 1))
            return false;
    cb_lock_os_mutex(&table_lock);
    bool must_wait = queue->references == 1 && queue->capacity && cb_ending_contexts;
    bool was_last = !must_wait && !--queue->references;
    if (must_wait) {
        queue->next_released = released_meanwhile;
        released_meanwhile = queue;
    } else if (was_last) {
        unlist(queue);
        cb_table_remove(&all_queues, (uintptr_t)queue);
    }
    cb_unlock_os_mutex(&table_lock);
    return was_last;
}

/* Without the GIL, if it has events. */
static void destroy(cb_queue *queue) {
    if (queue->capacity) {
        cb_visit visit = cb_begin_visit(queue->context);
        for (size_t i = 0; !visit.status && i < queue->capacity; i++)
            if (queue->ring[i].event)
                (void)CB_CALL_DRIVER(cuEventDestroy, queue->ring[i].event);
        cb_end_visit(visit);
    }
    free(queue->ring);
    free(queue);
}

void cb_release_queue(cb_queue *queue) {
    if (!queue || queue->generation != cb_generation || !drop_reference(queue))
        return;
    if (queue->capacity)
        CB_WITHOUT_GIL(destroy(queue));
    else
        destroy(queue);
}

void cb_before_context_ends(void) {
    cb_ending_contexts++;
}

void cb_after_context_ends(CUcontext ended) {
    cb_queue **queues = ended ? cb_queues_in(ended) : NULL;
    for (cb_queue **each = queues; each && *each; each++) {
        cb_queue *queue = *each;
        cb_lock_os_mutex(&queue->lock);
        queue->has_ended = true;
        queue->count = queue->capacity = 0;
        queue->recorded = queue->finished = CB_UNTIL_RELEASE;
        cb_unlock_os_mutex(&queue->lock);
        cb_lock_os_mutex(&table_lock);
        unlist(queue);
        cb_table_remove(&all_queues, (uintptr_t)queue);
        cb_unlock_os_mutex(&table_lock);
        if (drop_reference(queue))
            destroy(queue);
    }
    free((void *)queues);
    cb_lock_os_mutex(&table_lock);
    cb_ending_contexts--;
    cb_queue *released = released_meanwhile;
    released_meanwhile = NULL;
    cb_unlock_os_mutex(&table_lock);
    for (cb_queue *next; released; released = next) {
        next = released->next_released;
        if (drop_reference(released))
            destroy(released);
    }
}
