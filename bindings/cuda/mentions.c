/* New parameters may name by its number what the old ones had as an owner. That is still in use. */
#include "core/structs/structs.h"
#include "core/values/buffers.h"
#include "cuda/graphs.h"

static bool bytes_mention(const char *bytes, size_t size, PyObject *item) {
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        uint64_t word = (uintptr_t)cb_read_pointer(bytes + offset);
        if (word && cb_is_use_at(item, word))
            return true;
    }
    return false;
}

/* The call has pinned these structs, so they do not change. */
static bool struct_mentions(cb_struct *self, PyObject *item, int depth) {
    enum {
        DEEPEST = 8
    };
    bool is_block = cb_as_block((PyObject *)self);
    size_t size = is_block ? (size_t)self->ob_base.ob_size : self->type->size;
    if (bytes_mention(is_block ? self->storage : self->data, size, item))
        return true;
    const cb_keeps *keeps = &self->root->keeps;
    for (uint32_t i = 0; depth < DEEPEST && i < keeps->count; i++) {
        const cb_keep *keep = &keeps->items[i];
        cb_struct *inner =
            cb_as_block(keep->object) ? (cb_struct *)keep->object : cb_as_struct(keep->object);
        /* Only in a table of kernel arguments is a buffer a value. */
        cb_locked value =
            !inner && keep->view && !self->type ? cb_what_is_locked(keep->view) : (cb_locked){0};
        if (inner ? struct_mentions(inner, item, depth + 1)
                  : bytes_mention(value.bytes, value.length, item))
            return true;
    }
    return false;
}

static bool call_mentions(const cb_call *call, PyObject *item) {
    for (int i = 0; i < call->function->parameter_count; i++) {
        PyObject *argument = call->args[i];
        bool is_number = PyLong_Check(argument) || cb_as_handle(argument);
        if (is_number ? cb_is_use_at(item, call->values[i])
                      : cb_as_struct(argument) && struct_mentions((cb_struct *)argument, item, 0))
            return true;
    }
    return call->has_raw_table && cb_as_owner(item);
}

static bool is_among(PyObject *item, PyObject *uses) {
    const cb_owner *owner = cb_as_owner(item);
    cb_locked memory = !owner && cb_is_buffer_lock(item) ? cb_what_is_locked(item) : (cb_locked){0};
    for (Py_ssize_t i = 0; i < PyList_Size(uses); i++) {
        PyObject *use = PyList_GetItem(uses, i);
        const cb_owner *other = cb_as_owner(use);
        if (owner ? other && other->resource == owner->resource
                  : memory.length && cb_is_use_at(use, (uintptr_t)memory.bytes))
            return true;
    }
    return false;
}

int cb_carry_over(cb_call *call, PyObject *earlier, PyObject *uses) {
    bool leaves_out = false;
    for (Py_ssize_t i = 0; i < PyList_Size(earlier); i++) {
        PyObject *item = PyList_GetItem(earlier, i);
        if (is_among(item, uses))
            continue;
        if (!call_mentions(call, item))
            leaves_out = true;
        else if (PyList_Append(uses, item) < 0)
            return -1;
    }
    return leaves_out;
}
