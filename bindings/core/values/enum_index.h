/* The members of an enum. They are made when the first is needed: a program uses few of the 2,000,
 * and all of them would take a fifth of the import. */
#pragma once

#include "core/tables.h"

typedef struct {
    PyObject *member, *name, *value; /* an alias has only a name */
} cb_enum_entry;

typedef struct cb_enum_index {
    size_t dense_count;
    uint16_t *dense; /* for each small value: 1 + the index of its first enumerator, or 0 */
    cb_table named;  /* the members, by the address of the interned name */
    PyObject *by_name, *distinct; /* made on first use */
    cb_enum_entry entries[];
} cb_enum_index;

/* Also makes the members attributes of their class. */
cb_enum_index *cb_make_enum_index(const cb_type *type);

/* Null with an exception if memory ran out. */
static inline cb_enum_index *cb_index_of_enum(const cb_type *type) {
    cb_enum_index *index = CB_READ(type->index);
    return CB_LIKELY(index) ? index : cb_make_enum_index(type);
}

/* The first enumerator that has the value, or null. */
static inline const cb_enum_entry *cb_find_enumerator(const cb_type *type,
                                                      const cb_enum_index *index, int64_t value) {
    if ((uint64_t)value < index->dense_count)
        return index->dense[value] ? &index->entries[index->dense[value] - 1] : NULL;
    for (uint32_t i = 0; i < type->count; i++)
        if (type->enumerators[i] == value)
            return &index->entries[i];
    return NULL;
}

PyObject *cb_new_enum_member(const cb_type *type, PyObject *value);

static inline PyObject *cb_enum_number(const cb_type *type, int64_t value) {
    return type->is_signed || type->size < sizeof value ? PyLong_FromLongLong(value)
                                                        : PyLong_FromUnsignedLongLong(value);
}
