/* What a call holds until it ends: temporary storage, references and pins. */
#include "core/hooks.h"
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
    cb_cleanup *chunk = PyMem_Calloc(1, sizeof *chunk + alignment + bytes);
    if (!chunk)
        return PyErr_NoMemory();
    return cb_align_up(push_cleanup(call, chunk, free_chunk), alignment);
}

void *cb_defer(cb_call *call, cb_action *action, size_t payload_size) {
    cb_cleanup *cleanup = cb_scratch(call, 1, sizeof *cleanup + payload_size, _Alignof(cb_cleanup));
    return cleanup ? push_cleanup(call, cleanup, action) : NULL;
}

static void drop_reference(cb_call *Py_UNUSED(call), void *payload) {
    Py_DECREF(*(PyObject **)payload);
}

bool cb_keep_for_call(cb_call *call, PyObject *object) {
    PyObject **kept = cb_defer(call, drop_reference, sizeof(PyObject *));
    if (kept)
        *kept = Py_NewRef(object);
    return kept;
}

static void unpin_later(cb_call *Py_UNUSED(call), void *payload) {
    cb_unpin(*(cb_state **)payload);
}

bool cb_record_pin(cb_call *call, cb_state *state) {
    call->is_watched |= (CB_READ(*state) & CB_OWNER) != 0;
    cb_state **record = call->pin_count < CB_INLINE_PINS
                            ? &call->pins[call->pin_count++]
                            : cb_defer(call, unpin_later, sizeof state);
    if (record)
        *record = state;
    else
        cb_unpin(state);
    return record;
}

bool cb_each_further_pin(cb_call *call, cb_pin_visitor *visit, void *context) {
    for (cb_cleanup *cleanup = call->cleanups; cleanup; cleanup = cleanup->next)
        if (cleanup->action == unpin_later && !visit(cb_read_pointer(cleanup->payload), context))
            return false;
    return true;
}
