/* Keyword and default arguments. Calls that pass everything by position never come here. */
#include "runtime/keywords.h"

#include <string.h>

static const char *skip_parameters(const char *parameters, int count) {
    while (count--)
        parameters = strchr(parameters, ' ') + 1;
    return parameters;
}

PyObject *cb_parameter_name(const cb_function *function, int index) {
    const char *name = skip_parameters(function->parameters, index);
    return PyUnicode_FromStringAndSize(name, (Py_ssize_t)strcspn(name, " |"));
}

/* Each name and alias, interned, with its position. */
static PyObject *index_keywords(const cb_function *function) {
    PyObject *positions = PyDict_New();
    long position = 0;
    for (const char *name = function->parameters; positions && *name;) {
        size_t length = strcspn(name, " |");
        PyObject *key = PyUnicode_FromStringAndSize(name, (Py_ssize_t)length);
        PyObject *value = key ? PyLong_FromLong(position) : NULL;
        if (key)
            PyUnicode_InternInPlace(&key);
        if (!value || PyDict_SetItem(positions, key, value) < 0)
            Py_CLEAR(positions);
        Py_XDECREF(key);
        Py_XDECREF(value);
        position += name[length] == ' ';
        name += length + (name[length] != 0);
    }
    return positions;
}

static bool bind_keywords(const cb_function *function, PyObject *const *values, PyObject *keywords,
                          PyObject **bound) {
    PyObject *positions = CB_READ_SHARED(function->cache->keywords);
    if (!positions)
        positions = cb_publish(&function->cache->keywords, index_keywords(function));
    if (!positions)
        return false;
    for (Py_ssize_t i = 0, count = PyTuple_Size(keywords); i < count; i++) {
        PyObject *keyword = PyTuple_GetItem(keywords, i);
        PyObject *position = PyDict_GetItemWithError(positions, keyword);
        PyObject **slot = position ? &bound[PyLong_AsLong(position)] : NULL;
        if (!slot || *slot) {
            if (!PyErr_Occurred())
                PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", function->name,
                             slot ? "multiple values for" : "an unexpected keyword", keyword);
            return false;
        }
        *slot = values[i];
    }
    return true;
}

static bool report_missing(const cb_function *function, int index) {
    PyObject *name = cb_parameter_name(function, index);
    if (name)
        PyErr_Format(PyExc_TypeError, "%s() missing required argument %R (position %d)",
                     function->name, name, index + 1);
    Py_XDECREF(name);
    return false;
}

bool cb_match_arguments(const cb_function *function, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *keywords, PyObject **bound) {
    int count = function->parameter_count;
    if (nargs > count) {
        PyErr_Format(PyExc_TypeError, "%s() takes %s%d argument%s (%zd given)", function->name,
                     function->required < count ? "at most " : "", count, count == 1 ? "" : "s",
                     nargs);
        return false;
    }
    for (int i = 0; i < count; i++)
        bound[i] = i < nargs ? args[i] : NULL;
    if (keywords && !bind_keywords(function, args + nargs, keywords, bound))
        return false;
    for (int i = (int)nargs; i < count; i++) {
        if (!bound[i] && i < function->required)
            return report_missing(function, i);
        if (!bound[i])
            bound[i] = Py_False; /* an int, 0, that needs no reference */
    }
    return true;
}

bool cb_bind_arguments(cb_call *call, Py_ssize_t nargs, PyObject *keywords) {
    PyObject *const *args = call->args;
    call->args = call->bound;
    return cb_match_arguments(call->function, args, nargs, keywords, call->bound);
}
