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

/* Unlike an assignment, this also sets a const member, and needs no cast. */
#define CB_SET_MEMBER(member, value)                                                               \
    cb_write_bits((void *)&(member), sizeof(member), (uint64_t)(value))

/* Converts an argument into a member of the struct at `data`. */
void cb_in_member(cb_call *call, int index, const cb_member *member, void *data);
void cb_return_member(cb_call *call, int position, cb_struct *request, int member);

/* Points a member that is a list at new room. The first time, its count says how much. */
void cb_out_member(cb_call *call, cb_struct *request, int member, cb_room *room);
bool cb_member_wants_more(cb_call *call, cb_struct *request, int member, cb_room *room, int status,
                          int too_small);
