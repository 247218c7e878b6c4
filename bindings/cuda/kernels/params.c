/* A kernel's arguments as a whole: a flat tuple, (values, types), or a table of addresses. */
#include "core/arrays/tensors.h"
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "core/values/lists.h"
#include "cuda/kernels/fitting.h"

/* The fast path for a plain int or float whose ctypes class has been seen before. */
static inline bool store_number(const cb_type *type, PyObject *value, uint64_t *cell) {
    if (type->kind != CB_FLOAT)
        return PyLong_CheckExact(value) && cb_fitting_int(value, type, cell);
    if (!PyFloat_CheckExact(value))
        return false;
    double wide = PyFloat_AsDouble(value);
    float narrow = (float)wide;
    *cell = 0;
    if (type == &cb_float64)
        memcpy(cell, &wide, sizeof wide);
    else
        memcpy(cell, &narrow, sizeof narrow);
    return type == &cb_float64 || !__builtin_isinf(narrow);
}

static inline void describe(cb_argument *to, cb_given kind, size_t size, cb_item item) {
    to->address = &to->given;
    to->item = item;
    to->size = (uint32_t)size;
    to->kind = (uint8_t)kind;
    to->is_read_only = to->is_strided = false;
}

static inline void describe_typed(cb_argument *to, const cb_type *type) {
    if (type == &cb_address)
        describe(to, CB_GIVEN_ADDRESS, type->size, (cb_item){0});
    else
        describe(to, CB_GIVEN_NUMBER, type->size,
                 type->kind == CB_FLOAT ? cb_number_item(CB_DL_FLOAT, type->size)
                                        : cb_number_item(CB_DL_INT, sizeof(int64_t)));
}

/* The fast path for an int or a float that has no C type. */
static inline bool store_plain_number(PyObject *value, cb_argument *to) {
    bool is_float = PyFloat_CheckExact(value);
    if (is_float)
        memcpy(to->given.bits, &(double){PyFloat_AsDouble(value)}, sizeof(double));
    else if (!PyLong_CheckExact(value) || !cb_fitting_int(value, &cb_int64, to->given.bits))
        return false;
    describe(to, CB_GIVEN_PLAIN_NUMBER, 8, cb_number_item(is_float ? CB_DL_FLOAT : CB_DL_INT, 8));
    return true;
}

/* The fast path for a NumPy scalar of 4 or 8 bytes. */
static bool store_scalar(const cb_call *call, PyObject *value, cb_argument *to) {
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, cb_is_safe(call) ? PyBUF_RECORDS_RO : PyBUF_STRIDES) < 0) {
        cb_dismiss_error();
        return false;
    }
    bool fits = !view.ndim && (view.len == 4 || view.len == 8);
    if (fits)
        *to->given.bits = cb_read_bits(view.buf, (size_t)view.len, false);
    if (fits && cb_is_safe(call))
        cb_note_format(to, view.format ? view.format : "", (size_t)view.len);
    PyBuffer_Release(&view);
    return fits;
}

/* The fast function of DLPack's table does not tell whether a tensor is read-only, but PyTorch's
 * never are. */
static inline bool has_fast_table(const cb_call *call, const cb_array_class *class) {
    return class->exchange && class->exchange->describe &&
           (class->is_of_torch || !cb_is_safe(call));
}

static inline __attribute__((always_inline)) bool
store_tensor(cb_call *call, PyObject *value, const cb_array_class *class, cb_argument *to) {
    cb_dl_tensor tensor;
    if (!cb_note_tensor(call, value, class, &tensor))
        return false;
    *to->given.bits = call->memory->address;
    describe(to, CB_GIVEN_MEMORY, sizeof(void *), cb_item_of_tensor(&tensor));
    to->is_on_device = true;
    to->is_strided = cb_is_strided(tensor.ndim, tensor.shape, tensor.strides, 1);
    return true;
}

/* The fast path for an owner of device memory, or a scalar that brings its type. */
__attribute__((noinline)) static bool store_common(cb_call *call, PyObject *value,
                                                   const cb_array_class *class, bool is_typed,
                                                   cb_argument *to) {
    describe_typed(to, &cb_address);
    if (!Py_IS_TYPE(value, cb_type_CUdeviceptr.owner_class))
        return class && class->is_never_array && !is_typed && store_scalar(call, value, to);
    *to->given.bits = ((cb_handle *)value)->value;
    cb_note_owned_memory(to, (cb_owner *)value);
    return cb_pin_argument(call, (cb_handle *)value);
}

/* The latest class of tensors, since a launch tends to have several of one class. */
typedef struct {
    PyTypeObject *type;
    const cb_array_class *class;
} seen_tensors;

