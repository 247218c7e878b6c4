#include "cuda/kernel_params.h"

#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "core/values/lists.h"

/* By the `_type_` letter of a ctypes class. Null: ctypes itself converts. */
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

/* The ctypes classes seen so far, to their types. The table keeps them alive, so it has a limit. */
enum {
    MOST_KNOWN_CLASSES = 256
};
static cb_table known_classes = {.has_unlocked_readers = true};
static cb_mutex known_classes_lock;

static inline const cb_type *known_type(const PyObject *class) {
    return cb_table_get(&known_classes, (uintptr_t) class);
}

static void remember(PyObject *class, const cb_type *type) {
    cb_lock(&known_classes_lock);
    if (known_classes.count < MOST_KNOWN_CLASSES &&
        cb_table_put(&known_classes, (uintptr_t) class, type))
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

/* Takes `view`, which is of `value`. */
static Py_ssize_t store_view(const cb_site *site, PyObject *value, Py_buffer *view, uint64_t *cell,
                             void **argument) {
    /* A struct's kernelParams follow later changes of a ctypes value, as in cuda.bindings. */
    Py_ssize_t size = view->len;
    bool copied = !site->keeps && (size_t)size <= sizeof *cell;
    if (copied)
        memcpy(cell, view->buf, (size_t)size);
    PyBuffer_Release(view);
    return copied ? size : cb_lock_buffer(site, value, 0, argument);
}

static Py_ssize_t store_bytes_of(const cb_site *site, PyObject *value, uint64_t *cell,
                                 void **argument) {
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_ANY_CONTIGUOUS) < 0)
        return cb_reraise(site) - 1;
    return store_view(site, value, &view, cell, argument);
}

/* The commonest self-typed value: a NumPy or ctypes scalar. If so, the caller releases `view`. */
static bool is_scalar(PyObject *value, Py_buffer *view) {
    if (!PyObject_CheckBuffer(value))
        return false;
    if (PyObject_GetBuffer(value, view, PyBUF_STRIDES) < 0) {
        PyErr_Clear();
        return false;
    }
    if (view->ndim == 0)
        return true;
    PyBuffer_Release(view);
    return false;
}

static Py_ssize_t store_our_struct(const cb_site *site, cb_struct *value, void **argument) {
    const cb_type *type = value->type;
    if (site->keeps) {
        *argument = value->data;
        return cb_site_keep(site, argument, (PyObject *)value) ? (Py_ssize_t)type->size : -1;
    }
    *argument = cb_scratch(site->call, 1, type->size, type->alignment);
    return *argument && cb_store_struct(site, type, (PyObject *)value, *argument)
               ? (Py_ssize_t)type->size
               : -1;
}

/* An enum.Enum, or a member of ours or NVIDIA's, which are ints with the same attributes. */
static int store_enum(const cb_site *site, PyObject *value, uint64_t *cell) {
    PyObject *members = cb_optional_attribute((PyObject *)Py_TYPE(value), "__members__");
    if (!members)
        return PyErr_Occurred() ? -1 : 0;
    Py_DECREF(members);
    PyObject *number =
        PyLong_Check(value) ? Py_NewRef(value) : PyObject_GetAttrString(value, "value");
    bool stored = number && cb_store_integer(site, &cb_bits32, number, cell);
    Py_XDECREF(number);
    return stored ? 1 : -1;
}

