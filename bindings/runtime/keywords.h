#pragma once

#include "runtime/call.h"

/* Puts one borrowed object per parameter in `bound`, or raises TypeError. */
bool cb_match_arguments(const cb_function *function, PyObject *const *args, Py_ssize_t nargs,
                        PyObject *keywords, PyObject **bound);
