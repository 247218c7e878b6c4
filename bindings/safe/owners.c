/* Making and closing owners. */
#include "safe/owners.h"

#include "core/hooks.h"
#include "driver/declarations.h"

PyObject *cb_new_owner(const cb_type *type, uint64_t value, cb_resource *resource,
                       bool is_borrowed) {
    cb_owner *owner = PyObject_GC_New(cb_owner, type->owner_class);
    if (!owner) {
        cb_release(resource, CB_WARN);
        return NULL;
    }
    owner->handle.state = CB_OWNER;
    owner->handle.type = type;
    owner->handle.value = value;
    owner->resource = resource;
    owner->is_borrowed = is_borrowed;
    owner->is_read_only = false;
    owner->size = 0;
    owner->signature = NULL;
    if (resource && !is_borrowed) {
        cb_lock_registry();
        resource->owner = owner;
        cb_unlock_registry();
    }
    /* The others can be part of no cycle, and so stay open for the finalizers of one. */
    if (resource && resource->keep)
        PyObject_GC_Track(owner);
    return (PyObject *)owner;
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
    /* What is created in a context finds it by its value. */
    if (kind->is_explicit)
        cb_register(resource, value);
    return cb_new_owner(kind->type, value, resource, true);
}

static cb_resource *take_resource(cb_owner *owner) {
    cb_resource *resource = owner->resource;
    owner->resource = NULL;
    if (resource && resource->owner == owner)
        resource->owner = NULL;
    return resource;
}

cb_resource *cb_close_locked(cb_owner *owner) {
    cb_state state = CB_READ(owner->handle.state);
    while (!(state & CB_CLOSED))
        if (CB_REPLACE(owner->handle.state, state, state | CB_CLOSED))
            return state == CB_OWNER ? take_resource(owner) : NULL;
    return NULL;
}

bool cb_close(cb_owner *owner, cb_on_failure on_failure) {
    cb_lock_registry();
    cb_resource *resource = cb_close_locked(owner);
    cb_unlock_registry();
    return cb_release(resource, on_failure);
}

void cb_closed_and_unpinned(cb_state *state) {
    cb_lock_registry();
    cb_resource *resource = take_resource(cb_owner_with_state(state));
    cb_unlock_registry();
    cb_release(resource, CB_WARN);
}

void cb_disown(cb_owner *owner) {
    cb_lock_registry();
    cb_resource *resource = owner->resource;
    /* A borrowed handle can be the very thing that its parent owns. */
    if (resource && (!owner->is_borrowed || (resource->kind->type == owner->handle.type &&
                                             resource->value == owner->handle.value))) {
        resource->destroyer = NULL;
        cb_unregister(resource);
        resource->references -= resource->abandoned != 0;
        resource->abandoned = 0;
        if (resource->owner && resource->owner != owner && cb_close_locked(resource->owner))
            resource->references--; /* `owner` is still one */
    }
    cb_close_locked(owner);
    cb_unlock_registry();
}

void cb_safe_destroyed(cb_state *state) {
    cb_disown(cb_owner_with_state(state));
}

void cb_safe_released(cb_call *call, int index) {
    cb_owner *owner = cb_as_owner(call->args[index]);
    if (!owner || !owner->resource)
        return;
    /* Unmapping the start of a reservation, say, does not end the reservation. */
    const cb_destroyer *own = owner->resource->destroyer,
                       *called = call->function->cache->destroyer;
    if (own && cb_family(own) == cb_family(called))
        cb_disown(owner);
}

/* A destroy function that takes a count has it after the handle. */
void cb_safe_moved(cb_call *call, int index, uint64_t count) {
    cb_owner *owner = cb_as_owner(call->args[index]);
    if (!owner || owner->is_borrowed)
        return;
    cb_lock_registry();
    uint64_t *references = &owner->resource->arguments[1];
    bool keeps_some = *references > count;
    *references -= keeps_some ? count : 0;
    cb_unlock_registry();
    if (!keeps_some)
        cb_disown(owner);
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

bool cb_retain_stream(PyObject *object, uint64_t value, cb_resource **use) {
    static const cb_owner_type foreign_stream = {.type = &cb_type_CUstream};
    *use = cb_as_owner(object) ? cb_retain_argument(object)
                               : cb_retain_by_value(&cb_type_CUstream, value);
    if (*use || object == Py_None || PyLong_Check(object) || cb_as_handle(object))
        return true;
    if ((*use = cb_new_resource(&foreign_stream, value)))
        (*use)->keep = Py_NewRef(object);
    return *use;
}

bool cb_has_size(const cb_handle *handle) {
    return handle->type == &cb_host_memory && CB_READ(handle->state) & CB_OWNER &&
           ((const cb_owner *)handle)->size;
}
