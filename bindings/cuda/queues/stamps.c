/* Which resources a call's work uses, and which work each resource has been used by. */
#include "core/calls/errors.h"
#include "cuda/queues/queues.h"

#include <stdlib.h>

enum {
    /* Parents beyond this depth get no stamp. They stay alive, but copies do not wait for their
     * work. */
    DEEPEST_PARENT = 8,
    /* A resource with this many stamps has the finished ones removed before it gets room for more.
     */
    MANY_STAMPS = 8
};

__attribute__((noinline)) static bool grow(cb_resource_list *used) {
    cb_resource **items = (cb_resource **)malloc(2 * used->capacity * sizeof(cb_resource *));
    if (!items)
        return !(used->has_failed = true);
    memcpy((void *)items, (void *)used->items, used->count * sizeof(cb_resource *));
    if (used->items != used->first_items)
        free((void *)used->items);
    used->items = items;
    used->capacity *= 2;
    return true;
}

/* Most parents are contexts and pools, which this leaves out. */
static inline bool may_add(const cb_resource *resource) {
    const cb_owner_operations *operations = cb_operations_of(resource);
    return operations->tracking != CB_UNTRACKED || operations->add_used;
}

static void add_parents(cb_resource_list *used, const cb_resource *resource, int depth);

static inline __attribute__((always_inline)) void
add_with_parents(cb_resource_list *used, cb_resource *resource, int depth) {
    const cb_owner_operations *operations = cb_operations_of(resource);
    if (operations->add_used)
        operations->add_used(resource, used);
    if (operations->tracking == CB_UNTRACKED || resource->generation != cb_generation ||
        (used->count == used->capacity && !grow(used)))
        return;
    used->needs_tracking |= operations->tracking == CB_TRACKED;
    resource->references++;
    used->items[used->count++] = resource;
    bool has_more = resource->more_parents.count;
    for (int i = 0; i < resource->parent_count; i++)
        has_more |= may_add(resource->parents[i]);
    if (has_more && depth < DEEPEST_PARENT)
        add_parents(used, resource, depth + 1);
}

static void add_parents(cb_resource_list *used, const cb_resource *resource, int depth) {
    for (int i = 0; i < resource->parent_count; i++)
        add_with_parents(used, resource->parents[i], depth);
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&resource->more_parents, &position));)
        add_with_parents(used, entry->value, depth);
}

void cb_add_used(cb_resource_list *used, cb_resource *resource) {
    add_with_parents(used, resource, 0);
}

static inline __attribute__((always_inline)) bool add_pinned(cb_state *state, void *context) {
    cb_resource_list *used = context;
    const cb_owner *owner = cb_owner_with_state(state);
    cb_resource *resource = owner ? owner->resource : NULL;
    if (resource && owner->handle.type->traits & CB_STREAM_PROTOCOL) {
        used->stream = owner;
    } else if (resource && !(used->count && used->items[used->count - 1] == resource)) {
        used->has_dead |= cb_cuda(resource)->has_died;
        used->has_untracked |= cb_operations_of(resource)->tracking == CB_UNTRACKED;
        add_with_parents(used, resource, 0);
    }
    return true;
}

static void begin_list(cb_resource_list *used) {
    used->items = used->first_items;
    used->capacity = CB_COUNT(used->first_items);
    used->count = 0;
    used->stream = NULL;
    used->needs_tracking = used->has_untracked = used->has_dead = used->has_failed = false;
}

bool cb_find_used(cb_resource_list *used, cb_call *call) {
    begin_list(used);
    cb_lock_registry();
    cb_each_pin(call, add_pinned, used);
    cb_unlock_registry();
    if (used->has_dead) /* a reset closes the owners, but cannot find their parts */
        PyErr_Format(cb_exception("ClosedError"),
                     "%s() was given something that a reset has destroyed", call->function->name);
    return !used->has_dead && (!used->has_failed || PyErr_NoMemory());
}

bool cb_find_used_with(cb_resource_list *used, cb_resource *resource) {
    begin_list(used);
    cb_lock_registry();
    cb_add_used(used, resource);
    cb_unlock_registry();
    return !used->has_failed || PyErr_NoMemory();
}

void cb_release_used(cb_resource_list *used) {
    for (size_t i = 0; i < used->count; i++)
        cb_release(used->items[i], CB_WARN);
    if (used->items != used->first_items)
        free((void *)used->items);
}

static bool is_known_finished(cb_stamp stamp) {
    return stamp.serial <= stamp.queue->finished;
}

/* Under the lock. False if there is no room. */
static bool try_stamp(cb_cuda_resource *own, cb_stamp stamp) {
    for (cb_stamp *each = own->stamps; each < own->stamps + own->stamp_count; each++) {
        if (each->queue == stamp.queue) {
            each->serial = stamp.serial > each->serial ? stamp.serial : each->serial;
            return true;
        }
    }
    if (!own->stamps) {
        own->stamps = own->first_stamps;
        own->stamp_capacity = CB_COUNT(own->first_stamps);
    }
    if (own->stamp_count == own->stamp_capacity)
        return false;
    own->stamps[own->stamp_count++] = (cb_stamp){cb_retain_queue(stamp.queue), stamp.serial};
    return true;
}

