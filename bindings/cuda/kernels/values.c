/* One argument of a kernel, as it was given. */
#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/support/twins.h"
#include "core/values/buffers.h"
#include "cuda/kernels/kernels.h"

/* The type for the `_type_` letter of a ctypes class, or null to let ctypes convert the value. */
static const cb_type *type_for_code(Py_UCS4 code) {
    static const char codes[] = "bBhHiIqQfdP";
    static const cb_type *const types[] = {&cb_bits8,   &cb_bits8,   &cb_bits16, &cb_bits16,
                                           &cb_bits32,  &cb_bits32,  &cb_bits64, &cb_bits64,
                                           &cb_float32, &cb_float64, &cb_address};
    if (code == 'l' || code == 'L')
        return sizeof(long) == sizeof(int64_t) ? &cb_bits64 : &cb_bits32;
    const char *found = code && code < 128 ? strchr(codes, (int)code) : NULL;
    return found ? types[found - codes] : NULL;
}

/* The table keeps the classes alive, so it has a limit. */
enum {
    MOST_KNOWN_CLASSES = 256
};
cb_table cb_ctypes_classes = {.has_unlocked_readers = true};
static cb_mutex known_classes_lock;

static void remember(PyObject *class, const cb_type *type) {
    cb_lock(&known_classes_lock);
    if (cb_ctypes_classes.count < MOST_KNOWN_CLASSES &&
        cb_table_put(&cb_ctypes_classes, (uintptr_t) class, (void *)(uintptr_t)type))
        Py_INCREF(class);
    cb_unlock(&known_classes_lock);
}

static bool is_ctypes_class(PyObject *class) {
    static PyObject *simple_data;
    if (!PyType_Check(class))
        return false;
    PyObject *simple = CB_READ(simple_data);
    if (!simple && !(simple = cb_publish(&simple_data, cb_import("ctypes", "_SimpleCData"))))
        PyErr_Clear();
    return simple && PyType_IsSubtype((PyTypeObject *)class,
                                      PyType_GetSlot((PyTypeObject *)simple, Py_tp_base));
}

static const cb_type *learn_type(PyObject *class) {
    PyObject *code = cb_optional_attribute(class, "_type_");
    bool is_letter = code && PyUnicode_Check(code) && PyUnicode_GetLength(code) == 1;
    const cb_type *type = is_letter ? type_for_code(PyUnicode_ReadChar(code, 0)) : NULL;
    Py_XDECREF(code);
    PyErr_Clear();
    if (type)
        remember(class, type);
    return type;
}

static bool set_size(cb_argument *to, Py_ssize_t size) {
    to->size = (uint32_t)size;
    return size >= 0;
}

/* A record's format has the names of its fields between colons. */
static bool is_big_endian(const char *format) {
    for (bool is_name = false; *format; format++) {
        is_name ^= *format == ':';
        if (!is_name && (*format == '>' || *format == '!'))
            return true;
    }
    return false;
}

__attribute__((noinline)) static void note_other_format(cb_argument *to, const char *format) {
    char letter = format[strspn(format, "@=<")];
    bool is_pointer = letter && strchr("PzZ&X", letter) && to->size == sizeof(void *);
    to->kind = is_pointer ? CB_GIVEN_ADDRESS : letter == 'T' ? CB_GIVEN_STRUCT : CB_GIVEN_BYTES;
    to->item = (cb_item){.is_swapped = letter != '&' && to->size > 1 && is_big_endian(format)};
}

void cb_note_format(cb_argument *to, const char *format, size_t size) {
    /* One more than DLPack's code. */
    static const uint8_t codes[256] = {
        ['b'] = 1 + CB_DL_INT,   ['h'] = 1 + CB_DL_INT,  ['i'] = 1 + CB_DL_INT,
        ['l'] = 1 + CB_DL_INT,   ['q'] = 1 + CB_DL_INT,  ['n'] = 1 + CB_DL_INT,
        ['B'] = 1 + CB_DL_UINT,  ['H'] = 1 + CB_DL_UINT, ['I'] = 1 + CB_DL_UINT,
        ['L'] = 1 + CB_DL_UINT,  ['Q'] = 1 + CB_DL_UINT, ['N'] = 1 + CB_DL_UINT,
        ['c'] = 1 + CB_DL_UINT,  ['?'] = 1 + CB_DL_BOOL, ['e'] = 1 + CB_DL_FLOAT,
        ['f'] = 1 + CB_DL_FLOAT, ['d'] = 1 + CB_DL_FLOAT};
    const char *letter = format + (*format == '<' || *format == '=' || *format == '@');
    bool is_complex = *letter == 'Z' && (letter[1] == 'f' || letter[1] == 'd');
    int code = is_complex ? CB_DL_COMPLEX : codes[(uint8_t)*letter] - 1;
    to->size = (uint32_t)size;
    /* ctypes gives the format "B" for a union or a packed struct. */
    if (code >= 0 && (size == 1 || *format != 'B')) {
        to->kind = CB_GIVEN_NUMBER;
        to->item = cb_number_item((uint8_t)code, size);
    } else {
        note_other_format(to, format);
    }
}

