/* Safe functions whose signature differs from the status function's: this fills in the counts,
 * sizes and buffers, calls the same wrapper, and trims its result. */
#include "safe/reshape.h"
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/values/buffers.h"
#include "safe/owners.h"

enum {
    TEXT_ROOM = 1024
};

typedef struct {
    const cb_safe_function *function;
    PyObject *const *given;
    Py_ssize_t given_count;
    PyObject *args[CB_MOST_PARAMETERS];
    uint64_t made; /* which of `args` are new references */
    PyObject *buffer;
} reshaping;

static PyObject *given(const reshaping *state, int index) {
    return index != CB_NONE && index < state->given_count ? state->given[index] : Py_None;
}

static PyObject *refuse(const cb_safe_function *function, int index, PyObject *exception,
                        const char *problem) {
    PyObject *name =
        cb_name_among(function->signature.parameters, function->arguments[index].other);
    if (name)
        PyErr_Format(exception, "%s() argument %R: %s", function->signature.name, name, problem);
    Py_XDECREF(name);
    return NULL;
}

/* An object that is not a sequence counts as one item. The wrapper refuses it if it needs a
 * list. */
static Py_ssize_t length_of(PyObject *list) {
    if (PyList_CheckExact(list))
        return PyList_Size(list);
    return list == Py_None ? 0 : PySequence_Check(list) ? PySequence_Size(list) : 1;
}

Py_ssize_t cb_length_of_list(const cb_safe_function *function, int index, PyObject *list) {
    if (!PyLong_CheckExact(list))
        return length_of(list);
    refuse(function, index, PyExc_TypeError, "expected a list or a tuple, not int");
    return -1;
}

bool cb_check_length(const cb_safe_function *function, int index, PyObject *list,
                     Py_ssize_t wanted) {
    Py_ssize_t length = length_of(list);
    if (length == wanted || (!length && function->arguments[index].may_be_empty))
        return true;
    if (length >= 0)
        refuse(function, index, cb_exception("LengthError"),
               "must be as long as the lists beside it");
    return false;
}

PyObject *cb_size_of_buffer(const cb_safe_function *function, int index, PyObject *buffer) {
    Py_buffer view;
    bool is_builtin = cb_is_builtin_buffer(buffer);
    if (!is_builtin && PyUnicode_Check(buffer)) {
        Py_ssize_t length;
        return PyUnicode_AsUTF8AndSize(buffer, &length) ? PyLong_FromSsize_t(length + 1) : NULL;
    }
    if (!is_builtin && (!PyObject_CheckBuffer(buffer) || cb_is_address(buffer))) {
        const cb_owner *owner = cb_as_owner(buffer);
        if (owner && !owner->handle.value)
            return PyLong_FromLong(0);
        if (owner && owner->handle.type->traits & CB_ARRAY_PROTOCOL)
            return refuse(function, index, PyExc_TypeError,
                          "is device memory, not a host buffer; if the host can reach it, give "
                          "its size by keyword");
        cb_array array = {0};
        int found = cb_is_address(buffer)
                        ? 0
                        : cb_read_array(buffer, &(cb_array_request){.needs_facts = true}, &array);
        Py_XDECREF(array.capsule);
        if (found) /* the wrapper refuses one with gaps, or on a GPU */
            return found < 0 ? NULL : PyLong_FromSize_t(array.layout.size);
        return refuse(function, index, PyExc_TypeError,
                      "is no buffer, so its size must be given by keyword");
    }
    if (PyObject_GetBuffer(buffer, &view, PyBUF_INDIRECT) < 0)
        return NULL;
    PyBuffer_Release(&view);
    return PyLong_FromSsize_t(view.len);
}

static PyObject *total_of(reshaping *state, int index) {
    const cb_safe_argument *argument = &state->function->arguments[index];
    PyObject *stated = given(state, argument->keyword);
    if (stated != Py_None && (!PyLong_Check(stated) || PyObject_IsTrue(stated)))
        return Py_NewRef(stated);
    state->args[index] = Py_False;
    PyObject *outputs = cb_call_reshaped(state->function, state->args);
    PyObject *total = outputs ? PySequence_GetItem(outputs, argument->other) : NULL;
    Py_XDECREF(outputs);
    return total;
}

static PyObject *ask_sizer(const reshaping *state, const cb_safe_argument *argument) {
    return argument->sizer->wrapper(CB_SAFE_CALL, &state->args[argument->other], 1, NULL);
}

/* A writable view of the bytes object that will be the result, so that an image is not copied. */
static PyObject *new_buffer(reshaping *state, const cb_safe_argument *argument) {
    PyObject *size = ask_sizer(state, argument);
    Py_ssize_t length = size ? PyNumber_AsSsize_t(size, PyExc_OverflowError) : -1;
    Py_XDECREF(size);
    if (PyErr_Occurred() || !(state->buffer = PyBytes_FromStringAndSize(NULL, length)))
        return NULL;
    char *bytes = memset(PyBytes_AsString(state->buffer), 0, (size_t)length);
    return PyMemoryView_FromMemory(bytes, length, PyBUF_WRITE);
}

