#include "core/values/values.h"

#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/values/buffers.h"

#include <math.h>

#define INTEGER(type)                                                                              \
    { #type, .kind = CB_INTEGER, CB_RANGE(type) }
const cb_type cb_int8 = INTEGER(int8_t), cb_uint8 = INTEGER(uint8_t);
const cb_type cb_int16 = INTEGER(int16_t), cb_uint16 = INTEGER(uint16_t);
const cb_type cb_int32 = INTEGER(int32_t), cb_uint32 = INTEGER(uint32_t);
const cb_type cb_int64 = INTEGER(int64_t), cb_uint64 = INTEGER(uint64_t);
const cb_type cb_long = INTEGER(long), cb_ulong = INTEGER(unsigned long);
#define EITHER_SIGN(label, bits)                                                                   \
    {                                                                                              \
        label, .kind = CB_INTEGER, CB_LAYOUT(uint##bits##_t), .least = INT##bits##_MIN,            \
               .most = CB_MOST(uint##bits##_t)                                                     \
    }
const cb_type cb_bits8 = EITHER_SIGN("8-bit integer", 8),
              cb_bits16 = EITHER_SIGN("16-bit integer", 16);
const cb_type cb_bits32 = EITHER_SIGN("32-bit integer", 32),
              cb_bits64 = EITHER_SIGN("64-bit integer", 64);
const cb_type cb_count32 = {"a count", .kind = CB_INTEGER, CB_LAYOUT(int), .is_signed = true,
                            .most = INT_MAX};
const cb_type cb_bool = {"bool", .kind = CB_BOOLEAN, CB_LAYOUT(bool), .most = 1};
const cb_type cb_bool8 = {"bool", .kind = CB_BOOLEAN, CB_RANGE(uint8_t)};
const cb_type cb_bool32 = {"bool", .kind = CB_BOOLEAN, CB_RANGE(uint32_t)};
const cb_type cb_address = {"an address", .kind = CB_ADDRESS, CB_RANGE(uintptr_t)};
const cb_type cb_string = {"a string", .kind = CB_STRING, CB_LAYOUT(char *)};

PyObject *cb_load(const cb_type *type, const void *from) {
    if (type->kind == CB_STRUCT)
        return cb_struct_copy_of(type, from);
    uint64_t bits = cb_read_bits(from, type->size, type->is_signed);
    switch (type->kind) {
    case CB_SCALAR:
    case CB_OPAQUE:
    case CB_CALLBACK:
        return cb_handle_for(type, bits);
    case CB_ENUM:
        return cb_enum_member(type, (int64_t)bits);
    case CB_BOOLEAN:
        return PyBool_FromLong(bits != 0);
    case CB_FLOAT:
        return cb_load_float(type, from);
    case CB_STRING:
        return bits ? PyBytes_FromString((const char *)bits) : Py_NewRef(Py_None);
    default:
        return cb_int_from_bits(bits, type->is_signed);
    }
}

static PyObject *whole_number(const cb_site *site, PyObject *object) {
    if (site->call && cb_is_safe(site->call)) {
        cb_raise_type(site, "an integer", object);
        return NULL;
    }
    double value = PyFloat_AsDouble(object);
    PyObject *number = PyErr_Occurred() ? NULL : PyNumber_Long(object);
    if (!number) {
        cb_reraise(site);
        return NULL;
    }
    if (fabs(value) < 0x1p62 && value != (double)(int64_t)value) {
        /* An argument only warns, because existing code passes n / 256 as a grid size. */
        cb_raise(site, site->call ? PyExc_DeprecationWarning : PyExc_ValueError,
                 site->call ? "%R is truncated; pass an integer" : "%R is not a whole number",
                 object);
        if (PyErr_Occurred())
            Py_CLEAR(number);
    }
    return number;
}

static PyObject *as_int(const cb_site *site, PyObject *object) {
    if (PyLong_Check(object))
        return Py_NewRef(object);
    const cb_handle *handle = cb_as_handle(object);
    bool has_index = cb_has_slot(object, Py_nb_index);
    if ((handle && handle->type->kind != CB_SCALAR) ||
        (!has_index && !cb_has_slot(object, Py_nb_int))) {
        cb_raise_type(site, "an integer", object);
        return NULL;
    }
    if (!has_index && cb_has_slot(object, Py_nb_float))
        return whole_number(site, object);
    if (handle && !cb_pin_or_keep_handle(site, object, NULL))
        return NULL;
    PyObject *number = has_index ? PyNumber_Index(object) : PyNumber_Long(object);
    if (!number)
        cb_reraise(site);
    return number;
}

static bool number_bits(const cb_site *site, const cb_type *type, PyObject *number,
                        uint64_t *bits) {
    if (cb_fitting_int(number, type, bits))
        return true;
    bool widest = type->size == 8 && !type->is_signed;
    if (widest) {
        *bits = PyLong_AsUnsignedLongLong(number);
        if (!PyErr_Occurred())
            return true;
        PyErr_Clear();
    }
    return cb_raise(site, PyExc_OverflowError, "out of range: %s goes from %lld to %llu",
                    type->name, (long long)type->least,
                    widest ? ULLONG_MAX : (unsigned long long)type->most);
}

bool cb_store_integer(const cb_site *site, const cb_type *type, PyObject *object, void *to) {
    uint64_t bits;
    if (!CB_LIKELY(PyLong_CheckExact(object) && cb_fitting_int(object, type, &bits))) {
        PyObject *number = as_int(site, object);
        bool fits = number && number_bits(site, type, number, &bits);
        Py_XDECREF(number);
        if (!fits)
            return false;
        cb_write_bits(to, type->size, bits);
        return !site->keeps || type->size != 8 || !cb_as_handle(object) ||
               cb_pin_or_keep_handle(site, object, to);
    }
    cb_write_bits(to, type->size, bits);
    return true;
}

/* The text as a bytes or str object, which cannot change while CUDA reads it. */
static PyObject *immutable_text(const cb_site *site, PyObject *object, unsigned usage) {
    PyObject *source;
    if (PyByteArray_Check(object)) {
        source = PyBytes_FromObject(object);
    } else if (usage & CB_PATH) {
        source = PyOS_FSPath(object);
        if (source && PyUnicode_Check(source)) {
            PyObject *encoded = PyUnicode_EncodeFSDefault(source);
            Py_DECREF(source);
            source = encoded;
        }
    } else if (PyUnicode_Check(object) && !PyUnicode_AsUTF8AndSize(object, NULL)) {
        PyErr_Clear(); /* it may hold a path that os.fsdecode has escaped */
        source = PyUnicode_EncodeFSDefault(object);
    } else if (PyBytes_Check(object) || PyUnicode_Check(object)) {
        source = Py_NewRef(object);
    } else {
        cb_raise_type(site, "bytes or str", object);
        return NULL;
    }
    if (!source)
        cb_reraise(site);
    return source;
}

static bool read_text(const cb_site *site, PyObject *source, const char **text) {
    Py_ssize_t length = 0;
    if (PyBytes_Check(source)) {
        *text = PyBytes_AsString(source);
        length = PyBytes_Size(source);
    } else if (!(*text = PyUnicode_AsUTF8AndSize(source, &length))) {
        return cb_reraise(site);
    }
    size_t end = strlen(*text);
    for (size_t i = end; i < (size_t)length; i++)
        if ((*text)[i])
            return cb_raise(site, PyExc_ValueError, "the NUL at byte %zu would cut the text short",
                            end);
    return true;
}

bool cb_store_string(const cb_site *site, PyObject *object, unsigned usage, const char **to) {
    if (object == Py_None && usage & CB_NULLABLE) {
        *to = NULL;
        return true;
    }
    PyObject *source = immutable_text(site, object, usage);
    bool stored = source && read_text(site, source, to) && cb_site_keep(site, to, source);
    Py_XDECREF(source);
    return stored;
}

bool cb_store(const cb_site *site, const cb_type *type, PyObject *object, void *to) {
    switch (type->kind) {
    case CB_SCALAR:
    case CB_OPAQUE:
    case CB_CALLBACK:
        return cb_store_handle(site, type, object, to);
    case CB_STRUCT:
        return cb_store_struct(site, type, object, to);
    case CB_FLOAT:
        return cb_store_float(site, type, object, to);
    case CB_STRING:
        return cb_store_string(site, object, 0, to);
    case CB_ADDRESS:
        return cb_store_buffer(site, object, 0,
                               CB_UNSIZED | (site->member ? site->member->usage & CB_ON_DEVICE : 0),
                               to);
    default:
        return cb_store_integer(site, type, object, to);
    }
}
