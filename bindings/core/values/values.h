/* One value between Python and C, by its cb_type. Parameters, list items, members, attributes
 * and callback arguments all come through here. */
#pragma once

#include "core/calls/site.h"
#include "core/support/shortcuts.h"

#include <string.h>

/* A new reference. Structs are copied. */
PyObject *cb_load(const cb_type *type, const void *from);
bool cb_store(const cb_site *site, const cb_type *type, PyObject *object, void *to);

/* No number or handle is larger. */
typedef struct {
    uint64_t bits[2];
} cb_cell;

PyObject *cb_load_float(const cb_type *type, const void *from);
bool cb_store_float(const cb_site *site, const cb_type *type, PyObject *object, void *to);
bool cb_store_integer(const cb_site *site, const cb_type *type, PyObject *object, void *to);
bool cb_store_string(const cb_site *site, PyObject *object, unsigned usage, const char **to);

/* A value that the headers do not name gives a member without a name. */
PyObject *cb_enum_member(const cb_type *type, int64_t value);
bool cb_make_enum_bases(void);
bool cb_add_status_text(const cb_library *library);
bool cb_make_enum_class(cb_type *type, const char *module);

/* Widened to 64 bits, with its sign if `is_signed`. */
static inline uint64_t cb_read_bits(const void *from, size_t size, bool is_signed) {
#define CB_WIDEN(bits)                                                                             \
    uint##bits##_t narrow;                                                                         \
    memcpy(&narrow, from, sizeof narrow);                                                          \
    return is_signed ? (uint64_t)(int##bits##_t)narrow : narrow
    if (size == 8) {
        CB_WIDEN(64);
    } else if (size == 4) {
        CB_WIDEN(32);
    } else if (size == 2) {
        CB_WIDEN(16);
    } else {
        CB_WIDEN(8);
    }
#undef CB_WIDEN
}

static inline void cb_write_bits(void *to, size_t size, uint64_t bits) {
    if (size == 8)
        memcpy(to, &bits, 8);
    else if (size == 4)
        memcpy(to, &bits, 4);
    else
        memcpy(to, &bits, size);
}

static inline void *cb_read_pointer(const void *from) {
    return (void *)cb_read_bits(from, sizeof(void *), false);
}

static inline PyObject *cb_int_from_bits(uint64_t bits, bool is_signed) {
    if (bits < cb_shortcuts.small_int_span / CB_SMALL_INT_STEP)
        return Py_NewRef((PyObject *)(cb_shortcuts.zero + bits * CB_SMALL_INT_STEP));
    return is_signed ? PyLong_FromLongLong((int64_t)bits) : PyLong_FromUnsignedLongLong(bits);
}

/* The quick way for an int within the type's range. Never raises. */
static inline bool cb_fitting_int(PyObject *number, const cb_type *type, uint64_t *bits) {
    if (cb_is_small_int(number, bits))
        return (int64_t)*bits <= type->most;
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    *bits = (uint64_t)value;
    return !overflow && value >= type->least && value <= type->most;
}
