/* Reading and assigning the members of a struct. */
#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "core/values/lists.h"

static bool is_handle(const cb_type *type) {
    return type->kind == CB_OPAQUE || type->kind == CB_SCALAR;
}

static PyObject *get_value(cb_struct *root, const cb_type *type, char *at, bool raw) {
    if (type->kind == CB_STRUCT)
        return cb_new_view(root, type, at, raw);
    if (is_handle(type)) {
        cb_keep keep = cb_find_keep(root, at);
        cb_handle *handle = keep.object ? cb_as_handle(keep.object) : NULL;
        if (handle && (handle->type == type || handle->type == type->accepts))
            return keep.object;
        cb_drop_keep(keep);
    }
    cb_cell cell = {0};
    cb_copy_out(root, at, type->size, &cell);
    return cb_load(type, &cell);
}

/* Gives the owner if one of `type` was assigned, and otherwise the address as an int. */
static PyObject *get_address(cb_struct *root, const cb_type *type, char *at) {
    cb_keep keep = is_handle(type) ? cb_find_keep(root, at) : (cb_keep){0};
    if (keep.object && Py_IS_TYPE(keep.object, type->owner_class))
        return keep.object;
    cb_drop_keep(keep);
    return get_value(root, &cb_address, at, false);
}

/* `count` items, of which those past `stored` are null. */
static PyObject *get_items(cb_struct *root, const cb_type *type, char *at, size_t stored,
                           size_t count, bool raw) {
    if (type->traits & CB_COLUMNS)
        return cb_view_columns(root, type, at, count, raw);
    PyObject *items = count <= PY_SSIZE_T_MAX ? PyList_New((Py_ssize_t)count) : PyErr_NoMemory();
    for (size_t i = 0; items && i < count; i++) {
        PyObject *item = i < stored ? get_value(root, type, at + i * type->size, raw)
                                    : cb_load(type, &(cb_cell){0});
        if (!item || PyList_SetItem(items, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(items);
    }
    return items;
}

/* A count in a union arm that is not in use can be anything, and repr reads every arm. */
enum {
    MOST_NULL_ITEMS = 1 << 16
};

/* From this length on, items are read on demand, or a loop that indexes the member would be
 * quadratic. */
enum {
    LONG_LIST = 512
};

static PyObject *read_item(PyObject *self, PyObject *index) {
    cb_struct *block = (cb_struct *)self;
    size_t i = PyLong_AsSize_t(index);
    if (i >= block->count)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_IndexError, "no item %zu", i);
    return get_value(block, block->type, block->data + i * block->type->size, false);
}

static PyObject *get_block(cb_struct *block) {
    static PyMethodDef reader = {"read_item", read_item, METH_O, NULL};
    if (block->count < LONG_LIST)
        return get_items(block, block->type, block->data, block->count, block->count, false);
    PyObject *class = cb_import("_long_list", "LongList");
    PyObject *read = class ? PyCFunction_New(&reader, (PyObject *)block) : NULL;
    PyObject *list =
        read ? PyObject_CallFunction(class, "On", read, (Py_ssize_t)block->count) : NULL;
    Py_XDECREF(read);
    Py_XDECREF(class);
    return list;
}

static PyObject *get_bytes(cb_struct *root, const char *at, size_t size) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (bytes)
        cb_copy_out(root, at, size, PyBytes_AsString(bytes));
    return bytes;
}

static PyObject *get_list(cb_struct *self, const cb_member *member) {
    char *at = self->data + member->offset;
    cb_lock(&self->root->lock);
    char *pointer = cb_read_pointer(at);
    size_t count = member->extent ? cb_read_field(member->extent[0], self->data) : 1;
    cb_unlock(&self->root->lock);
    cb_keep keep = cb_find_keep(self->root, at);
    cb_struct *block = cb_as_block(keep.object);
    PyObject *items;
    if (member->usage & CB_AS_BYTES)
        items = block ? get_bytes(block, block->data, block->count) : PyBytes_FromString("");
    else if (block && block->type == member->type)
        items = get_block(block);
    else if (keep.object && PyLong_Check(keep.object))
        items = Py_NewRef(keep.object);
    else if (pointer && self->raw)
        items = get_items(self->root, member->type, pointer, count, count, true);
    else if (member->usage & CB_OUTPUT && is_handle(member->type) && count <= MOST_NULL_ITEMS)
        items = get_items(self->root, member->type, NULL, 0, count, false);
    else
        items = cb_load_list(member->type, NULL, 0);
    cb_drop_keep(keep);
    return items;
}