/* Stores the bytes of `value`, and releases `view`, which is its buffer. */
static bool store_buffer_bytes(const cb_site *site, PyObject *value, Py_buffer *view,
                               cb_argument *to) {
    Py_ssize_t size = view->len;
    cb_note_format(to, view->format ? view->format : "", (size_t)size);
    if (view->ndim) {
        to->kind = CB_GIVEN_STRUCT;
        to->item = (cb_item){.is_swapped = to->item.is_swapped};
    }
    /* A struct's kernelParams follow later changes of a ctypes value, as in cuda.bindings. */
    bool is_copied = (!site->keeps || view->readonly) && (size_t)size <= sizeof(uint64_t);
    if (is_copied)
        memcpy(to->given.bits, view->buf, (size_t)size);
    PyBuffer_Release(view);
    return set_size(to, is_copied ? size : cb_lock_buffer(site, value, 0, (void *)&to->address));
}

static bool store_bytes_of(const cb_site *site, PyObject *value, cb_argument *to) {
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_ANY_CONTIGUOUS | PyBUF_FORMAT) < 0)
        return cb_reraise(site);
    return store_buffer_bytes(site, value, &view, to);
}

/* Whether `value` is a NumPy or ctypes scalar. If so, the caller releases `view`. */
static bool is_scalar(PyObject *value, Py_buffer *view) {
    if (!PyObject_CheckBuffer(value))
        return false;
    if (PyObject_GetBuffer(value, view, PyBUF_RECORDS_RO) < 0) {
        cb_dismiss_error();
        return false;
    }
    if (view->ndim == 0)
        return true;
    PyBuffer_Release(view);
    return false;
}

static void note_type(cb_argument *to, const cb_type *type) {
    to->size = type->size;
    to->kind = type->kind == CB_STRUCT ? CB_GIVEN_STRUCT : CB_GIVEN_HANDLE;
    if (type->traits & CB_NUMBER && !(type->traits & CB_ARRAY_PROTOCOL)) {
        to->kind = CB_GIVEN_NUMBER;
        to->item = cb_number_item(type->is_signed ? CB_DL_INT : CB_DL_UINT, type->size);
    }
}

static bool store_our_struct(const cb_site *site, cb_struct *value, cb_argument *to) {
    const cb_type *type = value->type;
    note_type(to, type);
    if (site->keeps) {
        to->address = value->data;
        return cb_site_keep(site, (void *)&to->address, (PyObject *)value);
    }
    to->address = cb_scratch(site->call, 1, type->size, type->alignment);
    return to->address && cb_store_struct(site, type, (PyObject *)value, to->address);
}

void cb_note_owned_memory(cb_argument *to, const cb_owner *owner) {
    to->kind = CB_GIVEN_MEMORY;
    to->is_on_device = owner->handle.type != &cb_host_memory;
    to->is_read_only = owner->is_read_only;
    if (owner->array) {
        to->item = owner->array->item;
        to->is_strided = owner->array->layout.is_strided;
    }
}

static bool is_owned_memory(cb_handle *handle) {
    return cb_owner_with_state(&handle->state) &&
           (handle->type == &cb_host_memory || handle->type->traits & CB_ARRAY_PROTOCOL);
}

static bool store_handle(const cb_site *site, cb_handle *handle, cb_argument *to) {
    const cb_type *type = handle->type;
    note_type(to, type);
    if (is_owned_memory(handle))
        cb_note_owned_memory(to, (cb_owner *)handle);
    if (site->keeps && cb_is_view(handle)) {
        to->address = cb_handle_slot(handle);
        return true;
    }
    return cb_store_handle(site, type, (PyObject *)handle, to->given.bits);
}