/* A buffer that is one value: an array of ctypes, or a lone structured item of NumPy. */
static bool is_one_value(PyObject *value) {
    Py_buffer view;
    if (!PyObject_CheckBuffer(value) || PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    bool is_one = view.len == view.itemsize && view.format && *view.format == 'T';
    PyBuffer_Release(&view);
    return is_one || is_ctypes_class((PyObject *)Py_TYPE(value));
}

Py_ssize_t cb_store_self_typed(const cb_site *site, PyObject *value, uint64_t *cell,
                               void **argument) {
    *argument = cell;
    Py_buffer scalar;
    if (is_scalar(value, &scalar))
        return store_view(site, value, &scalar, cell, argument);
    cb_handle *handle = cb_as_handle(value);
    if (handle && site->keeps && cb_is_view(handle)) {
        *argument = cb_handle_slot(handle);
        return handle->type->size;
    }
    if (handle)
        return cb_store_handle(site, handle->type, value, cell) ? (Py_ssize_t)handle->type->size
                                                                : -1;
    if (cb_as_struct(value))
        return store_our_struct(site, (cb_struct *)value, argument);
    if (is_one_value(value))
        return store_bytes_of(site, value, cell, argument);
    int found = store_enum(site, value, cell);
    if (found)
        return found > 0 ? (Py_ssize_t)sizeof(int) : -1;
    found = cb_call_get_ptr(value, argument);
    if (found < 0)
        return cb_reraise(site) - 1;
    if (found && *argument)
        return cb_site_keep(site, argument, value) ? 0 : -1;
    return cb_raise_type(site,
                         "a kernel argument with a C type, such as ctypes.c_int(1) or "
                         "numpy.float32(1)",
                         value) -
           1;
}

static bool store_pointer(const cb_site *site, PyObject *value, uint64_t *cell) {
    cb_handle *handle = cb_as_handle(value);
    if (value == Py_None ||
        (handle && handle->type->traits & CB_ARRAY_PROTOCOL && !cb_is_view(handle)))
        return cb_store_buffer(site, value, 0, 0, cell);
    void *address;
    int found = PyLong_Check(value) ? 0 : cb_call_get_ptr(value, &address);
    if (found > 0) {
        *cell = (uintptr_t)address;
        return cb_site_keep(site, cell, value);
    }
    if (!found && !PyLong_Check(value))
        found = cb_store_gpu_array(site, value, cell);
    if (found)
        return found > 0;
    if (!cb_is_address(value))
        return cb_raise_type(site, "an address for c_void_p", value);
    return cb_store_integer(site, &cb_bits64, value, cell);
}

/* c_bool, c_char, c_wchar and the like. */
static bool store_through_ctypes(const cb_site *site, PyObject *class, PyObject *value,
                                 uint64_t *cell, void **argument) {
    PyObject *instance = PyObject_CallFunctionObjArgs(class, value, NULL);
    bool stored = instance ? store_bytes_of(site, instance, cell, argument) >= 0 &&
                                 (site->keeps || cb_keep_for_call(site->call, instance))
                           : cb_reraise(site);
    Py_XDECREF(instance);
    return stored;
}

/* Apart, so that the loop over plain arguments stays in registers. */
__attribute__((noinline)) static bool store_typed(const cb_site *site, PyObject *class,
                                                  PyObject *value, uint64_t *cell,
                                                  void **argument) {
    if (class == Py_None)
        return cb_store_self_typed(site, value, cell, argument) >= 0;
    const cb_type *type = known_type(class);
    if (!type && !is_ctypes_class(class))
        return cb_raise(site, PyExc_TypeError, "%R is neither a ctypes type nor None", class);
    if (PyObject_TypeCheck(value, (PyTypeObject *)class))
        return store_bytes_of(site, value, cell, argument) >= 0;
    if (!type && !(type = learn_type(class)))
        return store_through_ctypes(site, class, value, cell, argument);
    if (type == &cb_address)
        return store_pointer(site, value, cell);
    if (type->kind == CB_INTEGER && !PyIndex_Check(value) && cb_has_slot(value, Py_nb_float))
        return cb_raise_type(site, "an integer kernel argument", value);
    return cb_store(site, type, value, cell);
}

/* A plain int or float of a type seen before, which is nearly every argument. */
static inline bool store_plain(const cb_type *type, PyObject *value, uint64_t *cell) {
    if (!type)
        return false;
    if (type->kind != CB_FLOAT)
        return PyLong_CheckExact(value) && cb_fitting_int(value, type, cell);
    if (!PyFloat_CheckExact(value))
        return false;
    double wide = PyFloat_AsDouble(value);
    float narrow = (float)wide;
    if (type == &cb_float64)
        memcpy(cell, &wide, sizeof wide);
    else
        memcpy(cell, &narrow, sizeof narrow);
    return type == &cb_float64 || !__builtin_isinf(narrow);
}

/* `arguments` has room for the addresses, and after them for a cell each. */
static inline bool fill_pairs(const cb_site *site, PyObject *values, PyObject *types,
                              void **arguments) {
    Py_ssize_t count = Py_SIZE(values);
    uint64_t *cells = (uint64_t *)(arguments + count);
    PyObject *previous = Py_None;
    const cb_type *type = NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *class = cb_tuple_item(types, i), *value = cb_tuple_item(values, i);
        if (class != previous)
            type = known_type(previous = class);
        arguments[i] = &cells[i];
        if (!CB_LIKELY(store_plain(type, value, &cells[i])) &&
            !store_typed(site, class, value, &cells[i], &arguments[i]))
            return false;
    }
    return true;
}