static PyObject *derive(reshaping *state, int index) {
    const cb_safe_argument *argument = &state->function->arguments[index];
    switch (argument->source) {
    case CB_FROM_LENGTH:
        return cb_common_length(state->function, index, state->args);
    case CB_FROM_SIZE:
        if (given(state, argument->keyword) != Py_None)
            return Py_NewRef(given(state, argument->keyword));
        return cb_size_of_buffer(state->function, argument->other, state->args[argument->other]);
    case CB_FROM_TEXT_ROOM:
        return PyLong_FromLong(TEXT_ROOM);
    case CB_FROM_TOTAL:
        return total_of(state, index);
    case CB_FROM_COUNTER:
        return ask_sizer(state, argument);
    default:
        return new_buffer(state, argument);
    }
}

/* Converts integer-like arguments once, before two calls use them, since an object may give
 * another number each time. */
static bool convert_numbers_once(reshaping *state) {
    for (int i = 0; i < state->function->argument_count; i++) {
        PyObject *object = state->args[i];
        if (PyLong_Check(object) || !PyIndex_Check(object) || cb_as_handle(object) ||
            (PySequence_Check(object) && PyObject_Length(object) >= 0))
            continue;
        PyErr_Clear(); /* an array of no dimensions has no length */
        if (!(state->args[i] = PyNumber_Index(object)))
            return false;
        state->made |= 1ULL << i;
    }
    return true;
}

static bool fill_arguments(reshaping *state) {
    const cb_safe_argument *arguments = state->function->arguments;
    uint64_t derived = 0;
    bool calls_twice = false;
    for (int i = 0; i < state->function->argument_count; i++) {
        bool is_given = arguments[i].source == CB_FROM_CALLER;
        state->args[i] = is_given ? given(state, arguments[i].other) : Py_None;
        derived |= (uint64_t)!is_given << i;
        calls_twice |= arguments[i].source >= CB_FROM_TOTAL;
    }
    if (calls_twice && !convert_numbers_once(state))
        return false;
    for (; derived; derived &= derived - 1) {
        int i = __builtin_ctzll(derived);
        if (!(state->args[i] = derive(state, i)))
            return false;
        state->made |= 1ULL << i;
    }
    return true;
}

static PyObject *as_text(PyObject *bytes) {
    if (!PyBytes_Check(bytes))
        return Py_NewRef(bytes);
    const char *text = PyBytes_AsString(bytes); /* it ends in a NUL */
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject *trim(const reshaping *state, const cb_safe_result *result, PyObject *outputs) {
    bool is_tuple = state->function->function->output_count > 1;
    PyObject *value = result->position == CB_NONE ? state->buffer
                      : is_tuple                  ? PyTuple_GetItem(outputs, result->position)
                                                  : outputs;
    if (result->is_text)
        return as_text(value);
    if (result->position == CB_NONE || result->count == CB_NONE)
        return Py_NewRef(value);
    Py_ssize_t filled = PyNumber_AsSsize_t(PyTuple_GetItem(outputs, result->count), NULL);
    return PyList_GetSlice(value, 0, filled);
}

/* Steals `outputs`. */
static PyObject *shape_result(const reshaping *state, PyObject *outputs) {
    const cb_safe_function *function = state->function;
    if (!outputs || !function->trims_result)
        return outputs;
    PyObject *result = !function->result_count       ? Py_NewRef(Py_None)
                       : function->result_count == 1 ? trim(state, function->results, outputs)
                                                     : PyTuple_New(function->result_count);
    for (int i = 0; result && function->result_count > 1 && i < function->result_count; i++) {
        PyObject *item = trim(state, &function->results[i], outputs);
        if (!item || PyTuple_SetItem(result, i, item) < 0)
            Py_CLEAR(result);
    }
    Py_DECREF(outputs);
    return result;
}

PyObject *cb_reshape_any(const cb_safe_function *function, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *keywords) {
    if (nargs > function->positional)
        return PyErr_Format(PyExc_TypeError,
                            "%s() takes at most %d positional argument%s (%zd given)%s",
                            function->signature.name, function->positional,
                            function->positional == 1 ? "" : "s", nargs,
                            function->positional < function->function->parameter_count
                                ? "; counts and sizes follow from the others"
                                : "");
    reshaping state;
    state.function = function;
    state.made = 0;
    state.buffer = NULL;
    state.given = args;
    state.given_count = nargs;
    PyObject *bound[CB_MOST_PARAMETERS];
    if (keywords || nargs < function->signature.required) {
        if (!cb_match_arguments(&function->signature, args, nargs, keywords, Py_None, bound))
            return NULL;
        state.given = bound;
        state.given_count = function->signature.parameter_count;
    }
    PyObject *result = fill_arguments(&state)
                           ? shape_result(&state, cb_call_reshaped(function, state.args))
                           : NULL;
    for (; state.made; state.made &= state.made - 1)
        Py_DECREF(state.args[__builtin_ctzll(state.made)]);
    Py_XDECREF(state.buffer);
    return result;
}
