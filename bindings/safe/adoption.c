/* Owners for handles that were made elsewhere. */
#include "core/calls/errors.h"
#include "safe/owners.h"

static const cb_owner_type *owner_type_of(PyObject *object) {
    static const cb_owner_type host_memory = {.type = &cb_host_memory};
    const cb_handle *handle = cb_as_handle(object);
    if (handle && handle->type == &cb_host_memory)
        return &host_memory;
    for (const cb_safe_library *const *library = cb_safe_libraries; handle && *library; library++)
        for (const cb_owner_type *const *kind = (*library)->owner_types; *kind; kind++)
            if ((*kind)->type == handle->type && handle->type->owner_class)
                return *kind;
    PyErr_Format(PyExc_TypeError, "%R is no handle of a resource", object);
    return NULL;
}

static bool is_usable(PyObject *object) {
    bool is_usable = !(CB_READ(((cb_handle *)object)->state) & (CB_DEAD | CB_CLOSED));
    if (!is_usable)
        PyErr_Format(cb_exception("ClosedError"), "%R is closed", object);
    return is_usable;
}

static bool reclaim_abandoned(cb_resource *context) {
    cb_lock_registry();
    bool is_taken = context->abandoned == 1;
    context->abandoned -= is_taken;
    context->references -= is_taken;
    cb_unlock_registry();
    return is_taken;
}

static PyObject *adopt(cb_resource *resource) {
    PyObject *owner = cb_new_owner(resource->kind->type, resource->value, resource, false);
    if (owner)
        cb_measure((cb_owner *)owner);
    return owner;
}

/* own(handle) */
PyObject *cb_own(PyObject *Py_UNUSED(self), PyObject *handle) {
    const cb_owner_type *kind = owner_type_of(handle);
    if (!kind || !is_usable(handle))
        return NULL;
    if (!kind->destroyer)
        return PyErr_Format(PyExc_TypeError, "nothing destroys a %s; borrow() it",
                            kind->type->name);
    uint64_t value = cb_handle_value((cb_handle *)handle);
    cb_resource *resource = cb_retain_by_value(kind->type, value);
    if (resource && !cb_as_owner(handle) && reclaim_abandoned(resource))
        return adopt(resource);
    cb_release(resource, CB_WARN);
    if (resource || !value || cb_as_owner(handle))
        return PyErr_Format(PyExc_ValueError, "%R is null, or has an owner already", handle);
    if (!cb_resolve(kind->destroyer->function) || !(resource = cb_new_resource(kind, value)))
        return NULL;
    resource->destroyer = kind->destroyer;
    resource->arguments[0] = value;
    if (!cb_set_up_resource(resource, NULL)) {
        resource->destroyer = NULL; /* it stays the caller's */
        cb_release(resource, CB_WARN);
        return NULL;
    }
    cb_register(resource, value);
    return adopt(resource);
}

static PyObject *new_borrower(const cb_owner_type *kind, uint64_t value, cb_resource *itself,
                              cb_resource *kept, PyObject *keep) {
    /* A borrowed context needs a resource for the registry to find, and a holder needs one for
     * its uses. */
    bool needs_resource = !itself && (kind->holds || (kept && kind->is_explicit));
    if (!keep && !needs_resource && (!itself || !kept || kept == itself))
        return cb_new_owner(kind->type, value, cb_retain(itself ? itself : kept), true);
    cb_owner *borrower = (cb_owner *)cb_new_borrower(kind, value, cb_retain(itself), keep);
    if (borrower)
        cb_add_parent(borrower->resource, cb_retain(kept)); /* cannot fail for a second parent */
    return (PyObject *)borrower;
}

/* borrow(handle, owner) */
PyObject *cb_borrow(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *handle, *keep;
    const cb_owner_type *kind;
    if (!PyArg_ParseTuple(args, "OO", &handle, &keep) || !(kind = owner_type_of(handle)))
        return NULL;
    /* Retain both before checking them, since another thread may close them. */
    cb_resource *itself = cb_retain_argument(handle);
    cb_resource *kept = cb_as_owner(keep) && keep != handle ? cb_retain_argument(keep) : NULL;
    uint64_t value = cb_handle_value((cb_handle *)handle);
    PyObject *borrower = NULL;
    if (is_usable(handle) && (!cb_as_owner(keep) || is_usable(keep)))
        borrower = new_borrower(kind, value, itself, kept,
                                keep == Py_None || cb_as_owner(keep) ? NULL : keep);
    if (borrower && cb_as_owner(handle)) {
        ((cb_owner *)borrower)->size = ((cb_owner *)handle)->size;
        ((cb_owner *)borrower)->is_read_only = ((cb_owner *)handle)->is_read_only;
        const struct cb_array *array = ((cb_owner *)handle)->array;
        if (array && !cb_describe_owner((cb_owner *)borrower, array))
            Py_CLEAR(borrower);
    }
    cb_release(itself, CB_WARN);
    cb_release(kept, CB_WARN);
    return borrower;
}
