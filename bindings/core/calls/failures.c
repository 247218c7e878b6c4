#include "core/calls/failures.h"

#include "core/handles/handles.h"
#include "core/support/python.h"

PyObject *cb_excerpt_as_bytes(const cb_log_excerpt *excerpt) {
    return excerpt ? PyBytes_FromStringAndSize(excerpt->bytes, (Py_ssize_t)excerpt->size)
                   : Py_NewRef(Py_None);
}

static PyObject *log_for(const cb_call *call) {
    bool wants_log = call->mode == CB_SAFE_CALL && call->function->parameter_count;
    const cb_handle *first = wants_log ? cb_as_handle(call->args[0]) : NULL;
    return first ? cb_read_log(first->type, call->args[0]) : Py_NewRef(Py_None);
}

/* A dict of the call's arguments, to explain its failure with. None for an internal call. */
static PyObject *arguments_of(const cb_call *call) {
    PyObject *arguments = call->mode == CB_SAFE_CALL ? PyDict_New() : Py_NewRef(Py_None);
    for (int i = 0; arguments && arguments != Py_None && i < call->function->parameter_count; i++) {
        PyObject *name = cb_parameter_name(call->function, i);
        if (!name || PyDict_SetItem(arguments, name, call->args[i]) < 0)
            Py_CLEAR(arguments);
        Py_XDECREF(name);
    }
    return arguments;
}

static PyObject *examined_error(const cb_call *call, PyObject *status, PyObject *outputs) {
    PyObject *make = cb_import("_failures", "cuda_error");
    PyObject *error = make ? PyObject_CallFunction(make, "OsNONON", status, cb_called_name(call),
                                                   log_for(call), outputs, arguments_of(call),
                                                   call->stopped ? Py_False : Py_True,
                                                   cb_excerpt_as_bytes(call->log_excerpt))
                           : NULL;
    Py_XDECREF(make);
    return error;
}

/* Borrowed. The function's name, or None if its failures must be examined at once. */
static PyObject *name_if_plain(const cb_function *function, PyObject *status) {
    PyObject *name = CB_READ(function->cache->name_if_plain);
    if (name)
        return name;
    PyObject *ask = cb_import("_failures", "name_if_plain");
    name = ask ? PyObject_CallFunction(ask, "Os", status, function->c_name) : NULL;
    Py_XDECREF(ask);
    return cb_publish(&function->cache->name_if_plain, name);
}

static bool set_attribute(PyObject *error, PyObject *name, PyObject *value) {
    return name && value && PyObject_SetAttr(error, name, value) == 0;
}

/* Makes the error as its __init__ would, but runs no Python code. */
static PyObject *plain_error(const cb_call *call, PyObject *status, PyObject *name) {
    PyTypeObject *class = (PyTypeObject *)cb_exception("CUDAError");
    PyObject *args = PyTuple_Pack(2, status, name);
    PyObject *error = args ? ((newfunc)PyType_GetSlot(class, Py_tp_new))(class, args, NULL) : NULL;
    PyObject *excerpt = error ? cb_excerpt_as_bytes(call->log_excerpt) : NULL;
    if (!excerpt || !set_attribute(error, CB_NAME("status"), status) ||
        !set_attribute(error, CB_NAME("function"), name) ||
        !set_attribute(error, CB_NAME("_log_excerpt"), excerpt))
        Py_CLEAR(error);
    Py_XDECREF(excerpt);
    Py_XDECREF(args);
    return error;
}

static PyObject *safe_error(const cb_call *call, PyObject *status, PyObject *outputs) {
    PyObject *name = name_if_plain(call->function, status);
    bool is_plain = name != Py_None;
    for (Py_ssize_t i = 0; i < Py_SIZE(outputs); i++)
        is_plain &= cb_tuple_item(outputs, i) == Py_None;
    return !name      ? NULL
           : is_plain ? plain_error(call, status, name)
                      : examined_error(call, status, outputs);
}

static PyObject *library_error(const cb_library *library, PyObject *status, PyObject *outputs) {
    PyObject *make = cb_import("_failures", "library_error");
    PyObject *error = make ? PyObject_CallFunctionObjArgs(make, CB_READ_SHARED(library->error),
                                                          status, outputs, NULL)
                           : NULL;
    Py_XDECREF(make);
    return error;
}

void cb_raise_status(cb_call *call, PyObject *status, PyObject *outputs) {
    PyObject *error = cb_is_safe(call) ? safe_error(call, status, outputs)
                                       : library_error(call->function->library, status, outputs);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}
