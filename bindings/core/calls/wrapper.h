/* What generated wrappers call. `cb_in_*` converts an argument, `cb_out_*` makes room for an
 * output, and `cb_return_*` turns that into the result. All do nothing once the call has stopped.
 */
#pragma once

#include "core/callbacks/callbacks.h"
#include "core/calls/last_error.h"
#include "core/calls/named_hooks.h"
#include "core/calls/requests.h"
#include "core/calls/results.h"
#include "core/calls/sizes.h"
#include "core/handles/handles.h"
#include "core/loading/library.h"
#include "core/structs/structs.h"
#include "core/values/choices.h"

uint64_t cb_in_any(cb_call *call, int index, const cb_type *type);

static inline uint64_t cb_in_integer(cb_call *call, int index, const cb_type *type) {
    PyObject *object = call->args[index];
    uint64_t bits;
    bool is_int = cb_is_small_int(object, &bits) || PyLong_CheckExact(object);
    if (CB_LIKELY(is_int && cb_fitting_int(object, type, &bits)))
        return cb_note_value(call, index, bits);
    return cb_in_any(call, index, type);
}

static inline uint64_t cb_in_enum(cb_call *call, int index, const cb_type *type) {
    PyObject *object = call->args[index];
    uint64_t bits;
    if (CB_LIKELY(Py_IS_TYPE(object, type->python) && cb_fitting_int(object, type, &bits)))
        return cb_note_value(call, index, bits);
    return cb_in_any(call, index, type);
}

static inline uint64_t cb_in_scalar(cb_call *call, int index, const cb_type *type) {
    cb_handle *handle = (cb_handle *)call->args[index];
    if (CB_LIKELY(Py_IS_TYPE(&handle->ob_base, type->python) && !cb_is_view(handle)))
        return cb_note_value(call, index, handle->value);
    return cb_in_any(call, index, type);
}

/* The caller's arguments keep the handle alive, so it needs a pin and no reference. */
static inline bool cb_pin_argument(cb_call *call, cb_handle *handle) {
    if (!CB_LIKELY(call->pin_count < CB_INLINE_PINS && cb_try_pin(handle)))
        return false;
    call->pins[call->pin_count++] = &handle->state;
    call->is_watched |= (CB_READ(handle->state) & CB_OWNER) != 0;
    return true;
}

static inline void *cb_in_handle(cb_call *call, int index, const cb_type *type) {
    cb_handle *handle = (cb_handle *)call->args[index];
    PyTypeObject *class = Py_TYPE(&handle->ob_base);
    if (CB_LIKELY((class == type->python || class == type->owner_class) &&
                  cb_pin_argument(call, handle)))
        return (void *)cb_note_value(call, index, handle->value);
    return (void *)cb_in_any(call, index, type);
}

/* Converts an argument of any type, and stores it at `to`. */
void cb_in_value(cb_call *call, int index, const cb_type *type, void *to);
const char *cb_in_string(cb_call *call, int index, unsigned usage);

void *cb_in_list(cb_call *call, int index, const cb_type *item, size_t count, unsigned usage);

/* Numbers that the call updates in place. */
void *cb_in_numbers(cb_call *call, int index, const cb_type *item, size_t count, unsigned usage);
void cb_return_numbers(cb_call *call, int index, const cb_type *item, const void *items,
                       size_t count);

/* One value that the library reads or writes through a pointer, on the host or on the GPU as the
 * usage allows. Gives `host`, with the value stored there, or the address of a GPU array. */
void *cb_in_anywhere(cb_call *call, int index, const cb_type *type, void *host, unsigned usage);

/* A list of buffers or device pointers, each at least as long as its item of `sizes`. */
void *cb_in_buffers(cb_call *call, int index, const cb_type *type, size_t count,
                    const size_t *sizes, unsigned usage);
/* The address of the given handle's value. An int argument is taken as such an address. */
void *cb_in_place(cb_call *call, int index, const cb_type *type, unsigned usage);

void *cb_convert_buffer(cb_call *call, int index, size_t size, unsigned usage);
void *cb_convert_launch_extra(cb_call *call, int index);

/* A tuned loop usually passes plain addresses, so the wrappers test for them first. */
static inline bool cb_is_plain_address(PyObject *object, uint64_t *bits) {
    *bits = 0;
    return object == Py_None ||
           (PyLong_CheckExact(object) && cb_fitting_int(object, &cb_uint64, bits));
}

static inline void *cb_in_buffer(cb_call *call, int index, size_t size, unsigned usage) {
    uint64_t bits;
    return !(usage & CB_TEXT) && cb_is_plain_address(call->args[index], &bits)
               ? (void *)cb_note_value(call, index, bits)
               : cb_convert_buffer(call, index, size, usage);
}

