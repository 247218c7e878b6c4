/* What a wrapper prepares for the library itself: structs whose members are arguments or outputs,
 * and room for outputs whose size the library tells only when it is called. */
#pragma once

#include "core/structs/structs.h"

typedef struct {
    size_t size;
    int tries;
} cb_room;

/* Whether to call again, with the room that this has enlarged. `needed` is the count that the
 * library has left, and `too_small` the status with which it asks for more, or 0. */
bool cb_wants_more(cb_call *call, cb_room *room, size_t needed, int status, int too_small);

/* None, or what a status module passes for an argument that was left out. */
static inline bool cb_is_absent(PyObject *argument) {
    return argument == Py_None || argument == Py_False;
}

/* A struct on the stack. It is no Python object, and only the next two functions take it. */
static inline cb_struct *cb_local_request(cb_struct *request, const cb_type *type, void *data) {
    request->root = NULL;
    request->type = type;
    request->data = memset(data, 0, type->size);
    if (type->traits & CB_PRESET)
        cb_preset_items(type, data, 1);
    return request;
}

/* Converts an argument into a member of the request. */
void cb_in_member(cb_call *call, int index, cb_struct *request, int member);
void cb_return_member(cb_call *call, int position, cb_struct *request, int member);

/* Points a member that is a list at new room. The first time, its count says how much. */
void cb_out_member(cb_call *call, cb_struct *request, int member, cb_room *room);
bool cb_member_wants_more(cb_call *call, cb_struct *request, int member, cb_room *room, int status,
                          int too_small);