/* Keeps an integer's true value, of which its C type may show only the low bytes. */
static bool store_exact_integer(PyObject *value, cb_argument *to) {
    PyObject *number = PyNumber_Index(value);
    int overflow = 0;
    *to->given.bits = number ? (uint64_t)PyLong_AsLongLongAndOverflow(number, &overflow) : 0;
    to->item = cb_number_item(overflow ? CB_DL_UINT : CB_DL_INT, sizeof(uint64_t));
    if (overflow && (*to->given.bits = PyLong_AsUnsignedLongLong(number), PyErr_Occurred())) {
        PyErr_Clear();
        memcpy(&to->given.bits[1], &(double){PyLong_AsDouble(number)}, sizeof(double));
        to->item.bits = 128;
    }
    Py_XDECREF(number);
    return !PyErr_Occurred();
}

static bool store_typed_integer(const cb_site *site, const cb_type *type, PyObject *value,
                                cb_argument *to) {
    to->size = type->size;
    to->kind = CB_GIVEN_NUMBER;
    to->item = cb_number_item(CB_DL_UINT, type->size);
    return cb_store(site, type, value, to->given.bits) &&
           (cb_as_handle(value) || !PyIndex_Check(value) || store_exact_integer(value, to));
}

/* A status module checks nothing, so it asks an array only for its address. */
static bool may_be_checked(const cb_site *site) {
    return site->keeps || cb_is_safe(site->call);
}

static bool is_real(PyObject *value) {
    return !PyIndex_Check(value) && cb_has_slot(value, Py_nb_float);
}

static bool store_plain_number(const cb_site *site, PyObject *value, cb_argument *to) {
    to->kind = CB_GIVEN_PLAIN_NUMBER;
    if (PyIndex_Check(value)) {
        bool stored = store_exact_integer(value, to) || cb_reraise(site);
        to->item.code = PyBool_Check(value) ? CB_DL_BOOL : to->item.code;
        return stored;
    }
    const cb_type *type = PyComplex_Check(value) ? &cb_complex128 : &cb_float64;
    to->item = cb_number_item(type == &cb_float64 ? CB_DL_FLOAT : CB_DL_COMPLEX, type->size);
    return cb_store_float(site, type, value, &to->given);
}

static bool fits_32_bits(PyObject *number) {
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return !overflow && value >= INT32_MIN && value <= UINT32_MAX;
}

/* Each `try_` function gives 1 if it has stored the value, 0 if that is of another kind, or -1. */

/* An enum.Enum, or a member of ours or NVIDIA's, which are ints with the same attributes. */
static int try_enum(const cb_site *site, PyObject *value, cb_argument *to) {
    PyObject *members = cb_optional_attribute((PyObject *)Py_TYPE(value), "__members__");
    if (!members)
        return PyErr_Occurred() ? -1 : 0;
    Py_DECREF(members);
    PyObject *number =
        PyLong_Check(value) ? Py_NewRef(value) : PyObject_GetAttrString(value, "value");
    bool is_plain = number && may_be_checked(site) &&
                    (PyFloat_Check(number) || (PyLong_Check(number) && !fits_32_bits(number)));
    bool stored = number && (is_plain ? store_plain_number(site, number, to)
                                      : store_typed_integer(site, &cb_bits32, number, to));
    Py_XDECREF(number);
    return stored ? 1 : -1;
}

/* A buffer that is one value: an array of ctypes, or a lone structured item of NumPy. */
static int try_compound(const cb_site *site, PyObject *value, cb_argument *to) {
    Py_buffer view;
    if (!PyObject_CheckBuffer(value) || PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO) < 0) {
        cb_dismiss_error();
        return 0;
    }
    bool is_one = view.len == view.itemsize && view.format && *view.format == 'T';
    PyBuffer_Release(&view);
    if (!is_one && !is_ctypes_class((PyObject *)Py_TYPE(value)))
        return 0;
    return store_bytes_of(site, value, to) ? 1 : -1;
}

static bool is_numpy_scalar_class(PyObject *class) {
    return PyType_Check(class) && PyObject_HasAttrString(class, "tobytes") &&
           PyObject_HasAttrString(class, "dtype") &&
           !PyType_IsSubtype((PyTypeObject *)class, &PyBytes_Type) &&
           !PyType_IsSubtype((PyTypeObject *)class, &PyUnicode_Type);
}

