/* The native side of _ipc.py. */
#include "cuda/lifetimes.h"

/* notes(handle) -> dict | None: it lives as long as the resource that this handle is. */
static PyObject *notes_of(PyObject *Py_UNUSED(self), PyObject *object) {
    cb_handle *handle = cb_as_handle(object);
    cb_resource *resource =
        handle ? cb_retain_by_value(handle->type, cb_handle_value(handle)) : NULL;
    if (!resource)
        return Py_NewRef(Py_None);
    PyObject *notes = CB_READ(resource->notes);
    if (!notes)
        notes = cb_publish(&resource->notes,
                           Py_BuildValue("{sKsK}", "home_devices",
                                         (unsigned long long)resource->home_devices, "context",
                                         (unsigned long long)resource->context));
    Py_XINCREF(notes);
    cb_release(resource, CB_WARN);
    return notes;
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"notes", notes_of, METH_O, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