/* Reads a callback or context member: the assigned object if it is a callable or a callable's
 * data, and otherwise the address. */
static PyObject *get_callback_part(cb_struct *self, const cb_member *member) {
    char *at = self->data + member->offset;
    cb_keep keep = cb_find_keep(self->root, at);
    cb_keep partner = cb_find_keep(self->root, self->data + member->extent[0].offset);
    bool is_object = keep.object && (member->form == CB_FORM_CALLBACK || partner.object ||
                                     (!keep.bytes && !cb_is_address(keep.object)));
    PyObject *value =
        is_object ? Py_NewRef(keep.object) : get_value(self->root, member->type, at, false);
    cb_drop_keep(keep);
    cb_drop_keep(partner);
    return value;
}

static PyObject *get_text(cb_struct *root, const char *at, size_t size) {
    PyObject *whole = get_bytes(root, at, size);
    PyObject *text = whole ? PyBytes_FromString(PyBytes_AsString(whole)) : NULL;
    Py_XDECREF(whole);
    return text;
}

/* A pointer that we did not store is followed only where it is known to be a string. */
static PyObject *get_string(cb_struct *self, const cb_member *member) {
    char *at = self->data + member->offset;
    cb_keep keep = cb_find_keep(self->root, at);
    const char *text, *initial = self->type->initial;
    cb_copy_out(self->root, at, sizeof text, (void *)&text);
    bool is_known = !text || keep.object || self->raw ||
                    (initial && text == cb_read_pointer(initial + member->offset));
    PyObject *value = cb_load(is_known ? &cb_string : &cb_address, (const void *)&text);
    cb_drop_keep(keep);
    return value;
}

static size_t length_of_array(cb_struct *self, const cb_member *member) {
    cb_lock(&self->root->lock);
    size_t count = cb_items_in_use(self->root, self->type, member, self->data);
    cb_unlock(&self->root->lock);
    return count;
}

/* Structs are copied too, as in cuda.bindings. */
static PyObject *get_array(cb_struct *self, const cb_member *member) {
    const cb_type *item = member->type;
    char *at = self->data + member->offset;
    size_t count = length_of_array(self, member);
    if (item->kind != CB_STRUCT || item->traits & CB_COLUMNS)
        return get_items(self->root, item, at, count, count, self->raw);
    PyObject *items = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; items && i < count; i++, at += item->size) {
        cb_struct *copy = cb_new_struct(item);
        if (!copy || PyList_SetItem(items, (Py_ssize_t)i, (PyObject *)copy) < 0 ||
            !cb_read_struct(self->root, at, item->size, copy->data, &copy->keeps))
            Py_CLEAR(items);
    }
    return items;
}

static bool is_selected(cb_struct *self, const cb_member *member) {
    cb_lock(&self->root->lock);
    bool selected = cb_is_selected(member, self->data);
    cb_unlock(&self->root->lock);
    return selected;
}

static bool has_rows(const cb_member *member) {
    return member->extent_count && (member->form == CB_FORM_ARRAY || member->form == CB_FORM_BYTES);
}

/* One item of an array of arrays, as if it were a member. */
static cb_member row_of(const cb_member *member, uint32_t index) {
    cb_member row = *member;
    row.size /= row.extent++->offset;
    row.extent_count--;
    row.offset += index * row.size;
    return row;
}

