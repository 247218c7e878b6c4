/* Calls the wrapper for a function whose signature in cubind.safe differs from the status
 * module's.
 *
 * Most such functions only add defaults, or take one size from a buffer or from lists. That case is
 * inline, so that the compiler folds the function's table into a few moves. reshape.c has the
 * rest. */
#pragma once

#include "core/calls/keywords.h"
#include "safe/tables.h"

#define CB_UNROLLED _Pragma("GCC unroll 64")

PyObject *cb_reshape_any(const cb_safe_function *function, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *keywords);

/* The size of what was given for the status function's argument `index`, as a new int. */
PyObject *cb_size_of_buffer(const cb_safe_function *function, int index, PyObject *buffer);

/* The same for a list, as a number. -1 with an exception. */
Py_ssize_t cb_length_of_list(const cb_safe_function *function, int index, PyObject *list);

bool cb_check_length(const cb_safe_function *function, int index, PyObject *list,
                     Py_ssize_t wanted);

/* The length of all lists whose count is the status function's argument `index`, as a new int. */
__attribute__((always_inline)) static inline PyObject *
cb_common_length(const cb_safe_function *function, int index, PyObject *const *args) {
    int first = (unsigned char)function->arguments[index].other;
    Py_ssize_t length = cb_length_of_list(function, first, args[first]);
    if (length < 0)
        return NULL;
    CB_UNROLLED
    for (int i = 0; i < function->argument_count; i++)
        if (i != first && function->arguments[i].count == index &&
            !cb_check_length(function, i, args[i], length))
            return NULL;
    return PyLong_FromSsize_t(length);
}

/* closing.c. Does what a destroy function does in cubind.safe: closes the owner of the argument, or
 * calls the library if there is no owner. */
bool cb_close_through(const cb_destroyer *destroyer, PyObject *const *args);

/* `args` are those of the status function. */
static inline PyObject *cb_call_reshaped(const cb_safe_function *function, PyObject *const *args) {
    if (!function->destroyer)
        return function->function->wrapper(CB_SAFE_CALL, args, function->argument_count, NULL);
    return cb_close_through(function->destroyer, args) ? Py_NewRef(Py_None) : NULL;
}

__attribute__((always_inline)) static inline bool
cb_only_reorders(const cb_safe_function *function) {
    int sizes = 0, others = 0;
    CB_UNROLLED
    for (int i = 0; i < function->argument_count; i++) {
        cb_source source = function->arguments[i].source;
        sizes += source == CB_FROM_SIZE || source == CB_FROM_LENGTH;
        others += source != CB_FROM_CALLER;
    }
    return others == sizes && sizes <= 1 && !function->trims_result;
}

__attribute__((always_inline)) static inline PyObject *cb_reshape(const cb_safe_function *function,
                                                                  PyObject *const *args,
                                                                  Py_ssize_t nargs,
                                                                  PyObject *keywords) {
    if (!cb_only_reorders(function) || nargs > function->positional)
        return cb_reshape_any(function, args, nargs, keywords);
    const cb_parameter_list *signature = &function->signature;
    PyObject *bound[CB_MOST_PARAMETERS], *reordered[CB_MOST_PARAMETERS], *size = NULL;
    if (keywords && nargs + Py_SIZE(keywords) >= signature->required &&
        cb_keywords_are_in_order(signature, nargs, keywords)) {
        nargs += Py_SIZE(keywords);
    } else if (keywords || nargs < signature->required) {
        if (!cb_match_arguments(signature, args, nargs, keywords, Py_None, bound))
            return NULL;
        args = bound;
        nargs = signature->parameter_count;
    }
    CB_UNROLLED
    for (int i = 0; i < function->argument_count; i++) {
        const cb_safe_argument *argument = &function->arguments[i];
        int given = argument->source == CB_FROM_CALLER ? argument->other : argument->keyword;
        reordered[i] = given != CB_NONE && (given < signature->required || given < nargs)
                           ? args[given]
                           : Py_None;
    }
    CB_UNROLLED
    for (int i = 0; i < function->argument_count; i++) {
        const cb_safe_argument *argument = &function->arguments[i];
        if (argument->source == CB_FROM_SIZE && reordered[i] == Py_None &&
            !(reordered[i] = size =
                  cb_size_of_buffer(function, argument->other, reordered[argument->other])))
            return NULL;
        if (argument->source == CB_FROM_LENGTH &&
            !(reordered[i] = size = cb_common_length(function, i, reordered)))
            return NULL;
    }
    PyObject *result = cb_call_reshaped(function, reordered);
    Py_XDECREF(size);
    return result;
}