/* For NumPy scalars such as bfloat16 and the 8-bit floats, whose buffers have no format. */
static int try_formatless_scalar(const cb_site *site, PyObject *value, cb_argument *to) {
    PyObject *dimensions = is_numpy_scalar_class((PyObject *)Py_TYPE(value))
                               ? cb_optional_attribute(value, "ndim")
                               : NULL;
    PyObject *bytes = dimensions && PyObject_Not(dimensions) > 0
                          ? PyObject_CallMethod(value, "tobytes", NULL)
                          : NULL;
    int found = bytes ? (store_bytes_of(site, bytes, to) ? 1 : -1) : PyErr_Occurred() ? -1 : 0;
    if (found > 0 && to->size <= 2 && !PyIndex_Check(value) && cb_has_slot(value, Py_nb_float)) {
        to->kind = CB_GIVEN_NUMBER;
        to->item = cb_number_item(CB_DL_OPAQUE, to->size);
        memcpy(&to->given.bits[1], &(double){PyFloat_AsDouble(value)}, sizeof(double));
        found = PyErr_Occurred() ? -1 : 1;
    }
    Py_XDECREF(bytes);
    Py_XDECREF(dimensions);
    return found;
}

static int try_foreign_struct(const cb_site *site, PyObject *value, cb_argument *to) {
    void *address = NULL;
    if (cb_call_get_ptr(value, &address) < 0)
        return cb_reraise(site) - 1;
    if (!address)
        return 0;
    to->address = address;
    to->kind = CB_GIVEN_UNSIZED;
    const cb_type *type = cb_type_of_twin(Py_TYPE(value));
    if (type)
        note_type(to, type);
    return cb_site_keep(site, (void *)&to->address, value) ? 1 : -1;
}

static bool is_array_class(PyObject *value) {
    const cb_array_class *known = cb_known_array_class(value);
    cb_array_class class = known ? *known : cb_learn_array_class(Py_TYPE(value));
    return class.exchange || class.has_interface;
}

static int try_array(const cb_site *site, PyObject *value, cb_argument *to) {
    cb_array array;
    if (!may_be_checked(site))
        return cb_store_array(site, value, 0, CB_DEVICE_ONLY, to->given.bits);
    int found = cb_store_and_describe_array(site, value, CB_DEVICE_ONLY, to->given.bits, &array);
    if (found > 0) {
        to->kind = CB_GIVEN_MEMORY;
        to->item = array.item;
        to->is_on_device = !array.on_host;
        to->is_read_only = array.is_read_only;
        to->is_strided = array.layout.is_strided;
    }
    return found;
}

/* A NumPy array passes for a pointer if its memory is pinned. */
static bool store_host_array(const cb_site *site, PyObject *value, cb_argument *to) {
    Py_buffer view;
    bool is_pinned = false;
    if (PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO) == 0) {
        cb_note_format(to, view.format ? view.format : "", (size_t)view.itemsize);
        to->size = sizeof(void *);
        to->kind = CB_GIVEN_MEMORY;
        to->is_read_only = view.readonly;
        to->is_strided = !PyBuffer_IsContiguous(&view, 'C');
        is_pinned = cb_hooks.is_pinned((uintptr_t)view.buf);
        PyBuffer_Release(&view);
    }
    cb_dismiss_error();
    if (is_pinned)
        return cb_store_buffer(site, value, 0, CB_DEVICE_ONLY, to->given.bits);
    return cb_raise(site, PyExc_TypeError,
                    "the array is on the CPU. A kernel takes a GPU array, a pinned one, or a value "
                    "with a C type, such as numpy.float32(1), a NumPy record or a ctypes array");
}

bool cb_refuse_plain_number(const cb_site *site, const char *given) {
    return cb_raise(site, PyExc_TypeError,
                    "expected a kernel argument with a C type, such as ctypes.c_int(1) or "
                    "numpy.float32(1), not %s%s",
                    given,
                    cb_is_safe(site->call) ? ": the kernel's image does not state this type" : "");
}

static bool store_self_typed(const cb_site *site, PyObject *value, cb_argument *to) {
    if (value == Py_None)
        return true;
    if (cb_as_handle(value))
        return store_handle(site, (cb_handle *)value, to);
    Py_buffer scalar;
    if (!is_array_class(value) && is_scalar(value, &scalar)) {
        bool is_long_double = scalar.format && *scalar.format == 'g'; /* no GPU has that type */
        if (!is_long_double)
            return store_buffer_bytes(site, value, &scalar, to);
        PyBuffer_Release(&scalar);
        return store_plain_number(site, value, to);
    }
    if (cb_as_struct(value))
        return store_our_struct(site, (cb_struct *)value, to);
    int found = try_array(site, value, to);
    (void)(found || (found = try_compound(site, value, to)) ||
           (found = try_enum(site, value, to)) || (found = try_foreign_struct(site, value, to)) ||
           (found = try_formatless_scalar(site, value, to)));
    if (found)
        return found > 0;
    if (PyObject_HasAttrString(value, "__array_interface__"))
        return store_host_array(site, value, to);
    if (may_be_checked(site) && (PyIndex_Check(value) || is_real(value) || PyComplex_Check(value)))
        return store_plain_number(site, value, to);
    return cb_raise_type(site,
                         "a kernel argument with a C type, such as ctypes.c_int(1) or "
                         "numpy.float32(1)",
                         value);
}

