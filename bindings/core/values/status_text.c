/* The __doc__ of a status: the library's own text for it, which is asked for when it is read. */
#include "core/support/python.h"
#include "core/values/values.h"

typedef struct {
    PyObject ob_base;
    const cb_function *ask;
    PyObject *class_doc;
} descriptor;

static PyObject *get_text(PyObject *object, PyObject *status, PyObject *Py_UNUSED(class)) {
    const descriptor *self = (descriptor *)object;
    /* Do not ask about a value that an enum lacks: the library would only report an error. */
    PyObject *name = status && status != Py_None ? PyObject_GetAttrString(status, "name") : NULL;
    bool has_text = name && (name != Py_None || self->ask->library->has_text_for_any_status);
    PyObject *answer = has_text ? cb_invoke(self->ask, &status, 1) : NULL;
    Py_XDECREF(name);
    if (answer && PyBytes_Check(answer)) {
        PyObject *bytes = answer;
        answer = PyUnicode_FromEncodedObject(bytes, "utf-8", "replace");
        Py_DECREF(bytes);
    }
    if (answer || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)))
        return answer;
    PyErr_Clear(); /* the library may be missing, or older than its header */
    return Py_NewRef(self->class_doc);
}

bool cb_add_status_text(const cb_library *library) {
    static PyTypeObject *class;
    PyType_Slot slots[] = {{Py_tp_descr_get, get_text}, {0}};
    PyType_Spec spec = {CB_PACKAGE "._native.StatusText", sizeof(descriptor), 0,
                        Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!class && !(class = (PyTypeObject *)PyType_FromSpec(&spec)))
        return false;
    PyObject *status = (PyObject *)library->status->python;
    descriptor *self = (descriptor *)PyType_GenericAlloc(class, 0);
    PyObject *name = self ? PyUnicode_InternFromString("__doc__") : NULL;
    /* The metaclass of enums refuses assignments, so use the setattr of `type` itself. */
    setattrofunc set = (setattrofunc)PyType_GetSlot(&PyType_Type, Py_tp_setattro);
    bool added = name && (self->ask = library->status_text) &&
                 (self->class_doc = PyObject_GetAttr(status, name)) &&
                 set(status, name, (PyObject *)self) == 0;
    Py_XDECREF(name);
    Py_XDECREF((PyObject *)self);
    return added;
}