void *cb_convert_matrix(cb_call *call, int index, cb_matrix matrix, size_t item_size,
                        unsigned usage, const cb_type *number);

/* A buffer or an array with all the items of the matrices. `number` is their type, or null. */
static inline void *cb_in_matrix(cb_call *call, int index, cb_matrix matrix, size_t item_size,
                                 unsigned usage, const cb_type *number) {
    uint64_t bits;
    return cb_is_plain_address(call->args[index], &bits)
               ? (void *)cb_note_value(call, index, bits)
               : cb_convert_matrix(call, index, matrix, item_size, usage, number);
}

uint64_t cb_convert_memory(cb_call *call, int index, const cb_type *type, size_t size,
                           unsigned usage);

/* A device pointer, of which the call touches `size` bytes. */
static inline uint64_t cb_in_memory(cb_call *call, int index, const cb_type *type, size_t size,
                                    unsigned usage) {
    cb_handle *handle = (cb_handle *)call->args[index];
    uint64_t bits;
    if (CB_LIKELY(Py_IS_TYPE(&handle->ob_base, type->python) && !cb_is_view(handle)))
        return cb_note_value(call, index, handle->value);
    return cb_is_plain_address(&handle->ob_base, &bits)
               ? cb_note_value(call, index, bits)
               : cb_convert_memory(call, index, type, size, usage);
}

/* A device pointer or a buffer, which the call touches row by row. */
uint64_t cb_in_rows(cb_call *call, int index, const cb_type *type, cb_rows rows, unsigned usage);

static inline void *cb_in_kernel_params(cb_call *call, int index, int kernel) {
    uint64_t bits;
    return cb_is_plain_address(call->args[index], &bits)
               ? (void *)bits
               : cb_hooks.convert_kernel_params(call, index, kernel);
}

static inline void *cb_in_launch_extra(cb_call *call, int index) {
    uint64_t bits;
    return cb_is_plain_address(call->args[index], &bits) ? (void *)bits
                                                         : cb_convert_launch_extra(call, index);
}

/* Null if `count` is 0 and the usage is CB_NULLABLE. */
void *cb_out_list(cb_call *call, const cb_type *item, size_t count, unsigned usage);
/* Filled with spaces, which is what cuda.bindings returns after the NUL. */
void *cb_out_bytes(cb_call *call, int size_index, size_t size);
/* A new struct, which the call keeps alive until it ends. */
cb_struct *cb_out_struct(cb_call *call, const cb_type *type);
/* The same with at least `size` bytes, for a flexible array. */
cb_struct *cb_out_larger_struct(cb_call *call, const cb_type *type, size_t size);

void cb_return_list(cb_call *call, int position, const cb_type *item, const void *items,
                    size_t count);
void cb_return_bytes(cb_call *call, int position, const void *bytes, size_t size);
/* Null gives the empty string. */
void cb_return_str(cb_call *call, int position, const void *text);
void cb_return_struct(cb_call *call, int position, cb_struct *value);

static inline void cb_return_value(cb_call *call, int position, const cb_type *type,
                                   const void *value) {
    if (CB_LIKELY(!call->stopped))
        cb_set_output(call, position, cb_load(type, value));
}

static inline void cb_return_integer(cb_call *call, int position, uint64_t bits, bool is_signed) {
    if (CB_LIKELY(!call->stopped))
        cb_set_output(call, position, cb_int_from_bits(bits, is_signed));
}

void cb_return_handle(cb_call *call, int position, const cb_type *type, uint64_t value);

/* Returns the new value. If the argument is a handle object, the value is stored there too. */
void cb_return_updated(cb_call *call, int position, int index, const cb_type *type,
                       const void *value);

/* Copies the lists that CUDA has put into a struct argument: see cb_make_self_contained. */
void cb_adopt_argument(cb_call *call, int index, const cb_type *type);

/* A call that is not watched has no owner among its arguments. */
static inline void cb_note_freeing(cb_call *call, int index) {
    if (call->is_watched)
        cb_hooks.freeing(call, index);
}

static inline void cb_note_released(cb_call *call, int index) {
    if (call->is_watched)
        cb_hooks.released(call, index);
}

static inline void cb_note_moved(cb_call *call, int index, uint64_t count) {
    if (call->is_watched)
        cb_hooks.moved(call, index, count);
}

static inline bool cb_ends_inside(const void *text, size_t size) {
    return !size || !text || memchr(text, 0, size);
}