static PyObject *get_rows(cb_struct *self, const cb_member *member) {
    PyObject *rows = PyList_New(member->extent->offset);
    for (uint32_t i = 0; rows && i < member->extent->offset; i++) {
        cb_member row = row_of(member, i);
        PyObject *items = cb_read_member(self, &row);
        if (!items || PyList_SetItem(rows, i, items) < 0)
            Py_CLEAR(rows);
    }
    return rows;
}

/* Steals `text`, which is bytes or None. */
static PyObject *as_text_of(const cb_type *owner, PyObject *text) {
    if (!(owner->traits & CB_RECORD) || !text || !PyBytes_Check(text))
        return text;
    PyObject *decoded = PyUnicode_DecodeUTF8(PyBytes_AsString(text), PyBytes_Size(text), "replace");
    Py_DECREF(text);
    return decoded;
}

PyObject *cb_read_member(cb_struct *self, const cb_member *member) {
    if (has_rows(member))
        return get_rows(self, member);
    char *at = self->data + member->offset;
    switch (member->form) {
    case CB_FORM_BITS:
        return cb_read_bit_field(self, member);
    case CB_FORM_ARRAY:
        return get_array(self, member);
    case CB_FORM_STRING:
        return as_text_of(self->type, get_string(self, member));
    case CB_FORM_BYTES:
        return member->usage & CB_TEXT
                   ? as_text_of(self->type, get_text(self->root, at, member->size))
                   : get_bytes(self->root, at, length_of_array(self, member));
    case CB_FORM_LIST:
        return get_list(self, member);
    case CB_FORM_CALLBACK:
    case CB_FORM_CONTEXT:
        return get_callback_part(self, member);
    case CB_FORM_BUFFER:
        return get_address(self->root, member->type, at);
    case CB_FORM_HANDLE_ADDRESS:
        return get_value(self->root, &cb_address, at, false);
    default:
        return get_value(self->root, member->type, at, self->raw && is_selected(self, member));
    }
}

static bool check_length(const cb_site *site, size_t given, size_t length, bool may_be_less) {
    return given == length || (may_be_less && given < length) ||
           cb_raise(site, cb_exception("LengthError"), "takes %s %zu items, not %zu",
                    may_be_less ? "at most" : "exactly", length, given);
}

static bool store_array(const cb_site *site, const cb_member *member, const cb_type *item,
                        PyObject *value, char *to) {
    cb_sequence items;
    if (!cb_open_sequence(site, item, value, 0, &items))
        return false;
    bool stored = check_length(site, items.length, member->size / item->size,
                               cb_extras(member)->filled.size) &&
                  cb_store_items(site, item, &items, items.length, memset(to, 0, member->size));
    cb_close_sequence(&items);
    return stored;
}

