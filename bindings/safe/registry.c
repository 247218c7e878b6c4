/* Finding a resource by its value, and the links between resources. */
#include "core/support/system.h"
#include "safe/resources.h"

#include <stdlib.h>

cb_mutex cb_registry_lock;

enum {
    FIRST_BUCKETS = 256
};
static cb_resource *first_buckets[FIRST_BUCKETS], **buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKETS, registered_count;

unsigned cb_generation;

static void start_generation(void) {
    cb_generation++;
    cb_registry_lock = (cb_mutex){0};
    cb_forget_imports();
}

void cb_watch_forks(void) {
    cb_run_in_forked_child(start_generation);
}

cb_resource *cb_new_resource(const cb_owner_type *kind, uint64_t value) {
    cb_resource *resource = malloc(sizeof *resource);
    if (!resource)
        return (cb_resource *)PyErr_NoMemory();
    *resource =
        (cb_resource){.kind = kind, .value = value, .references = 1, .generation = cb_generation};
    return resource;
}

static void link_at(cb_resource **link, cb_resource *resource) {
    resource->next = *link;
    resource->link = link;
    if (*link)
        (*link)->link = &resource->next;
    *link = resource;
}

/* Without memory the table just stays crowded. */
static void grow(void) {
    cb_resource **larger = calloc(4 * bucket_count, sizeof(cb_resource *));
    if (!larger)
        return;
    for (size_t i = 0; i < bucket_count; i++) {
        cb_resource *oldest_first = NULL;
        for (cb_resource *resource = buckets[i], *next; resource; resource = next) {
            next = resource->next;
            link_at(&oldest_first, resource);
        }
        for (cb_resource *resource = oldest_first, *next; resource; resource = next) {
            next = resource->next;
            link_at(&larger[cb_hash(resource->key, 4 * bucket_count)], resource);
        }
    }
    if (buckets != first_buckets)
        free(buckets);
    buckets = larger;
    bucket_count *= 4;
}

void cb_register(cb_resource *resource, uint64_t key) {
    cb_lock_registry();
    if (++registered_count > 2 * bucket_count)
        grow();
    resource->key = key;
    link_at(&buckets[cb_hash(key, bucket_count)], resource);
    cb_unlock_registry();
}

void cb_unregister(cb_resource *resource) {
    if (!resource->link)
        return;
    *resource->link = resource->next;
    if (resource->next)
        resource->next->link = resource->link;
    resource->link = NULL;
    resource->key = 0;
    registered_count--;
}

static cb_resource *search_buckets(size_t first, size_t end, const uint64_t *key,
                                   cb_matcher *matches, const void *wanted) {
    cb_resource *closed = NULL;
    for (size_t i = first; i < end; i++) {
        for (cb_resource *resource = buckets[i]; resource; resource = resource->next) {
            if ((key && resource->key != *key) || resource->generation != cb_generation ||
                !matches(resource, wanted))
                continue;
            if (resource->owner || resource->abandoned)
                return resource;
            closed = closed ? closed : resource;
        }
    }
    return closed;
}

cb_resource *cb_search(uint64_t key, cb_matcher *matches, const void *wanted) {
    size_t bucket = cb_hash(key, bucket_count);
    return search_buckets(bucket, bucket + 1, &key, matches, wanted);
}

cb_resource *cb_search_all(cb_matcher *matches, const void *wanted) {
    return search_buckets(0, bucket_count, NULL, matches, wanted);
}

cb_resource *cb_retain(cb_resource *resource) {
    if (resource) {
        cb_lock_registry();
        resource->references++;
        cb_unlock_registry();
    }
    return resource;
}

static bool has_type(const cb_resource *resource, const void *type) {
    return resource->kind && resource->kind->type == type;
}

cb_resource *cb_retain_by_value(const cb_type *type, uint64_t value) {
    return cb_retain_matching(value, has_type, type);
}

cb_resource *cb_retain_matching(uint64_t key, cb_matcher *matches, const void *wanted) {
    cb_lock_registry();
    cb_resource *found = cb_search(key, matches, wanted);
    if (found)
        found->references++;
    cb_unlock_registry();
    return found;
}

/* Under the lock. Gives the slot that has `item`, or the empty one where it belongs. */
static cb_resource **slot_for(const cb_holdings *set, const cb_resource *item) {
    size_t slot = cb_hash((uintptr_t)item, set->capacity);
    while (set->slots[slot] && set->slots[slot] != item)
        slot = (slot + 1) & (set->capacity - 1);
    return &set->slots[slot];
}

static bool add_holding(cb_holdings *set, cb_resource *item) {
    if (2 * set->count >= set->capacity) {
        cb_holdings larger = {.count = set->count,
                              .capacity = set->capacity ? 2 * set->capacity : 8};
        if (!(larger.slots = calloc(larger.capacity, sizeof(cb_resource *))))
            return false;
        for (size_t i = 0; i < set->capacity; i++)
            if (set->slots[i])
                *slot_for(&larger, set->slots[i]) = set->slots[i];
        free(set->slots);
        *set = larger;
    }
    cb_resource **slot = slot_for(set, item);
    if (!*slot) {
        *slot = item;
        item->references++;
        set->count++;
    }
    return true;
}

bool cb_hold_resource(cb_resource *holder, cb_resource *item) {
    bool held = true;
    cb_lock_registry();
    /* Never a graph itself, or two could hold each other for good. */
    if (!item->kind->holds)
        held = add_holding(&holder->holdings, item);
    for (size_t i = 0; item->kind->holds && item != holder && held && i < item->holdings.capacity;
         i++)
        held = !item->holdings.slots[i] || add_holding(&holder->holdings, item->holdings.slots[i]);
    cb_unlock_registry();
    return held || PyErr_NoMemory();
}

bool cb_add_parent(cb_resource *child, cb_resource *parent) {
    if (!parent)
        return true;
    cb_lock_registry();
    bool is_inline = child->parent_count < CB_MOST_INLINE_PARENTS;
    if (is_inline)
        child->parents[child->parent_count++] = parent;
    bool added = is_inline || add_holding(&child->holdings, parent);
    parent->references -= added && !is_inline;
    cb_unlock_registry();
    return added || PyErr_NoMemory();
}
