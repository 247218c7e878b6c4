#include "core/values/enum_index.h"

#include <stdlib.h>

enum {
    DENSE_VALUES = 1024
};

PyObject *cb_new_enum_member(const cb_type *type, PyObject *value) {
    newfunc new_int = (newfunc)PyType_GetSlot(&PyLong_Type, Py_tp_new);
    PyObject *arguments = PyTuple_Pack(1, value);
    PyObject *member = arguments ? new_int(type->python, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    return member;
}

static cb_enum_index *new_index(const cb_type *type) {
    size_t dense_count = 0;
    for (uint32_t i = 0; i < type->count; i++) {
        uint64_t value = (uint64_t)type->enumerators[i];
        if (value < DENSE_VALUES && value >= dense_count && type->count < UINT16_MAX)
            dense_count = value + 1;
    }
    cb_enum_index *index = calloc(1, sizeof *index + type->count * sizeof(cb_enum_entry) +
                                         dense_count * sizeof(uint16_t));
    if (!index)
        return (cb_enum_index *)PyErr_NoMemory();
    index->dense_count = dense_count;
    index->dense = (uint16_t *)&index->entries[type->count];
    for (uint32_t i = type->count; i > 0; i--)
        if ((uint64_t)type->enumerators[i - 1] < dense_count)
            index->dense[type->enumerators[i - 1]] = (uint16_t)i;
    return index;
}

static void free_index(const cb_type *type, cb_enum_index *index) {
    for (cb_enum_entry *entry = index->entries; entry < index->entries + type->count; entry++) {
        Py_XDECREF(entry->member);
        Py_XDECREF(entry->name);
        Py_XDECREF(entry->value);
    }
    cb_table_clear(&index->named);
    free(index);
}

static bool add_enumerator(const cb_type *type, cb_enum_index *index, uint32_t position,
                           const char *name) {
    int64_t value = type->enumerators[position];
    cb_enum_entry *own = &index->entries[position];
    const cb_enum_entry *first = cb_find_enumerator(type, index, value);
    if (!(own->name = PyUnicode_InternFromString(name)))
        return false;
    if (first == own) {
        if (!(own->value = cb_enum_number(type, value)) ||
            !(own->member = cb_new_enum_member(type, own->value)))
            return false;
        cb_make_immortal(own->member);
    }
    return cb_table_put(&index->named, (uintptr_t)own->name, first->member) || PyErr_NoMemory();
}

static bool add_attributes(const cb_type *type, const cb_enum_index *index) {
    PyObject *attributes = PyObject_GenericGetDict((PyObject *)type->python, NULL);
    bool ok = attributes;
    for (uint32_t i = 0; ok && i < type->count; i++) {
        PyObject *name = index->entries[i].name;
        ok = PyDict_SetItem(attributes, name, cb_table_get(&index->named, (uintptr_t)name)) == 0;
    }
    Py_XDECREF(attributes);
    PyType_Modified(type->python);
    return ok;
}

cb_enum_index *cb_make_enum_index(const cb_type *type) {
    static cb_mutex lock;
    cb_enum_index *index = new_index(type);
    if (!index)
        return NULL;
    bool ok = true;
    const char *name = type->enumerator_names;
    for (uint32_t i = 0; ok && i < type->count; i++, name = cb_next_name(name))
        ok = add_enumerator(type, index, i, name);
    /* Another thread, or a finalizer that the collector ran meanwhile, may have been first. */
    cb_lock(&lock);
    if (ok && !type->index && add_attributes(type, index))
        CB_WRITE(((cb_type *)(uintptr_t)type)->index, index);
    cb_enum_index *kept = ok ? type->index : NULL;
    cb_unlock(&lock);
    if (kept != index)
        free_index(type, index);
    return kept;
}
