/* Real and complex numbers of every width. */
#include "core/calls/errors.h"
#include "core/handles/handles.h"

#include <math.h>

const cb_type cb_float16 = {"float16", .kind = CB_FLOAT, CB_LAYOUT(uint16_t)};
const cb_type cb_bfloat16 = {"bfloat16", .kind = CB_FLOAT, CB_LAYOUT(uint16_t)};
const cb_type cb_float32 = {"float", .kind = CB_FLOAT, CB_LAYOUT(float)};
const cb_type cb_float64 = {"double", .kind = CB_FLOAT, CB_LAYOUT(double)};
/* CUDA aligns a complex number to its whole size. */
const cb_type cb_complex64 = {"complex64", .kind = CB_FLOAT, .size = 8, .alignment = 8};
const cb_type cb_complex128 = {"complex128", .kind = CB_FLOAT, .size = 16, .alignment = 16};

/* A 16-bit format. Not every compiler has a type for it. */
typedef struct {
    int fraction_bits, bias;
    unsigned infinity;
} half_format;

enum {
    HALF_SIGN = 0x8000
};

static half_format format_of(const cb_type *type) {
    return type == &cb_float16 ? (half_format){10, 15, 0x7C00} : (half_format){7, 127, 0x7F80};
}

static double widen(half_format format, unsigned bits) {
    unsigned magnitude = bits & ~(unsigned)HALF_SIGN;
    int exponent = (int)(magnitude >> format.fraction_bits);
    int steps = exponent ? exponent - 1 : 0; /* subnormals are as finely spaced as exponent 1 */
    double value = magnitude < format.infinity
                       ? ldexp(magnitude - ((unsigned)steps << format.fraction_bits),
                               steps + 1 - format.bias - format.fraction_bits)
                   : magnitude == format.infinity ? INFINITY
                                                  : NAN;
    return bits & HALF_SIGN ? -value : value;
}

/* Rounds to the nearest, and a tie to the even one. */
static uint16_t narrow(half_format format, double value) {
    double bits = format.infinity + (isnan(value) ? 1U << (format.fraction_bits - 1) : 0);
    if (isfinite(value)) {
        int exponent = ilogb(fmax(fabs(value), ldexp(1, 1 - format.bias)));
        bits = fmin(bits, ldexp(exponent + format.bias - 1, format.fraction_bits) +
                              nearbyint(ldexp(fabs(value), format.fraction_bits - exponent)));
    }
    return (uint16_t)((unsigned)bits | (signbit(value) ? HALF_SIGN : 0));
}

static double read_real(const cb_type *type, const char *from) {
    union {
        uint16_t half;
        float single;
        double wide;
    } value;
    cb_write_bits(&value, sizeof value, cb_read_bits(from, type->size, false));
    return type == &cb_float64   ? value.wide
           : type == &cb_float32 ? value.single
                                 : widen(format_of(type), value.half);
}

/* False if a finite value is too large for the type. */
static bool write_real(const cb_type *type, double value, char *to) {
    if (type == &cb_float64) {
        memcpy(to, &value, sizeof value);
        return true;
    }
    if (type == &cb_float32)
        memcpy(to, &(float){(float)value}, sizeof(float));
    else
        cb_write_bits(to, sizeof(uint16_t), narrow(format_of(type), value));
    return isinf(value) || !isinf(read_real(type, to));
}

/* Null for a real type. */
static const cb_type *part_of(const cb_type *type) {
    return type == &cb_complex64 ? &cb_float32 : type == &cb_complex128 ? &cb_float64 : NULL;
}

PyObject *cb_load_float(const cb_type *type, const void *from) {
    const cb_type *part = part_of(type);
    return part ? PyComplex_FromDoubles(read_real(part, from),
                                        read_real(part, (const char *)from + part->size))
                : PyFloat_FromDouble(read_real(type, from));
}

static bool refuse_range(const cb_site *site, const cb_type *type, PyObject *object) {
    return cb_raise(site, PyExc_OverflowError, "%R is out of range for %s", object, type->name);
}

static bool store_complex(const cb_site *site, const cb_type *type, PyObject *object, char *to) {
    if (PyUnicode_Check(object) || cb_as_handle(object))
        return cb_raise_type(site, "a number", object);
    PyObject *number =
        PyComplex_Check(object)
            ? Py_NewRef(object)
            : PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, object, NULL);
    if (!number)
        return cb_reraise(site);
    const cb_type *part = part_of(type);
    bool fits = write_real(part, PyComplex_RealAsDouble(number), to) &&
                write_real(part, PyComplex_ImagAsDouble(number), to + part->size);
    Py_DECREF(number);
    return fits || refuse_range(site, type, object);
}

bool cb_store_float(const cb_site *site, const cb_type *type, PyObject *object, void *to) {
    if (part_of(type))
        return store_complex(site, type, object, to);
    if (!PyFloat_CheckExact(object) && cb_as_handle(object) && !cb_is_number(object))
        return cb_raise_type(site, "a real number", object);
    double value = PyFloat_AsDouble(object);
    if (value == -1 && PyErr_Occurred())
        return cb_reraise(site);
    return write_real(type, value, to) || refuse_range(site, type, object);
}
