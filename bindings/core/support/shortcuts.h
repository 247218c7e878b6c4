/* In the stable ABI, reading an int or a tuple's item costs a function call. These shortcuts
 * read memory directly instead, but only if cb_find_shortcuts has checked the running
 * interpreter's layout. */
#pragma once

#include "core/support/threads.h"

/* Set once, at import. */
extern struct cb_shortcuts {
    uintptr_t zero, small_int_span; /* the interpreter's cached ints 0, 1, ... lie in one array */
    size_t tuple_items;             /* the offset of a tuple's items, or 0 if unknown */
} cb_shortcuts;

enum {
    CB_SMALL_INT_STEP = sizeof(PyObject) + 16
};

bool cb_find_shortcuts(void);

static inline bool cb_is_small_int(const PyObject *object, uint64_t *value) {
    uintptr_t offset = (uintptr_t)object - cb_shortcuts.zero;
    *value = offset / CB_SMALL_INT_STEP;
    return offset < cb_shortcuts.small_int_span; /* no other object fits between two of them */
}

/* A borrowed item of an exact tuple. `index` must be in range. */
static inline PyObject *cb_tuple_item(PyObject *tuple, Py_ssize_t index) {
    if (!CB_LIKELY(cb_shortcuts.tuple_items))
        return PyTuple_GetItem(tuple, index);
    return ((PyObject **)((char *)tuple + cb_shortcuts.tuple_items))[index];
}

/* Steals `item`. The tuple must be new, and the place still empty. */
static inline void cb_fill_tuple(PyObject *tuple, Py_ssize_t index, PyObject *item) {
    if (CB_LIKELY(cb_shortcuts.tuple_items))
        ((PyObject **)((char *)tuple + cb_shortcuts.tuple_items))[index] = item;
    else
        PyTuple_SetItem(tuple, index, item);
}
