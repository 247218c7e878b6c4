/* Matching keyword and default arguments to a function's parameters. */
#pragma once

#include "core/calls/call.h"
#include "core/support/shortcuts.h"

/* Each function has a list of these: its parameters in order, their aliases, and a null name. */
struct cb_keyword {
    PyObject *name; /* interned, as the keywords of nearly every call are */
    int position;
};

/* The first name of one of `parameters`, as a new str. */
PyObject *cb_name_among(const char *parameters, int index);

/* True if the keywords name the next parameters in turn, so that all can be taken by position. */
static inline bool cb_keywords_are_in_order(const cb_parameter_list *function, Py_ssize_t nargs,
                                            PyObject *names) {
    const struct cb_keyword *known = CB_READ(function->cache->keywords);
    Py_ssize_t count = Py_SIZE(names);
    if (!known || nargs + count > function->parameter_count)
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if (known[nargs + i].name != cb_tuple_item(names, i))
            return false;
    return true;
}

/* Puts one borrowed object per parameter in `bound`, `absent` for a default, or raises TypeError.
 */
bool cb_match_arguments(const cb_parameter_list *function, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *keywords, PyObject *absent, PyObject **bound);
