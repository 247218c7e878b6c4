/* Which members of a struct a call must look at, and a short way for a struct that keeps only
 * handles. arguments.c has the full walk, and the messages. */
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/structs/structs.h"

#include <stdlib.h>

static bool needs_checking(const cb_member *member) {
    const cb_type *type = member->type;
    if (member->usage & CB_OUTPUT && !(member->usage & CB_AS_BYTES))
        return false;
    if (member->form == CB_FORM_ARRAY || member->form == CB_FORM_BYTES)
        return cb_extras(member)->filled.size || cb_holds_anything(type);
    if (member->form != CB_FORM_VALUE)
        return member->form > CB_FORM_BYTES;
    return type->kind == CB_OPAQUE || type->kind == CB_SCALAR ||
           (type->kind == CB_STRUCT && cb_holds_anything(type));
}

static void note_members(cb_type *outer, const cb_type *type) {
    for (const cb_member *member = type->members; member < type->members + type->count; member++) {
        outer->has_arguments |=
            member->form == CB_FORM_KERNEL_PARAMS || member->form == CB_FORM_LAUNCH_EXTRA;
        outer->has_pointers |= member->form == CB_FORM_LIST || member->form == CB_FORM_STRING ||
                               member->form == CB_FORM_CALLBACK;
        outer->has_stream |= (member->type->traits & CB_STREAM_PROTOCOL) != 0;
        if (member->type->kind == CB_STRUCT &&
            (member->form == CB_FORM_VALUE || member->form == CB_FORM_ARRAY))
            note_members(outer, member->type);
    }
}

bool cb_list_checked_members(cb_type *type) {
    note_members(type, type);
    const cb_member **next = type->checked_members =
        (const cb_member **)calloc(type->count + 1, sizeof(cb_member *));
    for (uint32_t i = 0; next && i < type->count; i++)
        if (needs_checking(&type->members[i]))
            *next++ = &type->members[i];
    return next || PyErr_NoMemory();
}

/* A member at any depth that may have an owner. Offsets count from the start of the outermost
 * struct. */
typedef struct cb_place {
    const cb_member *member; /* null ends the list */
    uint32_t start, size;
    cb_field selector; /* the outermost on the way; with none, it and `selected` are both 0 */
    int64_t selected, selected_too;
    bool needs_walk;
} place;

static bool needs_walk(const cb_member *member) {
    const cb_member_extras *extras = cb_extras(member);
    bool asks_library = extras->rows_in_bytes && extras->item_size.size == sizeof(void *);
    return (member->form != CB_FORM_VALUE && member->form != CB_FORM_BUFFER) || asks_library ||
           member->type->kind == CB_STRUCT || member->type->traits & CB_STREAM_PROTOCOL;
}

static bool is_only_number(const cb_member *member) {
    return member->form == CB_FORM_VALUE &&
           (member->type->traits & (CB_NUMBER | CB_ARRAY_PROTOCOL)) == CB_NUMBER;
}

/* Gives their number. `to` may be null. */
static size_t list_places(const cb_type *type, place outer, place *to) {
    size_t count = 0;
    for (const cb_member *member = type->members; member < type->members + type->count; member++) {
        if (!needs_checking(member) || is_only_number(member))
            continue;
        place own = outer;
        own.member = member;
        own.start += member->offset;
        own.size = member->is_flexible ? INT32_MAX : member->size;
        const cb_member_extras *extras = cb_extras(member);
        own.needs_walk |= outer.selector.size && extras->selector.size;
        if (!outer.selector.size && extras->selector.size) {
            own.selector = (cb_field){outer.start + extras->selector.offset, extras->selector.size};
            own.selected = extras->selected;
            own.selected_too = extras->selected_too;
        }
        if (member->form == CB_FORM_VALUE && member->type->kind == CB_STRUCT && !member->extent) {
            count += list_places(member->type, own, to ? to + count : NULL);
            continue;
        }
        own.needs_walk |= needs_walk(member);
        if (to)
            to[count] = own;
        count++;
    }
    return count;
}

/* Null if memory ran out. */
__attribute__((cold, noinline)) static const place *make_places(cb_type *type) {
    place *places = calloc(list_places(type, (place){0}, NULL) + 1, sizeof *places), *none = NULL;
    if (places)
        list_places(type, (place){0}, places);
    if (!CB_REPLACE(type->places, none, places))
        free(places);
    return CB_READ(type->places);
}

static inline bool has_room(PyObject *owner, const place *at, const char *data) {
    const cb_member *member = at->member;
    if (member->form == CB_FORM_VALUE && !member->extent)
        return true;
    cb_site unused;
    bool is_read_only;
    size_t size = cb_touched_size(&unused, member, data + at->start - member->offset);
    /* For another library's array size_of gives 0, so that always takes the walk. */
    return size && size <= cb_hooks.size_of(owner, size, &is_read_only) && !is_read_only;
}

/* Whether CUDA reads the pinned owner, and it has the bytes that the struct says are touched. */
static inline bool is_fit_owner(const cb_keep *keep, const cb_type *type, const char *data) {
    const place *each = CB_READ(type->places);
    if (type->has_arguments || keep->lock || !cb_is_current(keep) ||
        (!each && !(each = make_places((cb_type *)(uintptr_t)type))))
        return false;
    bool is_read = false;
    for (uint32_t offset = (uint32_t)(keep->at - data); each->member; each++) {
        if (offset - each->start >= each->size)
            continue;
        int64_t arm = (int64_t)cb_read_field(each->selector, data);
        if (arm != each->selected && arm != each->selected_too)
            continue;
        if (each->needs_walk || offset != each->start || !has_room(keep->object, each, data))
            return false;
        is_read = true;
    }
    return is_read;
}

/* On success the call takes over the keep's reference. */
static inline bool pin_handle(cb_call *call, const cb_keep *keep, const cb_type *type,
                              const char *data) {
    cb_handle *handle = cb_as_handle(keep->object);
    if (!handle)
        return false;
    if (!cb_has_room_to_hold(call)) {
        PyErr_Clear();
        return false;
    }
    if (!cb_try_pin(handle))
        return false;
    /* A handle that is no owner has no size to check. */
    if (CB_READ(handle->state) & CB_OWNER && !is_fit_owner(keep, type, data)) {
        cb_unpin(&handle->state);
        return false;
    }
    cb_hold_for_call(call, keep->object, &handle->state);
    return true;
}

bool cb_pin_kept_handles(cb_call *call, cb_struct *root, const cb_type *type, const char *data) {
    const char *end = data + (root->raw ? type->size : cb_room_at(root, type, data));
    const cb_keeps *keeps = &root->keeps;
    cb_lock(&root->lock);
    for (uint32_t i = cb_first_keep_from(keeps, data); i < keeps->count && keeps->items[i].at < end;
         i++) {
        cb_keep keep = keeps->items[i];
        Py_INCREF(keep.object);
        cb_unlock(&root->lock);
        if (!pin_handle(call, &keep, type, data)) {
            Py_DECREF(keep.object);
            return false;
        }
        cb_lock(&root->lock);
    }
    cb_unlock(&root->lock);
    return true;
}