/* The caller keeps the value alive. False sends it to the slow path. */
static inline __attribute__((always_inline)) bool
store_quickly(cb_call *call, PyObject *value, bool is_typed, seen_tensors *seen, cb_argument *to) {
    if (!seen->class || !Py_IS_TYPE(value, seen->type)) {
        const cb_array_class *class = cb_known_array_class(value);
        if (!class || !has_fast_table(call, class))
            return store_common(call, value, class, is_typed, to);
        *seen = (seen_tensors){Py_TYPE(value), class};
    }
    return store_tensor(call, value, seen->class, to);
}

/* The slow path. It is not inlined, so that the loop over common arguments stays in registers. */
__attribute__((noinline)) static bool store_item(const cb_site *site, size_t index, PyObject *value,
                                                 PyObject *class, cb_argument *to) {
    PyObject *strided = site->keeps || class != Py_None ? NULL : cb_unwrap_strided(value);
    if (strided && store_quickly(site->call, strided, false, &(seen_tensors){0}, to)) {
        to->is_strided = false;
        return true;
    }
    describe_typed(to, &cb_address);
    *to->given.bits = 0;
    cb_site named = *site;
    named.item = index + 1;
    return cb_store_argument(&named, value, class, to);
}

/* Gives the next parameter, or null from the first argument on that needs the slow path. */
static inline __attribute__((always_inline)) const cb_parameter *
fit_and_advance(const cb_parameter *parameter, cb_argument *argument, void **entry) {
    void *fitted = parameter ? cb_fit_quickly(parameter, argument) : NULL;
    *entry = fitted ? fitted : &argument->given;
    return fitted ? parameter + 1 : NULL;
}

/* The values are in `items`, or else in the tuple `values`. `types` is null for the flat form.
 * Unless `is_checked`, a typed number gets only its value. With a `kernel`, they must fit it. */
static inline __attribute__((always_inline)) bool
fill_table(const cb_site *site, PyObject *const *items, PyObject *values, PyObject *types,
           size_t count, void **table, bool is_checked, const cb_signature *kernel) {
    const cb_parameter *parameter = kernel && kernel->count == count ? kernel->parameters : NULL;
    cb_argument *to = cb_arguments_in(table, count);
    PyObject *previous = Py_None;
    const cb_type *type = NULL;
    seen_tensors seen = {0};
    for (size_t i = 0; i < count; i++, to++) {
        PyObject *value = values ? cb_tuple_item(values, (Py_ssize_t)i) : items[i];
        PyObject *class = types ? cb_tuple_item(types, (Py_ssize_t)i) : Py_None;
        if (class != previous)
            type = cb_table_get(&cb_ctypes_classes, (uintptr_t)(previous = class));
        bool may_be_common = !site->keeps && (class == Py_None || type == &cb_address);
        /* Each branch has its own call, from which the compiler drops the other kinds' tests. */
        if (type && CB_LIKELY(store_number(type, value, to->given.bits))) {
            if (is_checked)
                describe_typed(to, type);
            parameter = fit_and_advance(parameter, to, &table[i]);
            continue;
        }
        if (is_checked && class == Py_None && store_plain_number(value, to)) {
            parameter = fit_and_advance(parameter, to, &table[i]);
            continue;
        }
        if (may_be_common && store_quickly(site->call, value, type, &seen, to)) {
            parameter = fit_and_advance(parameter, to, &table[i]);
            continue;
        }
        if (!store_item(site, i, value, class, to))
            return false;
        table[i] = to->address;
        parameter = NULL;
    }
    return !kernel || parameter || cb_fit_arguments(site, kernel, table, count);
}

static bool is_list(PyObject *object) {
    return PyTuple_CheckExact(object) || PyTuple_Check(object) || PyList_Check(object);
}

/* A list is copied, since it may change during the call and its items must stay alive. */
static PyObject *as_tuple(const cb_site *site, PyObject *object) {
    if (CB_LIKELY(PyTuple_CheckExact(object)))
        return Py_NewRef(object);
    PyObject *tuple = is_list(object) ? PySequence_Tuple(object) : NULL;
    if (!tuple && !PyErr_Occurred())
        cb_raise_type(site, "(values, types), each a tuple", object);
    if (tuple && !site->keeps && !cb_keep_for_call(site->call, tuple))
        Py_CLEAR(tuple);
    return tuple;
}