/* Under the lock. Moves the stamps that have not finished to an array with as much room to spare.
 * Gives the finished ones. */
static cb_stamps make_room(cb_cuda_resource *own) {
    cb_stamps finished = {malloc(own->stamp_count * sizeof(cb_stamp)), 0};
    cb_stamp *kept = finished.items ? malloc((2 * own->stamp_count + 1) * sizeof *kept) : NULL;
    if (!kept)
        return finished;
    uint32_t count = 0;
    for (uint32_t i = 0; i < own->stamp_count; i++)
        *(is_known_finished(own->stamps[i]) ? &finished.items[finished.count++] : &kept[count++]) =
            own->stamps[i];
    if (own->stamps != own->first_stamps)
        free(own->stamps);
    own->stamps = kept;
    own->stamp_count = count;
    own->stamp_capacity = 2 * count + 1;
    return finished;
}

/* Polls the stamps, so that make_room can drop those of short-lived streams. */
static void ask_about_stamps(cb_resource *resource) {
    cb_stamps stamps = {0};
    if (!cb_add_unfinished(&stamps, resource))
        PyErr_Clear();
    PyThreadState *thread = PyEval_SaveThread();
    for (size_t i = 0; i < stamps.count; i++)
        if (stamps.items[i].serial != CB_UNTIL_RELEASE)
            (void)cb_has_finished(stamps.items[i], false);
    PyEval_RestoreThread(thread);
    cb_drop_stamps(&stamps);
}

static void stamp_after_making_room(cb_resource *resource, cb_stamp stamp) {
    cb_cuda_resource *own = cb_cuda(resource);
    if (CB_READ(own->stamp_count) >= MANY_STAMPS)
        ask_about_stamps(resource);
    cb_lock_registry();
    cb_stamps finished = make_room(own);
    resource->references += !try_stamp(own, stamp);
    cb_unlock_registry();
    cb_drop_stamps(&finished);
}

void cb_stamp_all(cb_resource *const *resources, size_t count, cb_stamp stamp) {
    cb_lock_registry();
    for (size_t i = 0; i < count; i++) {
        if (CB_LIKELY(try_stamp(cb_cuda(resources[i]), stamp)))
            continue;
        cb_unlock_registry();
        stamp_after_making_room(resources[i], stamp);
        cb_lock_registry();
    }
    cb_unlock_registry();
}

void cb_clear_stamps(cb_resource *resource) {
    cb_cuda_resource *own = cb_cuda(resource);
    while (own->stamp_count)
        cb_release_queue(own->stamps[--own->stamp_count].queue);
    if (own->stamps != own->first_stamps)
        free(own->stamps);
}

static bool add_stamp(cb_stamps *to, cb_stamp stamp, size_t earlier_count) {
    for (cb_stamp *each = to->items; each < to->items + earlier_count; each++) {
        if (each->queue == stamp.queue) {
            each->serial = stamp.serial > each->serial ? stamp.serial : each->serial;
            return true;
        }
    }
    if (!(to->count & (to->count - 1))) { /* it is full at each power of two */
        cb_stamp *items = realloc(to->items, (to->count ? 2 * to->count : 1) * sizeof *items);
        if (!items)
            return false;
        to->items = items;
    }
    to->items[to->count++] = (cb_stamp){cb_retain_queue(stamp.queue), stamp.serial};
    return true;
}

bool cb_add_unfinished(cb_stamps *to, cb_resource *resource) {
    const cb_cuda_resource *own = cb_cuda(resource);
    size_t earlier_count = to->count;
    bool ok = true;
    cb_lock_registry();
    for (uint32_t i = 0; ok && i < own->stamp_count; i++)
        ok = is_known_finished(own->stamps[i]) || add_stamp(to, own->stamps[i], earlier_count);
    cb_unlock_registry();
    return ok || PyErr_NoMemory();
}

void cb_drop_stamps(cb_stamps *stamps) {
    while (stamps->count)
        cb_release_queue(stamps->items[--stamps->count].queue);
    free(stamps->items);
    stamps->items = NULL;
}

void cb_forget_stamps(cb_resource *resource, const cb_stamps *followed) {
    const cb_cuda_resource *own = cb_cuda(resource);
    cb_lock_registry();
    for (cb_stamp *each = own->stamps; each < own->stamps + own->stamp_count; each++)
        for (const cb_stamp *other = followed->items; other < followed->items + followed->count;
             other++)
            if (each->queue == other->queue && each->serial == other->serial &&
                each->serial <= each->queue->recorded)
                each->serial = 0;
    cb_unlock_registry();
}