static bool store_pointer(const cb_site *site, PyObject *value, cb_argument *to) {
    uint64_t *cell = to->given.bits;
    cb_handle *handle = cb_as_handle(value);
    if (handle && is_owned_memory(handle))
        return store_handle(site, handle, to);
    if (value == Py_None ||
        (handle && handle->type->traits & CB_ARRAY_PROTOCOL && !cb_is_view(handle)))
        return cb_store_buffer(site, value, 0, 0, cell);
    void *address;
    bool is_number = PyLong_Check(value), is_array = !handle && !is_number && is_array_class(value);
    int found = is_number || is_array ? 0 : cb_call_get_ptr(value, &address);
    if (found > 0) {
        *cell = (uintptr_t)address;
        return cb_site_keep(site, cell, value);
    }
    if (!found && !is_number)
        found = try_array(site, value, to);
    if (found)
        return found > 0;
    if (!cb_is_address(value))
        return cb_raise_type(site, "an address for c_void_p", value);
    return cb_store_integer(site, &cb_bits64, value, cell);
}

/* NumPy would cut off a fraction, parse a text, and take None for NaN. */
static bool check_number_for(const cb_site *site, PyTypeObject *class, PyObject *value) {
    if (PyType_GetSlot(class, Py_nb_index) && is_real(value))
        return cb_raise_type(site, "an integer kernel argument", value);
    return !PyType_GetSlot(class, Py_nb_float) || PyNumber_Check(value) ||
           cb_raise_type(site, "a number", value);
}

/* c_bool, c_char, NumPy's float16 and the like. */
static bool store_through_class(const cb_site *site, PyObject *class, PyObject *value,
                                cb_argument *to) {
    if (!check_number_for(site, (PyTypeObject *)class, value))
        return false;
    PyObject *instance = PyObject_CallFunctionObjArgs(class, value, NULL);
    bool stored = instance ? store_self_typed(site, instance, to) &&
                                 (site->keeps || cb_keep_for_call(site->call, instance))
                           : cb_reraise(site);
    Py_XDECREF(instance);
    return stored;
}

static bool store_as(const cb_site *site, const cb_type *type, PyObject *value, cb_argument *to) {
    if (type == &cb_address)
        return store_pointer(site, value, to);
    if (type->kind != CB_FLOAT)
        return is_real(value) ? cb_raise_type(site, "an integer kernel argument", value)
                              : store_typed_integer(site, type, value, to);
    to->size = type->size;
    to->kind = CB_GIVEN_NUMBER;
    to->item = cb_number_item(CB_DL_FLOAT, type->size);
    return cb_store_float(site, type, value, to->given.bits);
}

static bool store_plain_value(const cb_site *site, PyObject *value, PyObject *class,
                              const cb_type *type, cb_argument *to) {
    return type ? store_as(site, type, value, to) : store_through_class(site, class, value, to);
}

bool cb_store_argument(const cb_site *site, PyObject *value, PyObject *class, cb_argument *to) {
    PyObject *strided = cb_unwrap_strided(value);
    if (strided) {
        bool stored = cb_store_argument(site, strided, class, to);
        to->is_strided = false;
        return stored;
    }
    if (class == Py_None)
        return store_self_typed(site, value, to);
    const cb_type *type = cb_table_get(&cb_ctypes_classes, (uintptr_t) class);
    if (!type && !is_ctypes_class(class) && !is_numpy_scalar_class(class))
        return cb_raise(site, PyExc_TypeError, "%R is no type of ctypes or NumPy, nor None", class);
    if (PyObject_TypeCheck(value, (PyTypeObject *)class))
        return store_self_typed(site, value, to);
    type = type ? type : learn_type(class);
    if (!cb_is_ctypes(value, "_SimpleCData"))
        return store_plain_value(site, value, class, type, to);
    PyObject *plain = PyObject_GetAttrString(value, "value");
    bool stored = plain && store_plain_value(site, plain, class, type, to);
    Py_XDECREF(plain);
    return stored;
}
