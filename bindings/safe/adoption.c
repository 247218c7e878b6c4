/* Owners for handles that were made elsewhere. */
#include "runtime/errors.h"
#include "safe/owners.h"

static const cb_owner_type *owner_type_of(PyObject *object) {
    const cb_handle *handle = cb_as_handle(object);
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

/* own(handle) */
PyObject *cb_own(PyObject *Py_UNUSED(self), PyObject *handle) {
    const cb_owner_type *kind = owner_type_of(handle);
    if (!kind || !is_usable(handle))
        return NULL;
    if (!kind->destroyer)
        return PyErr_Format(PyExc_TypeError, "nothing destroys a %s; borrow() it",
                            kind->type->name);
    uint64_t value = cb_handle_value((cb_handle *)handle);
    cb_resource *resource = cb_use_by_value(kind->type, value);
    cb_release_resource(resource, CB_WARN);
    if (resource || !value || cb_as_owner(handle))
        return PyErr_Format(PyExc_ValueError, "%R is null, or has an owner already", handle);
    if (!cb_resolve(kind->destroyer->function))
        return NULL;
    if (!(resource = cb_new_resource(kind, value)))
        return PyErr_NoMemory();
    resource->destroyer = kind->destroyer;
    resource->arguments[0] = value;
    cb_record_surroundings(resource); /* cannot fail for a first parent */
    if (cb_is_pool(resource))
        cb_find_home_devices(resource, NULL);
    cb_register(resource, value);
    return cb_new_owner(kind->type, value, resource, false);
}

/* borrow(handle, owner) */
PyObject *cb_borrow(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *handle, *keep;
    const cb_owner_type *kind;
    if (!PyArg_ParseTuple(args, "OO", &handle, &keep) || !(kind = owner_type_of(handle)) ||
        !is_usable(handle) || (cb_as_owner(keep) && !is_usable(keep)))
        return NULL;
    uint64_t value = cb_handle_value((cb_handle *)handle);
    if (keep == Py_None || cb_as_owner(keep))
        return cb_new_owner(kind->type, value, cb_use_argument(keep == Py_None ? handle : keep),
                            true);
    cb_resource *resource = cb_new_resource(kind, value);
    if (!resource)
        return PyErr_NoMemory();
    resource->keep = Py_NewRef(keep);
    cb_add_parent(resource, cb_use_argument(handle));
    /* What is created in a context finds it by its value. */
    if (kind->is_explicit)
        cb_register(resource, value);
    return cb_new_owner(kind->type, value, resource, true);
}

/* notes(handle) -> dict | None: it lives as long as the resource that this handle is. */
PyObject *cb_notes(PyObject *Py_UNUSED(self), PyObject *object) {
    cb_handle *handle = cb_as_handle(object);
    cb_resource *resource = handle ? cb_use_by_value(handle->type, cb_handle_value(handle)) : NULL;
    if (!resource)
        return Py_NewRef(Py_None);
    PyObject *notes = CB_READ(resource->notes);
    if (!notes)
        notes =
            cb_publish(&resource->notes, Py_BuildValue("{sK}", "home_devices",
                                                       (unsigned long long)resource->home_devices));
    Py_XINCREF(notes);
    cb_release_resource(resource, CB_WARN);
    return notes;
}
