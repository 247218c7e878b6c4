#include "core/calls/requests.h"

#include "core/calls/results.h"
#include "core/calls/sizes.h"
#include "core/calls/wrapper.h"

/* What is counted, such as processes, may grow between two calls, but not for ever. */
enum {
    MOST_TRIES = 8
};

bool cb_wants_more(cb_call *call, cb_room *room, size_t needed, int status, int too_small) {
    if (status ? status != too_small : needed <= room->size)
        return false;
    if (++room->tries == MOST_TRIES) {
        cb_assume(call, status, "a list fits the room that was asked for");
        return false;
    }
    /* Some libraries say that the room is too small, but not how much they need. */
    room->size = needed > room->size ? needed : cb_plus(cb_times(room->size, 2), 1);
    return true;
}

void cb_in_member(cb_call *call, int index, const cb_member *member, void *data) {
    if (call->stopped)
        return;
    char *at = (char *)data + member->offset;
    if (member->form == CB_FORM_VALUE) {
        cb_in_value(call, index, member->type, at);
        return;
    }
    const cb_site *site = CB_ARGUMENT(call, index);
    PyObject *value = call->args[index];
    cb_field count = cb_extras(member)->filled;
    cb_proceed(
        call, cb_store_member(site, member, value, at) &&
                  (!count.size || cb_grow_count(site, count, cb_items_given(member, value), data)));
}

void cb_return_member(cb_call *call, int position, cb_struct *request, int member) {
    if (!call->stopped && cb_proceed(call, cb_make_self_contained(call, request, request->type,
                                                                  request->data, false)))
        cb_set_output(call, position, cb_read_member(request, &request->type->members[member]));
}

void cb_out_member(cb_call *call, cb_struct *request, int member, cb_room *room) {
    if (call->stopped)
        return;
    const cb_member *list = &request->type->members[member];
    if (!room->tries)
        room->size = cb_read_field(*list->extent, request->data);
    cb_write_bits(request->data + list->extent->offset, list->extent->size, room->size);
    if (!room->size)
        return;
    cb_struct *block = cb_new_block(list->type, room->size, list->type->size);
    if (block && list->type->traits & CB_PRESET)
        cb_preset_items(list->type, block->data, room->size);
    cb_proceed(call, block && cb_keep_at(call, request, request->data + list->offset,
                                         (uintptr_t)block->data, (PyObject *)block, NULL));
    Py_XDECREF((PyObject *)block);
}

bool cb_member_wants_more(cb_call *call, cb_struct *request, int member, cb_room *room, int status,
                          int too_small) {
    size_t needed = cb_read_field(*request->type->members[member].extent, request->data);
    return cb_wants_more(call, room, needed, status, too_small);
}
