/* A node's new parameters may give a plain address where the old ones gave an owner or a buffer.
 * The node still uses that memory, so the old use must be carried over. */
#include "core/structs/structs.h"
#include "core/values/buffers.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

typedef struct {
    cb_use_index old_uses, new_uses;
    bool *is_named; /* for each of the old ones */
} search;

static void note_number(const search *found, uint64_t number) {
    Py_ssize_t position = cb_find_use(&found->old_uses, number);
    if (position >= 0 && cb_find_use(&found->new_uses, number) < 0)
        found->is_named[position] = true;
}

static void note_bytes(const search *found, const char *bytes, size_t size) {
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t))
        note_number(found, (uintptr_t)cb_read_pointer(bytes + offset));
}

/* The call has pinned these structs, so they do not change. */
static void note_struct(const search *found, cb_struct *self, int depth) {
    enum {
        DEEPEST = 8
    };
    bool is_block = cb_as_block((PyObject *)self);
    size_t size = is_block ? (size_t)self->ob_base.ob_size : self->type->size;
    note_bytes(found, is_block ? self->storage : self->data, size);
    const cb_keeps *keeps = &self->root->keeps;
    for (uint32_t i = 0; depth < DEEPEST && i < keeps->count; i++) {
        const cb_keep *keep = &keeps->items[i];
        cb_struct *inner =
            cb_as_block(keep->object) ? (cb_struct *)keep->object : cb_as_struct(keep->object);
        if (inner) {
            note_struct(found, inner, depth + 1);
        } else if (keep->lock && !self->type && cb_is_buffer_lock(keep->lock)) {
            /* Only for a kernel argument does CUDA copy a buffer's bytes, which may hold
             * addresses. */
            cb_locked value = cb_what_is_locked(keep->lock);
            note_bytes(found, value.bytes, value.length);
        }
    }
}

static void note_call(const search *found, const cb_call *call) {
    for (int i = 0; i < call->function->parameter_count; i++) {
        PyObject *argument = call->args[i];
        if (PyLong_Check(argument) || cb_as_handle(argument))
            note_number(found, call->values[i]);
        else if (cb_as_struct(argument))
            note_struct(found, (cb_struct *)argument, 0);
    }
}

/* Two uses with one identity keep the same thing. 0 for a use that is like no other. */
static uint64_t identity(PyObject *use) {
    const cb_owner *owner = cb_as_owner(use);
    if (owner)
        return (uintptr_t)owner->resource;
    return cb_is_buffer_lock(use) ? (uintptr_t)cb_what_is_locked(use).bytes : 0;
}

static bool keep_those_named(cb_call *call, PyObject *dropped, PyObject *uses) {
    search found = {.is_named = calloc((size_t)PyList_Size(dropped), sizeof(bool))};
    bool ok = (found.is_named || PyErr_NoMemory()) && cb_index_uses(&found.old_uses, dropped) &&
              cb_index_uses(&found.new_uses, uses);
    if (ok)
        note_call(&found, call);
    for (Py_ssize_t i = 0; ok && i < PyList_Size(dropped); i++) {
        PyObject *use = PyList_GetItem(dropped, i);
        bool is_needed = found.is_named[i] || (call->has_raw_table && cb_as_owner(use));
        ok = !is_needed || PyList_Append(uses, use) == 0;
    }
    cb_clear_use_index(&found.old_uses);
    cb_clear_use_index(&found.new_uses);
    free(found.is_named);
    return ok;
}

bool cb_carry_over(cb_call *call, PyObject *earlier, PyObject *uses) {
    cb_table present = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(uses); i++)
        if (identity(PyList_GetItem(uses, i)))
            cb_table_put(&present, identity(PyList_GetItem(uses, i)), uses);
    PyObject *dropped = PyList_New(0);
    for (Py_ssize_t i = 0; dropped && i < PyList_Size(earlier); i++) {
        PyObject *use = PyList_GetItem(earlier, i);
        if (!cb_table_get(&present, identity(use)) && PyList_Append(dropped, use) < 0)
            Py_CLEAR(dropped);
    }
    cb_table_clear(&present);
    bool ok = dropped && (!PyList_Size(dropped) || keep_those_named(call, dropped, uses));
    Py_XDECREF(dropped);
    return ok;
}
