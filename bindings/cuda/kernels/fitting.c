/* Checks each argument against its parameter, and converts a number to the parameter's type. */
#include "cuda/kernels/fitting.h"

#include "core/calls/errors.h"

#include <math.h>

static double value_as_double(const cb_argument *argument) {
    double value;
    memcpy(&value, &argument->given.bits[1], sizeof value);
    return value;
}

/* An int beyond 64 bits is kept as a double. */
static PyObject *load_number(const cb_argument *argument) {
    cb_item item = argument->item;
    bool is_signed = item.code == CB_DL_INT;
    if (item.code == CB_DL_OPAQUE)
        return PyFloat_FromDouble(value_as_double(argument));
    if (cb_is_integer(item))
        return item.bits > 64
                   ? PyLong_FromDouble(value_as_double(argument))
                   : cb_int_from_bits(cb_read_bits(argument->address, item.bits / 8, is_signed),
                                      is_signed);
    return cb_load_float(cb_float_type(item), argument->address);
}

static const char *plain_name(const cb_argument *argument) {
    return cb_is_integer(argument->item)          ? "int"
           : argument->item.code == CB_DL_COMPLEX ? "complex"
                                                  : "float";
}

/* "an array of float64", for a message. */
static PyObject *name_argument(const cb_argument *argument) {
    bool is_typed_array = argument->kind == CB_GIVEN_MEMORY && argument->item.bits;
    PyObject *detail = is_typed_array                 ? cb_item_name(argument->item)
                       : cb_is_given_number(argument) ? load_number(argument)
                                                      : Py_NewRef(Py_None);
    PyObject *name = !detail          ? NULL
                     : is_typed_array ? PyUnicode_FromFormat("an array of %U", detail)
                     : cb_is_given_number(argument)
                         ? PyUnicode_FromFormat("the %s %R", plain_name(argument), detail)
                     : argument->kind == CB_GIVEN_MEMORY ? PyUnicode_FromString("memory")
                     : argument->kind == CB_GIVEN_ADDRESS
                         ? PyUnicode_FromString("a pointer")
                         : PyUnicode_FromFormat("a %s of %u bytes",
                                                argument->kind == CB_GIVEN_HANDLE   ? "handle"
                                                : argument->kind == CB_GIVEN_STRUCT ? "struct"
                                                                                    : "value",
                                                argument->size);
    Py_XDECREF(detail);
    return name;
}

/* One argument beside its parameter. */
typedef struct {
    const cb_site *site;
    const cb_signature *kernel;
    const cb_parameter *parameter; /* null if the types are unknown */
    size_t size;                   /* of the parameter */
    cb_argument *argument;
} pairing;

static PyObject *name_of(const cb_signature *kernel) {
    return PyTuple_GetItem(kernel->description, 2);
}

static bool refuse(pairing pair, PyObject *exception, const char *advice) {
    PyObject *given = name_argument(pair.argument);
    if (given)
        cb_raise(pair.site, exception, "%U takes '%s', not %U; %s", name_of(pair.kernel),
                 pair.parameter->text, given, advice);
    Py_XDECREF(given);
    return false;
}

static bool has_size(pairing pair) {
    return pair.argument->size == pair.size || pair.argument->kind == CB_GIVEN_UNSIZED;
}

/* What holds for every parameter, even of an unknown type. */
static bool check_readable(const cb_site *site, const cb_argument *argument) {
    if (argument->item.is_swapped)
        return cb_raise(site, PyExc_TypeError,
                        "it is big-endian, but the GPU is not; convert it to native byte order");
    return !argument->is_strided ||
           cb_raise(site, PyExc_ValueError,
                    "the array is not C-contiguous; pass a contiguous copy, or safe.strided(array) "
                    "if the kernel handles its strides");
}

/* NumPy packs a record unless it is told to align it. */
static const char *const ALIGN_ADVICE = "a NumPy record needs align=True to be laid out as in C";

