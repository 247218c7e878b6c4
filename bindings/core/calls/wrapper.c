#include "core/calls/wrapper.h"

#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "core/values/lists.h"

__attribute__((noinline)) static uint64_t convert_any(cb_call *call, int index,
                                                      const cb_type *type) {
    PyObject *object = call->args[index];
    uint64_t bits;
    if (PyLong_CheckExact(object) && cb_fitting_int(object, type, &bits))
        return cb_note_value(call, index, bits);
    bits = 0;
    cb_in_value(call, index, type, &bits);
    return bits;
}

uint64_t cb_in_any(cb_call *call, int index, const cb_type *type) {
    PyObject *object = call->args[index];
    if ((Py_IS_TYPE(object, type->owner_class) || Py_IS_TYPE(object, CB_READ(type->alias_class))) &&
        cb_pin_argument(call, (cb_handle *)object))
        return cb_note_value(call, index, ((cb_handle *)object)->value);
    return convert_any(call, index, type);
}

#define CONVERT(store, ...)                                                                        \
    if (CB_LIKELY(!call->stopped))                                                                 \
    cb_proceed(call, store(CB_ARGUMENT(call, index), __VA_ARGS__))

/* True for an int, an enum's member or a handle that is only a number, if it fits. */
static bool is_plain_number(PyObject *object, const cb_type *type, uint64_t *bits) {
    if (type->kind == CB_SCALAR &&
        (Py_IS_TYPE(object, type->python) || Py_IS_TYPE(object, CB_READ(type->alias_class)))) {
        *bits = cb_handle_value((cb_handle *)object);
        return true;
    }
    bool is_int = PyLong_CheckExact(object)
                      ? type->kind == CB_INTEGER || type->kind == CB_SCALAR || type->kind == CB_ENUM
                      : type->kind == CB_ENUM && Py_IS_TYPE(object, type->python);
    return is_int && cb_fitting_int(object, type, bits);
}

void cb_in_value(cb_call *call, int index, const cb_type *type, void *to) {
    uint64_t bits;
    if (is_plain_number(call->args[index], type, &bits)) {
        cb_write_bits(to, type->size, cb_note_value(call, index, bits));
        return;
    }
    CONVERT(cb_store, type, call->args[index], to);
    if (type->kind != CB_STRUCT)
        cb_note_value(call, index, cb_read_bits(to, type->size, type->is_signed));
}

/* Null, with no exception, unless it is a str or bytes with no NUL. */
static const char *plain_text(PyObject *object) {
    Py_ssize_t length = 0;
    const char *text = NULL;
    if (PyBytes_CheckExact(object)) {
        text = PyBytes_AsString(object);
        length = Py_SIZE(object);
    } else if (PyUnicode_CheckExact(object) && !(text = PyUnicode_AsUTF8AndSize(object, &length))) {
        PyErr_Clear();
    }
    return text && strlen(text) == (size_t)length ? text : NULL;
}

const char *cb_in_string(cb_call *call, int index, unsigned usage) {
    PyObject *object = call->args[index];
    const char *text = NULL;
    /* The caller keeps the argument alive, so plain text needs no reference. */
    if (!call->stopped && (!(usage & CB_PATH) || PyBytes_Check(object)) &&
        (text = plain_text(object)))
        return text;
    CONVERT(cb_store_string, object, usage, &text);
    return text;
}

/* `type` is a device pointer's, or that of a plain address. */
static bool store_touched(const cb_site *site, const cb_type *type, PyObject *object, size_t size,
                          unsigned usage, void *to) {
    return type == &cb_address ? cb_store_buffer(site, object, size, usage, to)
                               : cb_store_memory(site, type, object, size, usage, to);
}

uint64_t cb_convert_memory(cb_call *call, int index, const cb_type *type, size_t size,
                           unsigned usage) {
    PyObject *object = call->args[index];
    uint64_t address = 0;
    bool is_read_only;
    if (Py_IS_TYPE(object, type->owner_class) && cb_pin_argument(call, (cb_handle *)object) &&
        size <= cb_hooks.size_of(object, size, &is_read_only) && !is_read_only)
        return cb_note_value(call, index, ((cb_handle *)object)->value);
    CONVERT(cb_store_memory, type, object, size, usage, &address);
    return cb_note_value(call, index, address);
}

uint64_t cb_in_rows(cb_call *call, int index, const cb_type *type, cb_rows rows, unsigned usage) {
    cb_site site = {.call = call, .index = (int16_t)index};
    size_t size = cb_describe_rows(&site, rows);
    uint64_t address = 0;
    if (!call->stopped)
        cb_proceed(call, store_touched(&site, type, call->args[index], size, usage, &address));
    return cb_note_value(call, index, address);
}

