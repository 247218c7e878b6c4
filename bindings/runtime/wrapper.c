#include "runtime/wrapper.h"

#include "runtime/buffers.h"
#include "runtime/errors.h"
#include "runtime/kernel_params.h"
#include "runtime/lists.h"

uint64_t cb_in_any(cb_call *call, int index, const cb_type *type) {
    PyObject *object = call->args[index];
    uint64_t bits = 0;
    if (PyLong_CheckExact(object) && cb_fitting_int(object, type, &bits))
        return bits;
    if (Py_IS_TYPE(object, type->owner_class) && cb_pin_argument(call, (cb_handle *)object))
        return ((cb_handle *)object)->value;
    bits = 0;
    cb_in_value(call, index, type, &bits);
    return bits;
}

#define CONVERT(store, ...)                                                                        \
    if (CB_LIKELY(!call->stopped))                                                                 \
    cb_proceed(call, store(CB_ARGUMENT(call, index), __VA_ARGS__))

void cb_in_value(cb_call *call, int index, const cb_type *type, void *to) {
    CONVERT(cb_store, type, call->args[index], to);
}

const char *cb_in_string(cb_call *call, int index, unsigned usage) {
    const char *text = NULL;
    CONVERT(cb_store_string, call->args[index], usage, &text);
    return text;
}

/* Addresses are the common case in a loop that has been tuned, so they go first. */
static inline bool is_plain_address(PyObject *object, void **address) {
    uint64_t bits;
    if (!PyLong_CheckExact(object) || !cb_fitting_int(object, &cb_address, &bits))
        return false;
    *address = (void *)bits;
    return true;
}

void *cb_in_buffer(cb_call *call, int index, size_t size, unsigned usage) {
    void *address = NULL;
    if (!is_plain_address(call->args[index], &address))
        CONVERT(cb_store_buffer, call->args[index], size, usage, &address);
    return address;
}

void *cb_in_list(cb_call *call, int index, const cb_type *item, size_t count, unsigned usage) {
    void *items = NULL;
    cb_site site = {.call = call, .index = index, .write_back = usage & CB_WRITTEN};
    if (!call->stopped)
        cb_proceed(call, cb_store_list(&site, item, call->args[index], count, usage, &items));
    return items;
}

static bool is_flat(PyObject *object) {
    if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object))
        return false;
    PyObject *first = Py_SIZE(object) == 2 ? PySequence_GetItem(object, 0) : NULL;
    bool is_pair =
        first && (PyTuple_CheckExact(first) || PyTuple_Check(first) || PyList_Check(first));
    Py_XDECREF(first);
    return !is_pair;
}

void *cb_in_kernel_params(cb_call *call, int index, int kernel) {
    void *arguments = NULL;
    if (is_plain_address(call->args[index], &arguments) || call->stopped)
        return arguments;
    const cb_site *site = CB_ARGUMENT(call, index);
    PyObject *object = call->args[index];
    cb_proceed(call, call->safe && is_flat(object)
                         ? cb_store_flat_params(site, object, kernel, &arguments)
                         : cb_store_kernel_params(site, object, &arguments));
    return arguments;
}

void *cb_in_launch_extra(cb_call *call, int index) {
    void *extra = NULL;
    if (!is_plain_address(call->args[index], &extra))
        CONVERT(cb_store_launch_extra, call->args[index], &extra);
    return extra;
}

void *cb_out_list(cb_call *call, const cb_type *item, size_t count, unsigned usage) {
    if (call->stopped || (!count && usage & CB_NULLABLE))
        return NULL;
    void *items = cb_scratch(call, count, item->size, item->alignment);
    cb_proceed(call, items);
    return items;
}

void *cb_out_bytes(cb_call *call, int size_index, size_t size) {
    /* The driver takes the room for a NUL for granted. */
    if (!size && !call->stopped)
        cb_proceed(call, cb_raise(CB_ARGUMENT(call, size_index), cb_exception("LengthError"),
                                  "must be at least 1"));
    char *text = cb_out_list(call, &cb_uint8, size, 0);
    return text ? memset(text, ' ', size) : NULL;
}

cb_struct *cb_out_struct(cb_call *call, const cb_type *type) {
    static cb_struct nothing; /* so that the wrapper can read `data` without a branch */
    if (call->stopped)
        return &nothing;
    cb_struct *value = cb_new_struct(type);
    bool held = value && cb_hold(call, (PyObject *)value);
    Py_XDECREF((PyObject *)value);
    return cb_proceed(call, held) ? value : &nothing;
}

void cb_return_value(cb_call *call, int position, const cb_type *type, const void *value) {
    if (CB_LIKELY(!call->stopped))
        cb_set_output(call, position, cb_load(type, value));
}

void cb_return_list(cb_call *call, int position, const cb_type *item, const void *items,
                    size_t count) {
    if (!call->stopped)
        cb_set_output(call, position, cb_load_list(item, items, count));
}

void cb_return_bytes(cb_call *call, int position, const void *bytes, size_t size) {
    if (!call->stopped)
        cb_set_output(call, position, PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size));
}

void cb_return_struct(cb_call *call, int position, cb_struct *value) {
    if (!call->stopped && cb_proceed(call, cb_adopt(call, value, value->type, value->data, false)))
        cb_set_output(call, position, Py_NewRef((PyObject *)value));
}

void cb_return_updated(cb_call *call, int position, int index, const cb_type *type,
                       const void *value) {
    if (!value)
        return;
    cb_handle *given = cb_as_handle(call->args[index]);
    if (given && given->type == type)
        memcpy(cb_handle_slot(given), value, type->size);
    cb_return_value(call, position, type, value);
}

void cb_adopt_argument(cb_call *call, int index, const cb_type *type) {
    cb_struct *given = cb_as_struct(call->args[index]);
    if (given && !call->stopped)
        cb_proceed(call, cb_adopt(call, given->root, type, given->data, true));
}