static bool fit_size(pairing pair) {
    const cb_argument *argument = pair.argument;
    if (argument->kind == CB_GIVEN_PLAIN_NUMBER)
        return cb_refuse_plain_number(pair.site, plain_name(argument));
    bool may_be_packed = argument->kind == CB_GIVEN_STRUCT && argument->size < pair.size;
    cb_site list = *pair.site;
    list.item = 0;
    return has_size(pair) ||
           cb_raise(&list, PyExc_TypeError,
                    "item %zu has %u bytes, but the kernel's parameter has %zu%s%s",
                    (size_t)pair.site->item - 1, argument->size, pair.size,
                    may_be_packed ? "; " : "", may_be_packed ? ALIGN_ADVICE : "");
}

static bool fit_struct(pairing pair) {
    cb_given kind = pair.argument->kind;
    if (kind != CB_GIVEN_PLAIN_NUMBER && kind != CB_GIVEN_MEMORY && has_size(pair))
        return true;
    char advice[160];
    PyOS_snprintf(advice, sizeof advice, "pass a NumPy or ctypes value of %zu bytes%s%s", pair.size,
                  kind == CB_GIVEN_STRUCT ? ": " : "", kind == CB_GIVEN_STRUCT ? ALIGN_ADVICE : "");
    return refuse(pair, PyExc_TypeError, advice);
}

static double widen_float8(unsigned bits, int fraction_bits) {
    int exponent = (int)(bits >> fraction_bits), bias = (1 << (6 - fraction_bits)) - 1;
    unsigned fraction = bits & ((1U << fraction_bits) - 1);
    return ldexp(exponent ? fraction + (1U << fraction_bits) : 2 * fraction,
                 exponent - bias - fraction_bits);
}

/* Rounds to the nearest, and a tie to the even one. False if the value is out of range. */
static bool narrow_to_float8(uint8_t code, double value, uint64_t *to) {
    bool has_infinity = code == CB_DL_FLOAT8_E5M2;
    int fraction_bits = has_infinity ? 2 : 3;
    unsigned too_large = has_infinity ? 0x7C : 0x7F, bits = 0;
    for (; bits < too_large; bits++) {
        double middle =
            (widen_float8(bits, fraction_bits) + widen_float8(bits + 1, fraction_bits)) / 2;
        if (fabs(value) < middle || (fabs(value) == middle && !(bits & 1)))
            break;
    }
    *to = (isnan(value) ? 0x7F : bits) | (signbit(value) ? 0x80 : 0);
    return bits < too_large || isnan(value) || (has_infinity && isinf(value));
}

static bool convert(pairing pair, const cb_type *type, void **entry) {
    cb_cell *to = &pair.argument->converted, result = {0};
    PyObject *number = load_number(pair.argument);
    bool fits =
        number &&
        (!type ? narrow_to_float8(pair.parameter->item.code, PyFloat_AsDouble(number), result.bits)
         : type->kind == CB_FLOAT ? cb_store_float(pair.site, type, number, &result)
                                  : cb_store_integer(pair.site, type, number, &result));
    Py_XDECREF(number);
    *to = result;
    *entry = to;
    if (fits || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_OverflowError)))
        return fits;
    PyErr_Clear();
    char advice[96] = "it is out of range";
    if (type && type->kind != CB_FLOAT)
        PyOS_snprintf(advice, sizeof advice, "its range is %lld to %llu", (long long)type->least,
                      type->size == 8 && !type->is_signed ? ULLONG_MAX
                                                          : (unsigned long long)type->most);
    return refuse(pair, PyExc_OverflowError, advice);
}

static const char *const ORDER_ADVICE = "pass a number, or check the order of the arguments";

