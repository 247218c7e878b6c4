/* The log behind a compiler's or linker's handle, for exceptions. */
#include "core/handles/handles.h"

static PyObject *read_message(const cb_type *type, PyObject *handle) {
    PyObject *message = cb_invoke(type->log, &handle, 1);
    if (message && PyBytes_Check(message)) {
        PyObject *bytes = message;
        message = PyUnicode_FromEncodedObject(bytes, "utf-8", "replace");
        Py_DECREF(bytes);
    }
    PyErr_Clear();
    return message ? message : Py_NewRef(Py_None);
}

PyObject *cb_read_log(const cb_type *type, PyObject *handle) {
    if (type->log && !type->log_size)
        return read_message(type, handle);
    PyObject *size = type->log ? cb_invoke(type->log_size, &handle, 1) : NULL;
    PyObject *buffer =
        size ? PyObject_CallFunction((PyObject *)&PyByteArray_Type, "n", PyLong_AsSsize_t(size) + 1)
             : NULL;
    PyObject *done = buffer ? cb_invoke(type->log, (PyObject *[]){handle, buffer}, 2) : NULL;
    const char *text = done ? PyByteArray_AsString(buffer) : NULL;
    PyObject *log = text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : NULL;
    Py_XDECREF(size);
    Py_XDECREF(buffer);
    Py_XDECREF(done);
    PyErr_Clear();
    return log ? log : Py_NewRef(Py_None);
}

void cb_return_log_and_destroy(cb_call *call, int position, const cb_type *type, uint64_t value,
                               const cb_function *destroy) {
    PyObject *handle = value && !call->stopped ? PyLong_FromUnsignedLongLong(value) : NULL;
    if (!handle)
        return;
    cb_set_output(call, position, cb_read_log(type, handle));
    Py_XDECREF(cb_invoke(destroy, &handle, 1));
    Py_DECREF(handle);
    PyErr_Clear(); /* the first failure is the one to report */
}
