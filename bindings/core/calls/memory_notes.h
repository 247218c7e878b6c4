/* A call notes the arrays of other libraries that it is given, and in cubind.safe its host buffers,
 * because its work or a graph's node may use them after it has returned. */
#pragma once

#include "core/calls/site.h"
#include "core/support/bridge.h"

typedef struct cb_memory_note {
    struct cb_memory_note *next;
    PyObject *object; /* it lives until the call ends */
    PyObject *export; /* a capsule that must be kept with it, or null */
    uint64_t address;
    uint64_t stream; /* if `names_stream`: where its library may have work on it */
    int device;      /* -1 if it is not known */
    bool is_buffer, on_device;
    bool must_be_kept;
    bool must_be_reachable; /* by a kernel; a copy can reach any GPU's memory */
    bool names_stream;
    bool is_current_stream; /* that stream is the one that its framework now works on */
    bool is_ordered;        /* its library has made that stream wait, and has not chosen it */
    bool is_on_own_stream;  /* for the layer that queues: the call's work goes to that stream */
} cb_memory_note;

/* Whether anything may use the call's memory after it has returned. */
static inline bool cb_keeps_memory(const cb_call *call) {
    return call && call->function->traits & (CB_QUEUES | CB_DESCRIBES);
}

/* A new note that says only that the object must be kept. Null with MemoryError. */
cb_memory_note *cb_note_memory(cb_call *call, PyObject *object);
bool cb_note_buffer(cb_call *call, PyObject *buffer);

/* In a user's own package, any object that stands for an address may be one of cubind's owners. */
static inline bool cb_note_foreign(const cb_site *site, PyObject *object) {
    return CB_IS_CUBIND || site->keeps || !cb_keeps_memory(site->call) || PyLong_Check(object) ||
           cb_note_memory(site->call, object);
}

/* A new object that keeps the noted memory in place. */
PyObject *cb_new_keeper(const cb_memory_note *memory);
