#include "core/values/lists.h"

#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/structs/structs.h"
#include "core/values/buffers.h"

/* The struct module's letter for the array's items. */
static char item_code(const Py_buffer *array) {
    const char *format = array->format ? array->format : "B";
    return format[strspn(format, "@=<")];
}

static const char *float_codes(const cb_type *item) {
    return item == &cb_complex64 || item == &cb_complex128 ? "Z"
           : item == &cb_bfloat16                          ? ""
                                                           : "efd";
}

static bool has_items_of(const Py_buffer *array, const cb_type *item) {
    const char *codes = item->kind == CB_STRUCT   ? "T"
                        : item->kind == CB_FLOAT  ? float_codes(item)
                        : item->kind == CB_STRING ? ""
                                                  : "bhilqnBHILQNP";
    return array->ndim == 1 && (size_t)array->itemsize == item->size && item_code(array) &&
           strchr(codes, item_code(array));
}

static bool open_array(const cb_site *site, const cb_type *item, PyObject *object,
                       cb_sequence *sequence) {
    if (PyObject_GetBuffer(object, &sequence->array, PyBUF_RECORDS_RO) < 0)
        return cb_reraise(site);
    if (has_items_of(&sequence->array, item)) {
        sequence->length = (size_t)sequence->array.len / item->size;
        sequence->is_signed = item_code(&sequence->array) >= 'a';
        return true;
    }
    PyBuffer_Release(&sequence->array);
    return cb_raise(site, PyExc_TypeError,
                    "an array must have one dimension and %u-byte items that stand for %s",
                    item->size, item->name);
}

bool cb_open_sequence(const cb_site *site, const cb_type *item, PyObject *object, unsigned usage,
                      cb_sequence *sequence) {
    sequence->items = sequence->array.obj = NULL;
    sequence->length = 0;
    if (object == Py_None)
        return true;
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object))
        sequence->items = Py_NewRef(object);
    else if (!PySequence_Check(object) && usage & CB_OR_ONE)
        sequence->items = PyTuple_Pack(1, object);
    else if (!PySequence_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object) ||
             PyByteArray_Check(object))
        return cb_raise_type(site, "a list or a tuple", object);
    else if (PyObject_CheckBuffer(object) && item->kind != CB_STRING && !site->write_back)
        return open_array(site, item, object, sequence);
    else
        sequence->items = PySequence_Tuple(object);
    if (!sequence->items)
        return cb_reraise(site);
    sequence->length = (size_t)(PyList_CheckExact(sequence->items) ? PyList_Size(sequence->items)
                                                                   : Py_SIZE(sequence->items));
    return true;
}

void cb_close_sequence(cb_sequence *sequence) {
    Py_XDECREF(sequence->items);
    if (sequence->array.obj)
        PyBuffer_Release(&sequence->array);
}

PyObject *cb_sequence_item(const cb_site *site, const cb_sequence *sequence, size_t index) {
    if (!sequence->items) {
        const Py_buffer *array = &sequence->array;
        return cb_int_from_bits(
            cb_read_bits(cb_array_item(array, index), (size_t)array->itemsize, sequence->is_signed),
            sequence->is_signed);
    }
    if (!PyList_CheckExact(sequence->items))
        return Py_NewRef(PyTuple_GetItem(sequence->items, (Py_ssize_t)index));
    PyObject *item = cb_list_item(sequence->items, (Py_ssize_t)index);
    if (!item) {
        PyErr_Clear();
        cb_raise(site, cb_exception("LengthError"), "the list shrank while it was read");
    }
    return item;
}

bool cb_store_items(const cb_site *site, const cb_type *item, const cb_sequence *sequence,
                    size_t count, char *to) {
    for (size_t i = 0; (i = cb_store_run(site, item, sequence, i, count, 0, to)) < count; i++) {
        PyObject *object = cb_sequence_item(site, sequence, i);
        bool stored = object && cb_store(site, item, object, to + i * item->size);
        Py_XDECREF(object);
        if (!stored)
            return false;
    }
    return !PyErr_Occurred();
}

char *cb_site_room(const cb_site *site, const cb_type *item, size_t count, size_t item_size,
                   void *to, cb_site *inner) {
    *inner = *site;
    if (!site->keeps) {
        char *room = cb_scratch(site->call, count, item_size, item ? item->alignment : 16);
        memcpy(to, &room, sizeof room);
        return room;
    }
    cb_struct *block = cb_new_block(item, count, item_size);
    if (!block)
        return NULL;
    memcpy(to, &block->data, sizeof block->data);
    inner->keeps = &block->keeps;
    char *room = cb_keeps_add(site->keeps, to, (PyObject *)block, NULL) ? block->data : NULL;
    Py_DECREF(block);
    return room;
}

