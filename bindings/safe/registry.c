/* Finding a resource by its value, and the references between resources. */
#include "safe/resources.h"

#include "core/support/system.h"

cb_mutex cb_registry_lock;

/* Maps a key to the first of a ring of resources. A ring of counted handles (see is_counted) can
 * be very long, so it is ordered to keep searches short: an abandoned counted resource first,
 * then the open ones, then the closed ones. */
static cb_table rings;

/* Maps a destroyer's argument to the handle, for destroyers that do not take the handle itself. */
static cb_table keys_by_argument;

/* A forked child forgets all resources. Another thread may have been changing the tables, so
 * they are not even freed. */
static void start_generation(void) {
    cb_registry_lock = (cb_mutex){0};
    rings = keys_by_argument = (cb_table){0};
    cb_forget_imports();
    cb_forget_spans();
}

CB_AT_LOAD watch_forks(void) {
    cb_run_in_forked_child(start_generation);
}

cb_resource *cb_new_resource(const cb_owner_type *kind, uint64_t value) {
    cb_resource *resource = PyMem_Calloc(1, sizeof *resource + cb_resource_hooks.layer_size);
    if (!resource)
        return (cb_resource *)PyErr_NoMemory();
    resource->kind = kind;
    resource->value = value;
    resource->references = 1;
    resource->generation = cb_generation;
    return resource;
}

/* A counted handle is one that the library counts references to, and that is released through
 * another value. A primary context, for example, is released by naming its device. */
static bool is_counted(const cb_resource *resource) {
    return resource->destroyer && resource->kind->is_explicit &&
           resource->destroyer->type != resource->kind->type;
}

static bool is_in_ring(const cb_resource *resource) {
    return resource->is_registered && resource->generation == cb_generation;
}

static void link_before(cb_resource *next, cb_resource *resource) {
    resource->next = next;
    resource->previous = next->previous;
    next->previous->next = resource;
    next->previous = resource;
}

static void unlink_from_ring(const cb_resource *resource) {
    resource->previous->next = resource->next;
    resource->next->previous = resource->previous;
}

static uint64_t argument_key(const cb_destroyer *destroyer, uint64_t argument) {
    return (uintptr_t)destroyer ^ argument << 48 ^ argument >> 16;
}

uint64_t cb_key_ended_by(const cb_destroyer *destroyer, uint64_t argument) {
    void *key = cb_table_get(&keys_by_argument, argument_key(destroyer, argument));
    return key ? (uintptr_t)key : argument;
}

void cb_register(cb_resource *resource, uint64_t key) {
    cb_lock_registry();
    const cb_destroyer *destroyer = resource->destroyer;
    if (destroyer && key && resource->arguments[destroyer->ended] != key)
        cb_table_put(&keys_by_argument,
                     argument_key(destroyer, resource->arguments[destroyer->ended]), (void *)key);
    cb_resource *first = cb_table_get(&rings, key);
    bool goes_second = first && first->abandoned && is_counted(first);
    resource->key = key;
    resource->next = resource->previous = resource;
    if (first)
        link_before(goes_second ? first->next : first, resource);
    resource->is_registered = goes_second || cb_table_put(&rings, key, resource);
    if (resource->is_registered && resource->span.end)
        cb_index_span(resource);
    cb_unlock_registry();
}

void cb_unregister(cb_resource *resource) {
    if (!is_in_ring(resource))
        return;
    if (resource->next == resource)
        cb_table_remove(&rings, resource->key);
    else if (cb_table_get(&rings, resource->key) == resource)
        cb_table_put(&rings, resource->key, resource->next);
    unlink_from_ring(resource);
    if (resource->span.tree)
        cb_unindex_span(resource);
    resource->is_registered = false;
}

void cb_move_to_ring_end(cb_resource *closed) {
    if (!is_in_ring(closed) || closed->next == closed)
        return;
    cb_resource *first = cb_table_get(&rings, closed->key);
    if (first == closed) {
        cb_table_put(&rings, closed->key, closed->next);
        return;
    }
    unlink_from_ring(closed);
    link_before(first, closed);
}

cb_resource *cb_search(uint64_t key, cb_matcher *matches, const void *wanted) {
    cb_resource *first = cb_table_get(&rings, key);
    for (cb_resource *each = first; each; each = each->next == first ? NULL : each->next)
        if (matches(each, wanted))
            return each;
    return NULL;
}

cb_resource *cb_list_matching(cb_matcher *matches, const void *wanted) {
    cb_resource *found = NULL;
    size_t position = 0;
    for (const cb_table_entry *ring; (ring = cb_table_next(&rings, &position));) {
        cb_resource *first = ring->value;
        for (cb_resource *each = first; each; each = each->next == first ? NULL : each->next) {
            if (matches(each, wanted)) {
                each->next_found = found;
                found = each;
            }
        }
    }
    return found;
}

bool cb_has_resources(void) {
    cb_lock_registry();
    bool has_some = rings.count;
    cb_unlock_registry();
    return has_some;
}

/* An abandoned resource stays in the registry, where new children and its destroy function find
 * it. A program may retain a counted handle in a loop, so its abandoned owners share one
 * resource. */
cb_resource *cb_abandon(cb_resource *resource) {
    if (!resource->destroyer)
        return resource;
    bool can_share = is_counted(resource) && is_in_ring(resource);
    cb_resource *first = can_share ? cb_table_get(&rings, resource->key) : NULL;
    if (first && first->abandoned && first->destroyer == resource->destroyer &&
        resource->parent_count < CB_MOST_INLINE_PARENTS) {
        first->abandoned++;
        first->references++;
        resource->parents[resource->parent_count++] = first;
        resource->destroyer = NULL;
        cb_unregister(resource);
        return resource;
    }
    resource->abandoned = 1;
    if (first) { /* the last of a ring comes just before its first */
        cb_move_to_ring_end(resource);
        cb_table_put(&rings, resource->key, resource);
    }
    return NULL;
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

bool cb_add_parent(cb_resource *child, cb_resource *parent) {
    if (!parent)
        return true;
    cb_lock_registry();
    bool is_inline = child->parent_count < CB_MOST_INLINE_PARENTS;
    if (is_inline)
        child->parents[child->parent_count++] = parent;
    bool is_known = !is_inline && cb_table_get(&child->more_parents, (uintptr_t)parent);
    parent->references -= is_known;
    bool added = is_inline || cb_table_put(&child->more_parents, (uintptr_t)parent, parent);
    cb_unlock_registry();
    return added || PyErr_NoMemory();
}
