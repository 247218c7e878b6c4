#include "core/calls/memory_notes.h"

#include "core/arrays/arrays.h"
#include "core/values/buffers.h"

static void drop_note(cb_call *Py_UNUSED(call), void *payload) {
    const cb_memory_note *memory = payload;
    if (memory->export)
        cb_end_export(memory->export);
    Py_DECREF(memory->object);
}

cb_memory_note *cb_note_memory(cb_call *call, PyObject *object) {
    cb_memory_note *memory = cb_defer(call, drop_note, sizeof *memory);
    if (!memory)
        return NULL;
    memory->next = call->memory;
    memory->object = Py_NewRef(object);
    memory->device = -1;
    memory->must_be_kept = call->is_watched = true;
    return call->memory = memory;
}

/* A call that takes no stream is done with a host buffer when it returns. */
bool cb_note_buffer(cb_call *call, PyObject *buffer) {
    if (call->mode != CB_SAFE_CALL || !cb_keeps_memory(call) ||
        call->function->traits & CB_SYNCHRONOUS)
        return true;
    cb_memory_note *memory = cb_note_memory(call, buffer);
    if (memory)
        memory->is_buffer = true;
    return memory;
}

PyObject *cb_new_keeper(const cb_memory_note *memory) {
    if (memory->is_buffer)
        return cb_new_buffer_lock(memory->object);
    return memory->export ? Py_BuildValue("ON", memory->object, cb_keep_export(memory->export))
                          : Py_NewRef(memory->object);
}