static bool store_pairs(const cb_site *site, PyObject *values, PyObject *types, void *to) {
    Py_ssize_t count = Py_SIZE(values);
    if (Py_SIZE(types) != count)
        return cb_raise(site, cb_exception("LengthError"), "has %zd values but %zd types", count,
                        Py_SIZE(types));
    cb_site inner;
    void **arguments =
        (void **)cb_site_room(site, NULL, (size_t)count, 2 * sizeof(void *), to, &inner);
    return arguments && fill_pairs(&inner, values, types, arguments);
}

static PyObject *as_tuple(const cb_site *site, PyObject *object) {
    if (CB_LIKELY(PyTuple_CheckExact(object)))
        return Py_NewRef(object);
    if (PyTuple_Check(object) || PyList_Check(object))
        return PySequence_Tuple(object);
    cb_raise_type(site, "(values, types), each a tuple", object);
    return NULL;
}

static bool store_kernel_params(const cb_site *site, PyObject *object, void *to) {
    if (PyLong_CheckExact(object))
        return cb_store_integer(site, &cb_address, object, to);
    if (!PyTuple_CheckExact(object) && !PyTuple_Check(object) && !PyList_Check(object))
        return cb_store_buffer(site, object, 0, CB_ADDRESSES, to);
    PyObject *pair = as_tuple(site, object), *values = NULL, *types = NULL;
    if (pair && Py_SIZE(pair) != 2)
        cb_raise(site, PyExc_TypeError, "expected (values, types), not %zd items", Py_SIZE(pair));
    else if (pair && (values = as_tuple(site, PyTuple_GetItem(pair, 0))))
        types = as_tuple(site, PyTuple_GetItem(pair, 1));
    bool stored = types && store_pairs(site, values, types, to);
    Py_XDECREF(types);
    Py_XDECREF(values);
    Py_XDECREF(pair);
    return stored;
}

static bool is_flat(PyObject *object) {
    if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object))
        return false;
    PyObject *first = Py_SIZE(object) == 2 ? PySequence_GetItem(object, 0) : NULL;
    bool is_pair = first && (PyTuple_Check(first) || PyList_Check(first));
    Py_XDECREF(first);
    return !is_pair;
}

static void *convert_kernel_params(cb_call *call, int index, int kernel) {
    if (call->stopped)
        return NULL;
    const cb_site *site = CB_ARGUMENT(call, index);
    PyObject *object = call->args[index];
    void **arguments = NULL;
    if (CB_LIKELY(PyTuple_CheckExact(object) && Py_SIZE(object) == 2)) {
        PyObject *values = cb_tuple_item(object, 0), *types = cb_tuple_item(object, 1);
        if (CB_LIKELY(PyTuple_CheckExact(values) && PyTuple_CheckExact(types) &&
                      Py_SIZE(values) == Py_SIZE(types))) {
            arguments = (void **)cb_scratch(call, (size_t)Py_SIZE(values), 2 * sizeof(void *), 16);
            cb_proceed(call, arguments && fill_pairs(site, values, types, arguments));
            return (void *)arguments;
        }
    }
    cb_proceed(call, cb_is_safe(call) && is_flat(object)
                         ? cb_store_flat_params(site, object, kernel, (void *)&arguments)
                         : store_kernel_params(site, object, (void *)&arguments));
    return (void *)arguments;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.store_kernel_params = store_kernel_params;
    cb_hooks.store_launch_extra = cb_store_launch_extra;
    cb_hooks.convert_kernel_params = convert_kernel_params;
}