void *cb_store_exact_list(const cb_site *site, const cb_type *item, PyObject *list, size_t count) {
    cb_sequence sequence;
    sequence.items = list;
    char *room = cb_unset_scratch(site->call, count, item->size, item->alignment);
    return room && cb_store_items(site, item, &sequence, count, room) ? room : NULL;
}

/* Programs for cuda.bindings pass an array by giving a `_ptr` object for its first item. */
static void *viewed_array(const cb_type *item, PyObject *object) {
    cb_struct *view = cb_as_struct(object);
    if (view)
        return view->type == item && view->raw ? view->data : NULL;
    cb_handle *handle = cb_as_handle(object);
    return handle && handle->type == item && cb_is_view(handle) ? cb_handle_slot(handle) : NULL;
}

bool cb_store_list(const cb_site *site, const cb_type *item, PyObject *object, size_t count,
                   unsigned usage, void *to) {
    if (usage & CB_OR_ADDRESS && PyLong_CheckExact(object))
        return cb_store_integer(site, &cb_address, object, to) &&
               (!cb_read_pointer(to) || cb_site_keep(site, to, object));
    void *viewed = usage & CB_OR_ONE && !site->keeps ? viewed_array(item, object) : NULL;
    memcpy(to, &viewed, sizeof viewed);
    if (viewed)
        return true;
    cb_sequence sequence;
    if (!cb_open_sequence(site, item, object, usage, &sequence))
        return false;
    if ((count == CB_ALL_ITEMS && site->keeps) || (!sequence.length && usage & CB_NULLABLE))
        count = sequence.length;
    bool stored = count <= sequence.length || cb_raise_short(site, "item", sequence.length, count);
    if (stored && sequence.length) {
        cb_site inner;
        char *room = cb_site_room(site, item, count, item->size, to, &inner);
        stored = room && cb_store_items(&inner, item, &sequence, count, room);
    }
    cb_close_sequence(&sequence);
    return stored;
}

void *cb_store_updated_numbers(const cb_site *site, const cb_type *item, PyObject *object,
                               size_t count, unsigned usage) {
    if (PyList_Check(object) || object == Py_None) {
        void *items = NULL;
        cb_proceed(site->call, cb_store_list(site, item, object, count, usage, (void *)&items));
        return items;
    }
    if (!PyObject_CheckBuffer(object)) {
        cb_proceed(site->call, cb_raise_type(site, "a list or an array to update", object));
        return NULL;
    }
    /* The library writes to an array itself, so only the type of its items is left to check. */
    cb_sequence sequence;
    void *items = NULL;
    if (cb_proceed(site->call, open_array(site, item, object, &sequence))) {
        PyBuffer_Release(&sequence.array);
        cb_proceed(site->call, cb_store_buffer(site, object, cb_times(count, item->size),
                                               CB_WRITTEN, (void *)&items));
    }
    return items;
}

bool cb_update_numbers(const cb_type *item, PyObject *object, const void *items, size_t count) {
    if (!items || !PyList_Check(object))
        return true;
    PyObject *updated = cb_load_list(item, items, count);
    bool ok = updated && PyList_SetSlice(object, 0, (Py_ssize_t)count, updated) == 0;
    Py_XDECREF(updated);
    return ok;
}

static PyObject *load_zero(const cb_type *item) {
    return item->kind == CB_STRUCT ? (PyObject *)cb_new_struct(item) : cb_load(item, &(cb_cell){0});
}

PyObject *cb_load_list(const cb_type *item, const void *items, size_t count) {
    if (item->traits & CB_COLUMNS)
        return cb_copy_columns(item, items, count);
    PyObject *list = count <= PY_SSIZE_T_MAX ? PyList_New((Py_ssize_t)count) : PyErr_NoMemory();
    for (size_t i = 0; list && i < count; i++) {
        PyObject *object =
            items ? cb_load(item, (const char *)items + i * item->size) : load_zero(item);
        if (!object || PyList_SetItem(list, (Py_ssize_t)i, object) < 0)
            Py_CLEAR(list);
    }
    return list;
}
