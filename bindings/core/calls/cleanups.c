/* What a call holds until it ends: temporary storage, references and pins. */
#include "core/values/values.h"

static void *push_cleanup(cb_call *call, cb_cleanup *cleanup, cb_action *action) {
    cleanup->next = call->cleanups;
    cleanup->action = action;
    call->cleanups = cleanup;
    return cleanup->payload;
}

static void free_chunk(cb_call *Py_UNUSED(call), void *payload) {
    PyMem_Free((char *)payload - offsetof(cb_cleanup, payload));
}

void *cb_heap_scratch(cb_call *call, size_t count, size_t size, size_t alignment) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PY_SSIZE_T_MAX / 2)
        return PyErr_NoMemory();
    cb_cleanup *chunk = PyMem_Malloc(sizeof *chunk + alignment + bytes);
    if (!chunk)
        return PyErr_NoMemory();
    return cb_align_up(push_cleanup(call, chunk, free_chunk), alignment);
}

static void *defer_unset(cb_call *call, cb_action *action, size_t payload_size) {
    cb_cleanup *cleanup =
        cb_unset_scratch(call, 1, sizeof *cleanup + payload_size, _Alignof(cb_cleanup));
    return cleanup ? push_cleanup(call, cleanup, action) : NULL;
}

void *cb_defer(cb_call *call, cb_action *action, size_t payload_size) {
    void *payload = defer_unset(call, action, payload_size);
    return payload ? memset(payload, 0, payload_size) : NULL;
}

static void let_go(cb_call *Py_UNUSED(call), void *payload) {
    const cb_held_block *block = payload;
    for (const cb_held *held = block->items, *end = block->next; held < end; held++)
        Py_DECREF(held->object);
}

bool cb_make_room_to_hold(cb_call *call, size_t count) {
    enum {
        FIRST_ROOM = 8
    };
    cb_held_block *earlier = call->held;
    if (earlier && (size_t)(earlier->end - earlier->next) >= count)
        return true;
    size_t least = earlier ? 2 * (size_t)(earlier->end - earlier->items) : FIRST_ROOM;
    size_t room = count > least ? count : least;
    cb_held_block *block = defer_unset(call, let_go, sizeof *block + room * sizeof(cb_held));
    if (!block)
        return false;
    block->earlier = earlier;
    block->next = block->items;
    block->end = block->items + room;
    call->held = block;
    return true;
}

bool cb_keep_for_call(cb_call *call, PyObject *object) {
    if (!cb_has_room_to_hold(call))
        return false;
    cb_hold_for_call(call, Py_NewRef(object), NULL);
    return true;
}