static bool fit_integer(pairing pair, void **entry) {
    const cb_argument *argument = pair.argument;
    if (cb_is_given_number(argument))
        return cb_is_integer(argument->item) ? convert(pair, pair.parameter->type, entry)
                                             : refuse(pair, PyExc_TypeError, "pass an integer");
    bool fits = argument->kind == CB_GIVEN_MEMORY || argument->kind == CB_GIVEN_ADDRESS
                    ? pair.parameter->type == &cb_uint64
                    : argument->kind == CB_GIVEN_HANDLE && has_size(pair);
    return fits || refuse(pair, PyExc_TypeError, ORDER_ADVICE);
}

static bool fit_float(pairing pair, void **entry) {
    const cb_argument *argument = pair.argument;
    bool is_complex = pair.parameter->item.code == CB_DL_COMPLEX;
    if (cb_is_given_number(argument))
        return is_complex || argument->item.code != CB_DL_COMPLEX
                   ? convert(pair, pair.parameter->type, entry)
                   : refuse(pair, PyExc_TypeError, "pass a real number");
    return (is_complex && argument->kind == CB_GIVEN_STRUCT && has_size(pair)) ||
           refuse(pair, PyExc_TypeError, ORDER_ADVICE);
}

static bool refuse_items(pairing pair) {
    PyObject *wanted = cb_item_name(pair.parameter->item);
    const char *name = wanted ? PyUnicode_AsUTF8AndSize(wanted, NULL) : NULL;
    char advice[96];
    if (name) {
        PyOS_snprintf(advice, sizeof advice, "convert the array to %s, or change the kernel", name);
        refuse(pair, PyExc_TypeError, advice);
    }
    Py_XDECREF(wanted);
    return false;
}

static bool is_address(pairing pair) {
    static const uint64_t LEAST_ADDRESS = 1 << 22; /* of any memory, on the host too */
    const cb_argument *argument = pair.argument;
    if (argument->kind == CB_GIVEN_PLAIN_NUMBER && *argument->given.bits - 1 < LEAST_ADDRESS - 1)
        return false;
    if (cb_is_given_number(argument))
        return argument->item.code <= CB_DL_UINT && argument->size == sizeof(void *);
    return has_size(pair) &&
           (argument->kind == CB_GIVEN_MEMORY || argument->kind == CB_GIVEN_ADDRESS ||
            argument->kind == CB_GIVEN_HANDLE);
}

static bool fit_pointer(pairing pair, void **entry) {
    const cb_argument *argument = pair.argument;
    const cb_parameter *parameter = pair.parameter;
    if (!is_address(pair))
        return refuse(pair, PyExc_TypeError,
                      "pass an array, memory or an address, or check the order of the arguments");
    if (cb_is_given_number(argument) && !convert(pair, &cb_address, entry))
        return false;
    if (argument->kind == CB_GIVEN_MEMORY && !cb_items_agree(argument->item, parameter->item))
        return refuse_items(pair);
    if (argument->is_read_only && parameter->is_written)
        return cb_raise(pair.site, PyExc_TypeError,
                        "%U takes '%s', but the array is read-only; if the kernel only "
                        "reads it, declare the parameter const",
                        name_of(pair.kernel), parameter->text);
    void *address = cb_read_pointer(*entry);
    return (uintptr_t)address % parameter->alignment == 0 ||
           cb_raise(pair.site, PyExc_ValueError,
                    "%U takes '%s', but the address %p is no multiple of %d; pass memory "
                    "that starts on such a boundary",
                    name_of(pair.kernel), parameter->text, address, parameter->alignment);
}

static bool fit_pair(pairing pair, void **entry) {
    const cb_parameter *parameter = pair.parameter;
    const cb_argument *argument = pair.argument;
    if (!check_readable(pair.site, argument))
        return false;
    switch (parameter ? parameter->role : CB_TAKES_ANYTHING) {
    case CB_TAKES_INTEGER:
        return fit_integer(pair, entry);
    case CB_TAKES_FLOAT:
        return fit_float(pair, entry);
    case CB_TAKES_POINTER:
        return fit_pointer(pair, entry);
    case CB_TAKES_ENUM_OR_STRUCT:
        if (parameter->type && cb_is_given_number(argument) && cb_is_integer(argument->item))
            return convert(pair, parameter->type, entry);
        return fit_struct(pair);
    case CB_TAKES_STRUCT:
        return fit_struct(pair);
    default:
        return fit_size(pair);
    }
}

