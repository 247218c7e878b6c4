/* Other libraries' events. No protocol covers them, so they are known by their class's name, Event,
 * and by the attribute that has their handle. */
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/handles/handles.h"
#include "core/support/python.h"
#include "core/values/values.h"

static bool is_event(PyObject *object) {
    bool found = false;
    for (PyTypeObject *class = Py_TYPE(object); class && !found;
         class = PyType_GetSlot(class, Py_tp_base)) {
        PyObject *name = PyType_GetName(class);
        found = name && !PyUnicode_CompareWithASCIIString(name, "Event");
        Py_XDECREF(name);
        cb_dismiss_error();
    }
    return found;
}

/* PyTorch creates the CUDA event when it is first recorded. */
static PyObject *handle_of_torch(PyObject *event) {
    PyObject *handle = cb_optional_attribute(event, "cuda_event");
    if (!handle || !CB_IS_CUBIND || PyObject_IsTrue(handle))
        return handle;
    Py_DECREF(handle);
    PyObject *create = cb_import("_frameworks", "create_torch_event");
    handle = create ? PyObject_CallFunctionObjArgs(create, event, NULL) : NULL;
    Py_XDECREF(create);
    return handle;
}

bool cb_note_event(const cb_site *site, PyObject *event) {
    return site->keeps || !site->call || !(site->call->function->traits & CB_DESCRIBES) ||
           cb_note_memory(site->call, event);
}

int cb_store_event(const cb_site *site, PyObject *object, void *to) {
    if (!is_event(object))
        return 0;
    if (site->call && site->call->function->traits & CB_FREES)
        return cb_raise(site, PyExc_TypeError,
                        "the event belongs to another library, which destroys it") -
               1;
    static const char *const names[] = {"ptr" /* CuPy */, "handle" /* cuda.core */};
    PyObject *handle = handle_of_torch(object);
    for (size_t i = 0; !handle && !PyErr_Occurred() && i < CB_COUNT(names); i++)
        handle = cb_optional_attribute(object, names[i]);
    if (!handle)
        return PyErr_Occurred() ? cb_reraise(site) - 1 : 0;
    bool stored = cb_store_integer(site, &cb_address, handle, to) &&
                  cb_site_keep(site, to, object) && cb_note_event(site, object);
    Py_DECREF(handle);
    return stored ? 1 : -1;
}