static bool store_bytes(const cb_site *site, const cb_member *member, PyObject *value, char *to) {
    bool is_text = member->usage & CB_TEXT, is_str = is_text && PyUnicode_Check(value);
    if (!is_str && !PyObject_CheckBuffer(value))
        return store_array(site, member, &cb_bits8, value, to);
    PyObject *bytes = is_str ? PyUnicode_AsUTF8String(value) : Py_NewRef(value);
    Py_buffer view;
    bool has_view = bytes && PyObject_GetBuffer(bytes, &view, PyBUF_SIMPLE) == 0;
    Py_XDECREF(bytes);
    if (!has_view)
        return cb_reraise(site);
    /* A str must leave room for its NUL. */
    bool fits = check_length(site, (size_t)view.len, member->size - is_str,
                             is_text || cb_extras(member)->filled.size);
    if (fits)
        memcpy(memset(to, 0, member->size), view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    return fits;
}

static bool store_copy(const cb_site *site, PyObject *buffer, char *to) {
    Py_buffer view;
    if (PyObject_GetBuffer(buffer, &view, PyBUF_SIMPLE) < 0)
        return cb_reraise(site);
    char *room = cb_site_room(site, &cb_uint8, (size_t)view.len, 1, to, &(cb_site){0});
    if (room && view.len)
        memcpy(room, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    return room;
}

static bool store_rows(const cb_site *site, const cb_member *member, PyObject *value, char *to) {
    if (!PySequence_Check(value))
        return cb_raise_type(site, "a list of rows", value);
    PyObject *rows = PySequence_Tuple(value);
    bool stored = rows ? check_length(site, (size_t)Py_SIZE(rows), member->extent->offset, false)
                       : cb_reraise(site);
    cb_member row = row_of(member, 0);
    for (size_t i = 0; stored && i < member->extent->offset; i++)
        stored =
            cb_store_member(site, &row, PyTuple_GetItem(rows, (Py_ssize_t)i), to + i * row.size);
    Py_XDECREF(rows);
    return stored;
}

bool cb_store_member(const cb_site *site, const cb_member *member, PyObject *value, char *to) {
    if (has_rows(member))
        return store_rows(site, member, value, to);
    switch (member->form) {
    case CB_FORM_ARRAY:
        return store_array(site, member, member->type, value, to);
    case CB_FORM_STRING:
        return cb_store_string(site, value, member->usage | CB_NULLABLE, (const char **)to);
    case CB_FORM_BYTES:
        return store_bytes(site, member, value, to);
    case CB_FORM_BUFFER: /* its size is checked at the call, when the other members are set */
        return cb_store_buffer(site, value, 0, member->usage, to);
    case CB_FORM_LIST:
        if (member->usage & CB_AS_BYTES && PyObject_CheckBuffer(value))
            return store_copy(site, value, to);
        return cb_store_list(site, member->type, value, CB_ALL_ITEMS, member->usage, to);
    case CB_FORM_KERNEL_PARAMS:
        return cb_hooks.store_kernel_params(site, value, to);
    case CB_FORM_LAUNCH_EXTRA:
        return cb_hooks.store_launch_extra(site, value, to);
    case CB_FORM_CALLBACK:
        return cb_store_callback_member(site, member->type, value, to);
    case CB_FORM_CONTEXT:
        return cb_store_context_member(site, value, to);
    default:
        return cb_store(site, member->type, value, to);
    }
}

Py_ssize_t cb_items_given(const cb_member *array, PyObject *value) {
    if (array->form != CB_FORM_BYTES || !PyObject_CheckBuffer(value))
        return PyObject_Length(value);
    if (PyBytes_CheckExact(value))
        return Py_SIZE(value);
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_SIMPLE) < 0)
        return -1;
    Py_ssize_t length = view.len;
    PyBuffer_Release(&view);
    return length;
}

bool cb_grow_count(const cb_site *site, cb_field count, Py_ssize_t length, char *data) {
    if (length < 0)
        return false;
    if (count.size < sizeof length && length >> 8 * count.size)
        return cb_raise(site, PyExc_OverflowError, "has more items than its count can hold");
    if ((size_t)length > cb_read_field(count, data))
        cb_write_bits(data + count.offset, count.size, (size_t)length);
    return true;
}

/* The value is converted into a temporary, so a failure leaves the struct as it was. */
bool cb_assign_member(cb_struct *self, const cb_member *member, PyObject *value) {
    cb_keeps keeps = {0};
    cb_site site = {.container = self->type, .member = member, .keeps = &keeps};
    if (!value)
        return cb_raise(&site, PyExc_AttributeError, "a member cannot be deleted");
    if (member->form == CB_FORM_BITS)
        return cb_assign_bit_field(self, member, value);
    cb_member sized;
    if (member->is_flexible) {
        sized = *member;
        size_t room = cb_size_of_struct(self) - member->offset;
        sized.size = (uint32_t)(room < UINT32_MAX ? room : UINT32_MAX);
        member = &sized;
    }
    _Alignas(16) char small[256];
    char *bytes = member->size <= sizeof small ? small : PyMem_Malloc(member->size);
    if (!bytes)
        return PyErr_NoMemory();
    bool assigned = cb_store_member(&site, member, value, bytes) &&
                    cb_write_struct(&site, self->root, self->data + member->offset, bytes,
                                    member->size, &keeps);
    if (keeps.capacity)
        cb_keeps_clear(&keeps);
    if (bytes != small)
        PyMem_Free(bytes);
    return assigned;
}
