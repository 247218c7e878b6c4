/* Making and closing owners. */
#include "safe/owners.h"

#include "core/arrays/arrays.h"
#include "core/hooks.h"

/* Only a resource's first owner makes the shadow, so no two threads can both make one. */
static bool needs_shadow(const cb_resource *resource) {
    const cb_owner_type *kind = resource->kind;
    return (resource->keep || kind->holds || (kind->type && kind->type->traits & CB_ATTACHABLE)) &&
           !resource->shadow && CB_READ(resource->references) == 1;
}

PyObject *cb_new_owner(const cb_type *type, uint64_t value, cb_resource *resource,
                       bool is_borrowed) {
    bool is_ready = !resource || !needs_shadow(resource) || cb_make_shadow(resource);
    cb_owner *owner = is_ready ? PyObject_GC_New(cb_owner, type->owner_class) : NULL;
    if (!owner) {
        cb_release(resource, CB_WARN);
        return NULL;
    }
    owner->handle.state = CB_OWNER;
    owner->handle.type = type;
    owner->handle.value = value;
    owner->resource = resource;
    owner->is_borrowed = is_borrowed;
    owner->is_read_only = owner->is_exposed = owner->may_be_discarded = false;
    owner->has_shadow = resource && resource->shadow;
    owner->size = CB_UNKNOWN_SIZE;
    owner->exported = NULL;
    owner->signature = NULL;
    owner->array = NULL;
    if (resource && !is_borrowed) {
        cb_lock_registry();
        resource->owner = owner;
        cb_unlock_registry();
    }
    if (owner->has_shadow) {
        Py_INCREF((PyObject *)resource->shadow);
        if (is_borrowed || cb_may_be_in_cycle(resource)) /* a part cannot be found later */
            PyObject_GC_Track(owner);
    }
    return (PyObject *)owner;
}

PyObject *cb_new_part(const cb_owner *whole, const cb_type *type, uint64_t value) {
    cb_owner *part = (cb_owner *)cb_new_owner(type, value, cb_retain(whole->resource), true);
    uint64_t offset = value - whole->handle.value;
    if (part && whole->size != CB_UNKNOWN_SIZE && offset <= whole->size)
        part->size = whole->size - offset;
    if (part)
        part->is_read_only = whole->is_read_only;
    if (part && whole->array && !offset && !cb_describe_owner(part, whole->array))
        Py_CLEAR(part);
    return (PyObject *)part;
}

bool cb_describe_owner(cb_owner *owner, const cb_array *array) {
    if (!owner->array && !(owner->array = PyMem_Malloc(sizeof *array)))
        return PyErr_NoMemory();
    *owner->array = *array;
    owner->array->capsule = NULL;
    owner->size = array->layout.size;
    owner->is_read_only = array->is_read_only;
    return true;
}

bool cb_keep_until_collected(cb_owner *owner) {
    return CB_READ(owner->exported) ||
           cb_publish(&owner->exported,
                      cb_new_part(owner, owner->handle.type, owner->handle.value));
}

void cb_expose(cb_owner *owner) {
    if (CB_READ(owner->is_exposed) || !cb_resource_hooks.exposed)
        return;
    cb_resource *resource = cb_retain_argument((PyObject *)owner);
    if (resource && resource->generation == cb_generation)
        cb_resource_hooks.exposed(resource);
    cb_release(resource, CB_WARN);
    CB_WRITE(owner->is_exposed, true);
}

PyObject *cb_new_borrower(const cb_owner_type *kind, uint64_t value, cb_resource *parent,
                          PyObject *keep) {
    cb_resource *resource = cb_new_resource(kind, value);
    if (!resource) {
        cb_release(parent, CB_WARN);
        return NULL;
    }
    resource->keep = Py_XNewRef(keep);
    cb_add_parent(resource, parent);
    /* Register a borrowed context, so that resources created in it can find it as their parent. */
    if (kind->is_explicit)
        cb_register(resource, value);
    return cb_new_owner(kind->type, value, resource, true);
}

static cb_resource *take_resource(cb_owner *owner, bool is_abandoning) {
    cb_resource *resource = owner->resource;
    owner->resource = NULL;
    if (resource && owner->has_shadow)
        Py_DECREF((PyObject *)resource->shadow); /* never the last: the resource has one */
    if (resource && resource->owner == owner) {
        resource->owner = NULL;
        if (!is_abandoning)
            cb_move_to_ring_end(resource);
    }
    return resource;
}