/* An array may stand for a 64-bit integer, and a number for a pointer. But both at once, with a
 * number that is no likely address, are two arguments in the wrong order. */
static bool seems_swapped(const cb_signature *kernel, const cb_argument *arguments, size_t index) {
    const cb_parameter *parameters = kernel->parameters;
    if (parameters[index].role != CB_TAKES_INTEGER || arguments[index].kind != CB_GIVEN_MEMORY)
        return false;
    for (size_t i = 0; i < kernel->count; i++) {
        const cb_argument *other = &arguments[i];
        bool is_count =
            cb_is_given_number(other) && cb_is_integer(other->item) && other->item.bits == 64;
        uint64_t value = is_count ? cb_read_bits(other->address, 8, false) : 0;
        if (parameters[i].role == CB_TAKES_POINTER && value && value < CB_LEAST_USUAL_ADDRESS)
            return true;
    }
    return false;
}

/* Gives the table's entry, or null with an exception. It is not inlined, to keep the loop short. */
__attribute__((noinline)) static void *fit(const cb_site *call_site, const cb_signature *kernel,
                                           void **table, size_t count, size_t index) {
    cb_argument *arguments = cb_arguments_in(table, count);
    cb_site site = *call_site;
    site.item = index + 1;
    pairing pair = {&site, kernel, kernel && kernel->parameters ? &kernel->parameters[index] : NULL,
                    kernel ? kernel->sizes[index] : arguments[index].size, &arguments[index]};
    void *entry = pair.argument->address;
    bool fits = pair.parameter && seems_swapped(kernel, arguments, index)
                    ? refuse(pair, PyExc_TypeError, ORDER_ADVICE)
                    : fit_pair(pair, &entry);
    return fits ? entry : NULL;
}

static bool refuse_count(const cb_site *site, const cb_signature *kernel, size_t count) {
    PyObject *declaration = kernel->description ? PyTuple_GetItem(kernel->description, 0) : NULL;
    char missing[48] = "";
    if (count < kernel->count)
        PyOS_snprintf(missing, sizeof missing, ": item %zu is missing", count);
    return cb_raise(site, PyExc_TypeError, "the kernel%s%V takes %zu argument%s, not %zu%s",
                    declaration ? " " : "", declaration, "", kernel->count,
                    kernel->count == 1 ? "" : "s", count, missing);
}

bool cb_fit_arguments(const cb_site *site, const cb_signature *kernel, void **table, size_t count) {
    if (kernel && count != kernel->count)
        return refuse_count(site, kernel, count);
    cb_argument *argument = cb_arguments_in(table, count);
    const cb_parameter *parameters = kernel ? kernel->parameters : NULL;
    for (size_t i = 0; i < count; i++, argument++) {
        void *entry = NULL;
        if (parameters)
            entry = cb_fit_quickly(&parameters[i], argument);
        else if (cb_is_readable(argument) && argument->kind != CB_GIVEN_PLAIN_NUMBER &&
                 (!kernel || argument->size == kernel->sizes[i]))
            entry = argument->address;
        if (!CB_LIKELY(entry) && !(entry = fit(site, kernel, table, count, i)))
            return false;
        table[i] = entry;
    }
    return true;
}

bool cb_pass_arguments(const cb_site *site, void **table, size_t count) {
    const cb_argument *argument = cb_arguments_in(table, count);
    for (size_t i = 0; i < count; i++, argument++) {
        if (table[i] != argument->address) /* other threads may be passing the same struct */
            table[i] = argument->address;
        if (argument->kind == CB_GIVEN_PLAIN_NUMBER) {
            cb_site named = *site;
            named.item = i + 1;
            return cb_refuse_plain_number(&named, plain_name(argument));
        }
    }
    return true;
}