void *cb_convert_buffer(cb_call *call, int index, size_t size, unsigned usage) {
    void *address = NULL;
    CONVERT(cb_store_buffer, call->args[index], size, usage, &address);
    /* nvJitLink 12.0 counts a NUL in a log's size, but does not write it. */
    if (usage & CB_TEXT && usage & CB_WRITTEN && address && size && !call->stopped)
        ((char *)address)[size - 1] = 0;
    return (void *)cb_note_value(call, index, (uintptr_t)address);
}

void *cb_in_list(cb_call *call, int index, const cb_type *item, size_t count, unsigned usage) {
    void *items = NULL;
    cb_site site = {.call = call, .index = (int16_t)index, .write_back = usage & CB_WRITTEN};
    PyObject *object = call->args[index];
    if (call->stopped)
        return NULL;
    Py_ssize_t length = PyList_CheckExact(object)    ? PyList_Size(object)
                        : PyTuple_CheckExact(object) ? Py_SIZE(object)
                                                     : 0;
    if (CB_LIKELY(length && count <= (size_t)length))
        cb_proceed(call, (items = cb_store_exact_list(&site, item, object, count)));
    else
        cb_proceed(call, cb_store_list(&site, item, object, count, usage, &items));
    return items;
}

void *cb_in_numbers(cb_call *call, int index, const cb_type *item, size_t count, unsigned usage) {
    return call->stopped ? NULL
                         : cb_store_updated_numbers(CB_ARGUMENT(call, index), item,
                                                    call->args[index], count, usage);
}

void cb_return_numbers(cb_call *call, int index, const cb_type *item, const void *items,
                       size_t count) {
    if (!call->stopped)
        cb_proceed(call, cb_update_numbers(item, call->args[index], items, count));
}

static size_t magnitude(int64_t step) {
    return step < 0 ? -(size_t)step : (size_t)step;
}

void *cb_convert_matrix(cb_call *call, int index, cb_matrix matrix, size_t item_size,
                        unsigned usage, const cb_type *number) {
    cb_site site = {.call = call, .index = (int16_t)index, .number = number};
    size_t size = 0;
    if (matrix.rows && matrix.columns && matrix.count) {
        site.rows = (cb_stretch){cb_times(matrix.rows, item_size),
                                 cb_times(magnitude(matrix.step), item_size)};
        site.planes =
            (cb_stretch){cb_plus(cb_times(matrix.columns - 1, site.rows.step), site.rows.end),
                         cb_times((size_t)matrix.stride, item_size)};
        size = cb_plus(cb_times(matrix.count - 1, site.planes.step), site.planes.end);
        /* The next matrix may start in a gap, unless it starts where a column could. */
        if (matrix.count > 1 && site.rows.step && site.planes.step % site.rows.step)
            site.rows.step = 0;
    }
    uint64_t address = 0;
    if (!call->stopped)
        cb_proceed(call, cb_store_buffer(&site, call->args[index], size, usage, &address));
    return (void *)cb_note_value(call, index, address);
}

static int is_on_gpu(PyObject *object) {
    cb_array array = {0};
    int found = cb_read_array(object, &(cb_array_request){0}, &array);
    cb_end_export(array.capsule);
    return found > 0 ? !array.on_host : found;
}

static bool store_anywhere(const cb_site *site, const cb_type *type, PyObject *object,
                           unsigned usage, void **place) {
    bool is_absent = usage & CB_OUTPUT && cb_is_absent(object);
    bool is_number = PyFloat_CheckExact(object) || PyLong_Check(object) || PyComplex_Check(object);
    if (usage & CB_DEVICE_ONLY) {
        if (is_absent || is_number)
            return cb_raise_type(site, "an array on the GPU, where the library now expects it",
                                 is_absent ? Py_None : object);
        return cb_store_buffer(site, object, type->size, usage, (void *)place);
    }
    if (is_absent)
        return true;
    int found = is_number ? 0 : is_on_gpu(object);
    if (found < 0)
        return cb_reraise(site);
    if (found)
        return cb_store_buffer(site, object, type->size, usage, (void *)place);
    return usage & CB_OUTPUT ? cb_raise_type(site, "None or an array on the GPU", object)
                             : cb_store(site, type, object, *place);
}

void *cb_in_anywhere(cb_call *call, int index, const cb_type *type, void *host, unsigned usage) {
    PyObject *object = call->args[index];
    if (type->kind == CB_FLOAT && !(usage & (CB_OUTPUT | CB_DEVICE_ONLY)) &&
        PyFloat_CheckExact(object)) {
        CONVERT(cb_store_float, type, object, host);
    } else if (!call->stopped) {
        cb_site site = {.call = call, .index = (int16_t)index, .number = type};
        cb_proceed(call, store_anywhere(&site, type, object, usage, &host));
    }
    return host;
}