static cb_resource *mark_closed(cb_owner *owner, bool is_abandoning) {
    cb_state state = CB_READ(owner->handle.state);
    while (!(state & CB_CLOSED))
        if (CB_REPLACE(owner->handle.state, state, state | CB_CLOSED))
            return state == CB_OWNER ? take_resource(owner, is_abandoning) : NULL;
    return NULL;
}

cb_resource *cb_close_locked(cb_owner *owner) {
    return mark_closed(owner, false);
}

void cb_drop(cb_owner *owner) {
    cb_lock_registry();
    bool is_abandoning =
        owner->resource && !owner->is_borrowed && owner->resource->kind->is_explicit;
    cb_resource *resource = mark_closed(owner, is_abandoning);
    if (resource && is_abandoning)
        resource = cb_abandon(resource);
    cb_unlock_registry();
    cb_release(resource, CB_WARN);
}

void cb_announce_close(cb_resource *closed) {
    if (closed && closed->generation == cb_generation)
        cb_resource_hooks.closed(closed);
    cb_release(closed, CB_WARN);
}

bool cb_close(cb_owner *owner, cb_on_failure on_failure) {
    cb_lock_registry();
    cb_resource *closed = owner->resource;
    if (closed && closed->announces_close && !owner->is_borrowed &&
        !(CB_READ(owner->handle.state) & CB_CLOSED))
        closed->references++;
    else
        closed = NULL;
    cb_resource *resource = cb_close_locked(owner);
    cb_unlock_registry();
    cb_announce_close(closed);
    return cb_release(resource, on_failure);
}

static void closed_and_unpinned(cb_state *state) {
    cb_lock_registry();
    cb_resource *resource = take_resource(cb_owner_with_state(state), false);
    cb_unlock_registry();
    cb_release(resource, CB_WARN);
}

void cb_disown_resource(cb_resource *resource) {
    cb_lock_registry();
    resource->destroyer = NULL;
    cb_unregister(resource);
    resource->references -= resource->abandoned != 0;
    resource->abandoned = 0;
    if (resource->owner && cb_close_locked(resource->owner))
        resource->references--; /* the caller still has one */
    cb_unlock_registry();
    if (cb_resource_hooks.ended)
        cb_resource_hooks.ended(resource);
}

void cb_disown(cb_owner *owner) {
    cb_resource *resource = owner->resource;
    /* A borrowed owner can stand for the resource itself, and not for a part of it. */
    if (resource && (!owner->is_borrowed || (resource->kind->type == owner->handle.type &&
                                             resource->value == owner->handle.value)))
        cb_disown_resource(resource);
    cb_lock_registry();
    cb_close_locked(owner);
    cb_unlock_registry();
}

cb_resource *cb_retain_argument(PyObject *object) {
    cb_owner *owner = cb_as_owner(object);
    cb_handle *handle = cb_as_handle(object);
    if (!owner)
        return handle ? cb_retain_by_value(handle->type, cb_handle_value(handle)) : NULL;
    cb_lock_registry();
    cb_resource *resource = owner->resource;
    if (resource)
        resource->references++;
    cb_unlock_registry();
    return resource;
}

bool cb_retain_stream(const cb_type *type, PyObject *object, uint64_t value, cb_resource **use) {
    *use = cb_as_owner(object) ? cb_retain_argument(object) : cb_retain_by_value(type, value);
    return *use || object == Py_None || PyLong_Check(object) || cb_as_handle(object);
}

void cb_measure(cb_owner *owner) {
    if (cb_resource_hooks.measure)
        owner->size = cb_resource_hooks.measure(owner->handle.type, owner->handle.value);
}

static bool is_buffer(PyObject *object) {
    const cb_owner *owner = (const cb_owner *)object;
    return owner->handle.type == &cb_host_memory && owner->size && owner->size != CB_UNKNOWN_SIZE;
}

/* A program uses neighbouring reservations or mappings as one range, through the first owner. */
static size_t size_of(PyObject *object, size_t needed, bool *is_read_only) {
    const cb_owner *owner = (const cb_owner *)object;
    *is_read_only = owner->is_read_only;
    if (owner->array)
        return 0;
    if (CB_LIKELY(needed <= owner->size) || owner->is_borrowed || !owner->resource ||
        !owner->resource->span.end)
        return owner->size;
    return cb_end_of_spans(owner->handle.type, owner->resource->span.end) - owner->handle.value;
}

static const cb_array *array_of(PyObject *owner) {
    return ((const cb_owner *)owner)->array;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.size_of = size_of;
    cb_hooks.array_of = array_of;
    cb_hooks.closed_and_unpinned = closed_and_unpinned;
    cb_hooks.is_buffer = is_buffer;
}
