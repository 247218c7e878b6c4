#include "core/calls/errors.h"

#include "core/support/python.h"

#include <stdarg.h>

static PyObject *describe(const cb_site *site) {
    if (!site->call) {
        if (site->member)
            return PyUnicode_FromFormat("%s.%s", site->container->name, site->member->name);
        return PyUnicode_FromFormat("%s()", site->container->name);
    }
    const char *function = cb_called_name(site->call);
    PyObject *name = cb_parameter_name(site->call->function, site->index), *text = NULL;
    if (name && site->member)
        text = PyUnicode_FromFormat("%s() argument %R, %s.%s", function, name,
                                    site->container->name, site->member->name);
    else if (name)
        text = PyUnicode_FromFormat("%s() argument %R", function, name);
    Py_XDECREF(name);
    return text;
}

bool cb_raise(const cb_site *site, PyObject *exception, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    PyObject *problem = PyUnicode_FromFormatV(pattern, arguments);
    va_end(arguments);
    PyObject *place = problem ? describe(site) : NULL;
    if (place && site->item) {
        PyObject *whole = place;
        place = PyUnicode_FromFormat("%U, item %zu", whole, (size_t)site->item - 1);
        Py_DECREF(whole);
    }
    if (place && exception == PyExc_DeprecationWarning)
        PyErr_WarnFormat(exception, 1, "%U: %U", place, problem);
    else if (place)
        PyErr_Format(exception, "%U: %U", place, problem);
    Py_XDECREF(place);
    Py_XDECREF(problem);
    return false;
}

bool cb_raise_type(const cb_site *site, const char *expected, PyObject *given) {
    PyObject *name = PyType_GetName(Py_TYPE(given));
    if (name)
        cb_raise(site, PyExc_TypeError, "expected %s, not %U", expected, name);
    Py_XDECREF(name);
    return false;
}

bool cb_raise_short(const cb_site *site, const char *unit, size_t has, size_t needed) {
    return cb_raise(site, cb_exception("LengthError"), "has %zu %s%s, but the call needs %zu", has,
                    unit, has == 1 ? "" : "s", needed);
}

bool cb_reraise(const cb_site *site) {
    PyObject *type = PyErr_Occurred(), *error, *traceback;
    if (type == PyExc_UnicodeEncodeError)
        type = PyExc_ValueError;
    if (type != PyExc_TypeError && type != PyExc_ValueError && type != PyExc_OverflowError &&
        type != PyExc_BufferError)
        return false;
    PyObject *original;
    PyErr_Fetch(&original, &error, &traceback);
    PyErr_NormalizeException(&original, &error, &traceback);
    cb_raise(site, type, "%S", error);
    Py_DECREF(original);
    Py_DECREF(error);
    Py_XDECREF(traceback);
    return false;
}

void cb_broken_assumption(cb_call *call, const char *assumption) {
    if (call->stopped)
        return;
    call->stopped = true;
    PyErr_Format(cb_exception("PostCallError"), "%s() succeeded, but broke the assumption that %s",
                 cb_called_name(call), assumption);
}
