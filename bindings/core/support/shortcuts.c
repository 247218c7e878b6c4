#include "core/support/shortcuts.h"

#include "core/support/system.h"

#include <string.h>

struct cb_shortcuts cb_shortcuts;

static void find_small_ints(void) {
    /* The references are kept, so no other object can come to have one of these addresses. */
    uintptr_t zero = (uintptr_t)PyLong_FromLong(0), count = 1;
    while (count <= 256 && (uintptr_t)PyLong_FromSize_t(count) == zero + count * CB_SMALL_INT_STEP)
        count++;
    cb_shortcuts.zero = zero;
    cb_shortcuts.small_int_span = count * CB_SMALL_INT_STEP;
}

static size_t size_of_tuples(const char *attribute) {
    PyObject *number = PyObject_GetAttrString((PyObject *)&PyTuple_Type, attribute);
    size_t size = number ? PyLong_AsSize_t(number) : 0;
    Py_XDECREF(number);
    return size;
}

static void find_tuple_items(void) {
    PyObject *const items[] = {Py_None, Py_True, Py_False};
    size_t offset = size_of_tuples("__basicsize__");
    if (PyErr_Occurred() || size_of_tuples("__itemsize__") != sizeof(PyObject *))
        return;
    PyObject *sample = PyTuple_Pack(3, items[0], items[1], items[2]);
    if (sample && !memcmp((char *)sample + offset, (const void *)items, sizeof items))
        cb_shortcuts.tuple_items = offset;
    Py_XDECREF(sample);
}

bool cb_find_shortcuts(void) {
    if (cb_environment("CUBIND_NO_SHORTCUTS"))
        return true;
    find_small_ints();
    find_tuple_items();
    return !PyErr_Occurred();
}
