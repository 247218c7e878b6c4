/* Keyword and default arguments. Calls that pass everything by position never come here. */
#include "core/calls/keywords.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_parameters(const char *parameters, int count) {
    while (count--)
        parameters = strchr(parameters, ' ') + 1;
    return parameters;
}

PyObject *cb_name_among(const char *parameters, int index) {
    const char *name = skip_parameters(parameters, index);
    return PyUnicode_FromStringAndSize(name, (Py_ssize_t)strcspn(name, " |"));
}

PyObject *cb_parameter_name(const cb_function *function, int index) {
    return cb_name_among(function->parameters, index);
}

typedef struct cb_keyword keyword;

static void free_keywords(keyword *keywords) {
    for (keyword *each = keywords; each->name; each++)
        Py_DECREF(each->name);
    free(keywords);
}

__attribute__((cold, noinline)) static keyword *list_keywords(const cb_parameter_list *function) {
    const char *name = function->parameters;
    keyword *keywords = calloc(strlen(name) / 2 + 2, sizeof *keywords);
    if (!keywords)
        return (keyword *)PyErr_NoMemory();
    keyword *alias = keywords + function->parameter_count;
    for (int position = 0; *name;) {
        size_t length = strcspn(name, " |");
        keyword *entry = keywords[position].name ? alias++ : &keywords[position];
        *entry = (keyword){PyUnicode_FromStringAndSize(name, (Py_ssize_t)length), position};
        if (!entry->name) {
            free_keywords(keywords);
            return NULL;
        }
        PyUnicode_InternInPlace(&entry->name);
        position += name[length] == ' ';
        name += length + (name[length] != 0);
    }
    return keywords;
}

static const keyword *keywords_of(const cb_parameter_list *function) {
    keyword *keywords = CB_READ(function->cache->keywords), *first = NULL;
    if (CB_LIKELY(keywords) || !(keywords = list_keywords(function)) ||
        CB_REPLACE(function->cache->keywords, first, keywords))
        return keywords;
    free_keywords(keywords);
    return CB_READ(function->cache->keywords);
}

static int position_of(const keyword *known, PyObject *name) {
    for (const keyword *each = known; each->name; each++)
        if (each->name == name)
            return each->position;
    for (const keyword *each = known; each->name; each++)
        if (!PyUnicode_Compare(each->name, name))
            return each->position;
    return -1;
}

static bool bind_keywords(const cb_parameter_list *function, PyObject *const *args,
                          Py_ssize_t nargs, PyObject *names, PyObject **bound) {
    const keyword *known = keywords_of(function);
    for (Py_ssize_t i = 0; known && i < Py_SIZE(names); i++) {
        PyObject *name = PyTuple_GetItem(names, i);
        int position = position_of(known, name);
        if (position < 0 || bound[position]) {
            PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", function->name,
                         position < 0 ? "an unexpected keyword" : "multiple values for", name);
            return false;
        }
        bound[position] = args[nargs + i];
    }
    return known;
}

__attribute__((cold)) static bool report_missing(const cb_parameter_list *function, int index) {
    PyObject *name = cb_name_among(function->parameters, index);
    if (name)
        PyErr_Format(PyExc_TypeError, "%s() missing required argument %R (position %d)",
                     function->name, name, index + 1);
    Py_XDECREF(name);
    return false;
}

bool cb_match_arguments(const cb_parameter_list *function, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *keywords, PyObject *absent, PyObject **bound) {
    int count = function->parameter_count;
    if (nargs > count) {
        PyErr_Format(PyExc_TypeError, "%s() takes %s%d argument%s (%zd given)", function->name,
                     function->required < count ? "at most " : "", count, count == 1 ? "" : "s",
                     nargs);
        return false;
    }
    for (int i = 0; i < count; i++)
        bound[i] = i < nargs ? args[i] : NULL;
    if (keywords && !bind_keywords(function, args, nargs, keywords, bound))
        return false;
    for (int i = (int)nargs; i < count; i++) {
        if (!bound[i] && i < function->required)
            return report_missing(function, i);
        if (!bound[i])
            bound[i] = absent;
    }
    return true;
}

bool cb_bind_arguments(cb_call *call, Py_ssize_t nargs, PyObject *keywords) {
    const cb_function *function = call->function;
    const cb_parameter_list list = {function->name, function->parameters, function->cache,
                                    function->parameter_count, function->required};
    if (keywords && nargs + Py_SIZE(keywords) == list.parameter_count &&
        cb_keywords_are_in_order(&list, nargs, keywords))
        return true;
    PyObject *const *args = call->args;
    call->args = call->bound;
    PyObject *zero = Py_False; /* an int that needs no reference */
    return cb_match_arguments(&list, args, nargs, keywords, zero, call->bound);
}
