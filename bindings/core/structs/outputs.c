/* Structs that CUDA has filled in become independent of CUDA's memory. */
#include "core/callbacks/callbacks.h"
#include "core/structs/structs.h"

bool cb_keep_at(cb_call *call, cb_struct *root, char *at, uint64_t bytes, PyObject *object,
                PyObject *lock) {
    cb_keeps keeps = {0};
    bool kept =
        cb_keeps_add(&keeps, &bytes, object, lock) &&
        cb_write_struct(&(cb_site){.call = call}, root, at, (char *)&bytes, sizeof bytes, &keeps);
    cb_keeps_clear(&keeps);
    return kept;
}

static bool copy_list(cb_call *call, cb_struct *root, const cb_member *member, char *data) {
    const cb_type *item = member->type;
    char *at = data + member->offset;
    const void *items = cb_read_pointer(at);
    size_t count = member->extent ? cb_read_field(member->extent[0], data) : 1;
    if (!items || !count) {
        if (call && member->extent && !(member->usage & CB_NULLABLE))
            cb_assume(call, !count, "a struct's list with a count is not null");
        return !call || !call->stopped;
    }
    cb_struct *block = cb_new_block(item, count, item->size);
    if (!block)
        return false;
    memcpy(block->data, items, count * item->size);
    bool ok = !Py_EnterRecursiveCall(" while copying a struct from CUDA");
    if (ok) {
        for (size_t i = 0; ok && item->kind == CB_STRUCT && i < count; i++)
            ok = cb_make_self_contained(call, block, item, block->data + i * item->size, false);
        Py_LeaveRecursiveCall();
    }
    ok = ok && cb_keep_at(call, root, at, (uintptr_t)block->data, (PyObject *)block, NULL);
    Py_DECREF(block);
    return ok;
}

static bool copy_string(cb_call *call, cb_struct *root, char *at) {
    const char *text = cb_read_pointer(at);
    PyObject *copy = text ? PyBytes_FromString(text) : NULL;
    bool ok = !text ||
              (copy && cb_keep_at(call, root, at, (uintptr_t)PyBytes_AsString(copy), copy, NULL));
    Py_XDECREF(copy);
    return ok;
}

static bool copy_within_items(cb_call *call, cb_struct *root, const cb_type *type,
                              const cb_member *array, char *data, bool outputs_only) {
    const cb_type *item = array->type;
    size_t count = cb_items_in_use(root, type, array, data);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = cb_make_self_contained(call, root, item, data + array->offset + i * item->size,
                                    outputs_only);
    return ok;
}

/* Our own trampoline and token turn back into the callable and its data. */
static bool restore_callable(cb_call *call, cb_struct *root, const cb_member *member, char *data) {
    char *at = data + member->offset, *context_at = data + member->extent[0].offset;
    if (cb_read_pointer(at) != (void *)member->type->trampoline)
        return true;
    cb_callback *callback = cb_find_callback(
        (void *)((uintptr_t)cb_read_pointer(context_at) + member->type->token_offset));
    if (!callback)
        return true;
    bool ok =
        cb_keep_at(call, root, at, (uintptr_t)member->type->trampoline, callback->callable, NULL) &&
        cb_keep_at(call, root, context_at, 0, callback->data, NULL);
    Py_DECREF(callback->capsule);
    return ok;
}

bool cb_make_self_contained(cb_call *call, cb_struct *root, const cb_type *type, char *data,
                            bool outputs_only) {
    bool ok = true;
    for (uint32_t i = 0; ok && type->has_pointers && i < type->count; i++) {
        const cb_member *member = &type->members[i];
        if (!cb_is_selected(member, data))
            continue;
        if (member->form == CB_FORM_VALUE && member->type->kind == CB_STRUCT)
            ok = cb_make_self_contained(call, root, member->type, data + member->offset,
                                        outputs_only);
        else if (member->form == CB_FORM_ARRAY && member->type->kind == CB_STRUCT)
            ok = copy_within_items(call, root, type, member, data, outputs_only);
        else if (member->form == CB_FORM_LIST && (!outputs_only || member->usage & CB_OUTPUT))
            ok = copy_list(call, root, member, data);
        else if (member->form == CB_FORM_STRING && (!outputs_only || member->usage & CB_WRITTEN))
            ok = copy_string(call, root, data + member->offset);
        else if (member->form == CB_FORM_CALLBACK && !outputs_only)
            ok = restore_callable(call, root, member, data);
    }
    return ok;
}

PyObject *cb_struct_copy_of(const cb_type *type, const void *from) {
    cb_struct *copy = cb_new_struct(type);
    if (copy &&
        !cb_make_self_contained(NULL, copy, type, memcpy(copy->data, from, type->size), false))
        Py_CLEAR(copy);
    return (PyObject *)copy;
}