void *cb_in_buffers(cb_call *call, int index, const cb_type *type, size_t count,
                    const size_t *sizes, unsigned usage) {
    cb_site *site = CB_ARGUMENT(call, index);
    cb_sequence items;
    if (call->stopped ||
        !cb_proceed(call, cb_open_sequence(site, type, call->args[index], 0, &items)))
        return NULL;
    bool stored = count <= items.length || cb_raise_short(site, "item", items.length, count);
    void **table = NULL;
    if (stored && items.length)
        stored = (table = (void **)cb_scratch(call, count, sizeof *table, sizeof *table));
    for (size_t i = 0; stored && i < count; i++) {
        if ((i = cb_store_run(site, type, &items, i, count, CB_TOUCHED, (char *)table)) == count) {
            stored = !PyErr_Occurred();
            break;
        }
        site->item = i + 1;
        PyObject *item = cb_sequence_item(site, &items, i);
        stored = item && store_touched(site, type, item, sizes[i], usage, (void *)&table[i]);
        Py_XDECREF(item);
    }
    cb_close_sequence(&items);
    cb_proceed(call, stored);
    return (void *)table;
}

static bool store_place(const cb_site *site, const cb_type *type, PyObject *object, unsigned usage,
                        void **to) {
    cb_handle *handle = cb_as_handle(object);
    if (!handle) {
        if (object == Py_None || PyLong_Check(object))
            return cb_store_buffer(site, object, 0, 0, (void *)to);
        int found = cb_call_get_ptr(object, to);
        return found > 0 || (found ? cb_reraise(site) : cb_raise_type(site, type->name, object));
    }
    if (handle->type != type)
        return cb_raise_type(site, type->name, object);
    if (usage & CB_WRITTEN && CB_READ(handle->state) & CB_OWNER)
        return cb_raise(site, PyExc_TypeError, "the call would overwrite an owner; pass a new %s()",
                        type->name);
    *to = cb_handle_slot(handle);
    return cb_pin_or_keep_handle(site, object, NULL);
}

void *cb_in_place(cb_call *call, int index, const cb_type *type, unsigned usage) {
    void *place = NULL;
    CONVERT(store_place, type, call->args[index], usage, &place);
    if (type->traits & CB_STREAM_PROTOCOL)
        cb_note_stream(call, place ? cb_read_pointer(place) : NULL);
    if (place && cb_as_handle(call->args[index]))
        cb_note_value(call, index, (uintptr_t)cb_read_pointer(place));
    return place;
}

void *cb_convert_launch_extra(cb_call *call, int index) {
    void *extra = NULL;
    CONVERT(cb_hooks.store_launch_extra, call->args[index], &extra);
    return extra;
}

void *cb_out_list(cb_call *call, const cb_type *item, size_t count, unsigned usage) {
    if (call->stopped || (!count && usage & CB_NULLABLE))
        return NULL;
    char *items = cb_scratch(call, count, item->size, item->alignment);
    if (cb_proceed(call, items) && item->traits & CB_PRESET)
        cb_preset_items(item, items, count);
    return items;
}

void *cb_out_bytes(cb_call *call, int size_index, size_t size) {
    /* The driver always writes a NUL, even if the size is 0. */
    if (!size && !call->stopped)
        cb_proceed(call, cb_raise(CB_ARGUMENT(call, size_index), cb_exception("LengthError"),
                                  "must be at least 1"));
    char *text = call->stopped ? NULL : cb_unset_scratch(call, size, 1, 1);
    return cb_proceed(call, text) ? memset(text, ' ', size) : NULL;
}

cb_struct *cb_out_struct(cb_call *call, const cb_type *type) {
    return cb_out_larger_struct(call, type, 0);
}

cb_struct *cb_out_larger_struct(cb_call *call, const cb_type *type, size_t size) {
    static cb_struct nothing; /* so that the wrapper can read `data` without a branch */
    if (call->stopped)
        return &nothing;
    cb_struct *value = cb_has_room_to_hold(call) ? cb_new_preset(type->python, type, size) : NULL;
    if (value)
        cb_hold_for_call(call, (PyObject *)value, NULL);
    return cb_proceed(call, value) ? value : &nothing;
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

void cb_return_str(cb_call *call, int position, const void *text) {
    cb_return_text(call, position, text ? text : "", SIZE_MAX);
}

void cb_return_struct(cb_call *call, int position, cb_struct *value) {
    if (!call->stopped &&
        cb_proceed(call, cb_make_self_contained(call, value, value->type, value->data, false)))
        cb_set_output(call, position, Py_NewRef((PyObject *)value));
}

void cb_return_updated(cb_call *call, int position, int index, const cb_type *type,
                       const void *value) {
    if (!value)
        return;
    cb_handle *given = type->python ? cb_as_handle(call->args[index]) : NULL;
    if (given && given->type == type)
        memcpy(cb_handle_slot(given), value, type->size);
    cb_return_value(call, position, type, value);
}

void cb_adopt_argument(cb_call *call, int index, const cb_type *type) {
    cb_struct *given = cb_as_struct(call->args[index]);
    /* Skip a struct made with _ptr: the copies would die with it, and the real struct would
     * dangle. */
    if (given && !given->root->raw && !call->stopped)
        cb_proceed(call, cb_make_self_contained(call, given->root, type, given->data, true));
}