/* Gives the number of arguments, or -1. */
static Py_ssize_t store_tuples(const cb_site *site, PyObject *values, PyObject *types, void *to) {
    Py_ssize_t count = Py_SIZE(values);
    if (types && Py_SIZE(types) != count)
        return cb_raise(site, cb_exception("LengthError"), "has %zd values but %zd types", count,
                        Py_SIZE(types)) -
               1;
    cb_site inner;
    void **table =
        (void **)cb_site_room(site, NULL, (size_t)count, CB_ROOM_PER_ARGUMENT, to, &inner);
    if (table && site->keeps)
        cb_root_of_keeps(inner.keeps)->has_arguments = true;
    return table && fill_table(&inner, NULL, values, types, (size_t)count, table, true, NULL)
               ? count
               : -1;
}

static Py_ssize_t store_list(const cb_site *site, PyObject *object, void *to) {
    PyObject *outer = as_tuple(site, object), *values = NULL, *types = NULL;
    bool is_pair = outer && Py_SIZE(outer) == 2 && is_list(cb_tuple_item(outer, 0));
    if (is_pair && (values = as_tuple(site, cb_tuple_item(outer, 0))))
        types = as_tuple(site, cb_tuple_item(outer, 1));
    Py_ssize_t count = types               ? store_tuples(site, values, types, to)
                       : outer && !is_pair ? store_tuples(site, outer, NULL, to)
                                           : -1;
    Py_XDECREF(types);
    Py_XDECREF(values);
    Py_XDECREF(outer);
    return count;
}

static bool store_kernel_params(const cb_site *site, PyObject *object, void *to) {
    if (PyLong_CheckExact(object) || !is_list(object))
        return cb_store_buffer(site, object, 0, CB_ADDRESSES, to);
    return store_list(site, object, to) >= 0;
}

/* The tuple of values, if `object` is made of exact tuples alone. Null for any other form. */
static inline PyObject *values_of(PyObject *object, PyObject **types) {
    if (!CB_LIKELY(PyTuple_CheckExact(object)))
        return NULL;
    PyObject *first = Py_SIZE(object) == 2 ? cb_tuple_item(object, 0) : NULL;
    if (!first || !PyTuple_CheckExact(first))
        return first && is_list(first) ? NULL : object;
    *types = cb_tuple_item(object, 1);
    return PyTuple_CheckExact(*types) && Py_SIZE(*types) == Py_SIZE(first) ? first : NULL;
}

/* Both tuples are exact, and of one length. */
static void **convert_tuples(const cb_site *site, PyObject *values, PyObject *types,
                             const cb_signature *kernel) {
    cb_call *call = site->call;
    size_t count = (size_t)Py_SIZE(values);
    void **table = (void **)cb_unset_scratch(call, count, CB_ROOM_PER_ARGUMENT, 16);
    cb_proceed(call,
               table &&
                   (!cb_is_safe(call)
                        ? fill_table(site, NULL, values, types, count, table, false, NULL)
                    : types ? fill_table(site, NULL, values, types, count, table, true, kernel)
                            : fill_table(site, NULL, values, NULL, count, table, true, kernel)));
    return table;
}

void **cb_in_kernel_values(cb_call *call, int index, PyObject *const *values, size_t count,
                           const cb_signature *kernel) {
    if (call->stopped)
        return NULL;
    void **table = (void **)cb_unset_scratch(call, count, CB_ROOM_PER_ARGUMENT, 16);
    cb_proceed(call, table && fill_table(CB_ARGUMENT(call, index), values, NULL, NULL, count, table,
                                         true, kernel));
    return table;
}

static void *convert_kernel_params(cb_call *call, int index, int kernel) {
    if (call->stopped)
        return NULL;
    const cb_site *site = CB_ARGUMENT(call, index);
    PyObject *object = call->args[index], *types = NULL, *values = values_of(object, &types);
    void **table = NULL;
    const cb_signature *known =
        values && cb_is_safe(call) && kernel >= 0 ? cb_known_signature(call->args[kernel]) : NULL;
    Py_ssize_t count;
    if (CB_LIKELY(values)) {
        table = convert_tuples(site, values, types, known);
        count = Py_SIZE(values);
    } else if (is_list(object)) {
        count = store_list(site, object, (void *)&table);
        cb_proceed(call, count >= 0);
    } else {
        cb_proceed(call, store_kernel_params(site, object, (void *)&table));
        return (void *)table;
    }
    /* The driver is asked about a kernel last, so that a closed argument is refused before that. */
    if (cb_is_safe(call) && !known && !call->stopped)
        cb_proceed(call, cb_check_launch(site, kernel, table, (size_t)count));
    return (void *)table;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.store_kernel_params = store_kernel_params;
    cb_hooks.store_launch_extra = cb_store_launch_extra;
    cb_hooks.convert_kernel_params = convert_kernel_params;
    cb_hooks.check_kernel_params = cb_check_node;
}
