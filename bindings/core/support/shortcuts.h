/* The stable ABI makes a call of every access. These save the commonest, but only where
 * cb_find_shortcuts has seen, in the running interpreter, that they give the same answers. */
#pragma once

#include "core/support/threads.h"

/* Set once, at import. */
extern struct cb_shortcuts {
    uintptr_t zero, small_int_span; /* the shared ints from 0 up lie at equal steps */
    size_t tuple_items;             /* their offset in a tuple, or 0 */
} cb_shortcuts;

enum {
    CB_SMALL_INT_STEP = sizeof(PyObject) + 16
};

bool cb_find_shortcuts(void);

static inline bool cb_is_small_int(const PyObject *object, uint64_t *value) {
    uintptr_t offset = (uintptr_t)object - cb_shortcuts.zero;
    *value = offset / CB_SMALL_INT_STEP;
    return offset < cb_shortcuts.small_int_span && offset % CB_SMALL_INT_STEP == 0;
}

/* A borrowed item of an exact tuple. `index` must be in range. */
static inline PyObject *cb_tuple_item(PyObject *tuple, Py_ssize_t index) {
    if (!CB_LIKELY(cb_shortcuts.tuple_items))
        return PyTuple_GetItem(tuple, index);
    return ((PyObject **)((char *)tuple + cb_shortcuts.tuple_items))[index];
}

/* Takes the reference, for an empty place of a tuple that no one else has seen. */
static inline void cb_fill_tuple(PyObject *tuple, Py_ssize_t index, PyObject *item) {
    if (CB_LIKELY(cb_shortcuts.tuple_items))
        ((PyObject **)((char *)tuple + cb_shortcuts.tuple_items))[index] = item;
    else
        PyTuple_SetItem(tuple, index, item);
}
