/* The fast path for a tensor with DLPack's C table. It is inline, since a launch has several. */
#pragma once

#include "core/arrays/arrays.h"
#include "core/calls/memory_notes.h"
#include "core/support/python.h"

/* The stream that the tensor's library now works on. The call's previous array often has it. */
static inline bool cb_current_stream_of(const cb_call *call, PyObject *object,
                                        const cb_dl_exchange *exchange, const cb_dl_tensor *tensor,
                                        uint64_t *stream) {
    const cb_memory_note *last = call->memory;
    if (last && last->is_current_stream && last->device == tensor->device_id &&
        Py_TYPE(last->object) == Py_TYPE(object)) {
        *stream = last->stream;
        return true;
    }
    void *found = NULL;
    bool ok = !exchange->current_stream ||
              !exchange->current_stream(tensor->device_type, tensor->device_id, &found);
    *stream = (uintptr_t)found;
    return ok;
}

/* A cheap test that cb_read_array would accept the tensor. is_neg()
 * would add 3% to a launch for each one. PyTorch's public operations negate lazily only in
 * `z.conj().imag`, whose items are never side by side. */
static inline bool cb_is_plainly_readable(const cb_array_class *class, const cb_dl_tensor *tensor) {
    if (tensor->code == CB_DL_COMPLEX)
        return false;
    if (!class->has_lazy_views)
        return tensor->data;
    if (!class->is_of_torch || (uintptr_t)tensor->data < CB_LEAST_USUAL_ADDRESS)
        return false;
    for (int i = tensor->ndim; i-- > 0;)
        if (tensor->shape[i] > 1 && (!tensor->strides || tensor->strides[i] == 1))
            return true;
    return tensor->code != CB_DL_FLOAT;
}

/* Reads and notes a tensor on a GPU, for a call that checks no size. The caller keeps `object`
 * alive until the call ends. False, with no exception, if it must take the longer way. */
static inline __attribute__((always_inline)) bool
cb_note_tensor(cb_call *call, PyObject *object, const cb_array_class *class, cb_dl_tensor *tensor) {
    const cb_dl_exchange *exchange = class->exchange;
    uint64_t stream;
    cb_memory_note *memory = !exchange->describe(object, tensor) &&
                                     tensor->device_type == CB_DL_CUDA &&
                                     cb_is_plainly_readable(class, tensor) &&
                                     cb_current_stream_of(call, object, exchange, tensor, &stream)
                                 ? cb_unset_scratch(call, 1, sizeof *memory, sizeof(void *))
                                 : NULL;
    if (!CB_LIKELY(memory)) {
        cb_dismiss_error(); /* the longer way raises it again */
        return false;
    }
    *memory = (cb_memory_note){.next = call->memory,
                               .object = object,
                               .address = (uintptr_t)tensor->data + tensor->byte_offset,
                               .stream = stream,
                               .device = tensor->device_id,
                               .on_device = true,
                               .must_be_kept = true,
                               .must_be_reachable = true,
                               .names_stream = exchange->current_stream,
                               .is_current_stream = exchange->current_stream};
    call->memory = memory;
    return call->is_watched = true;
}
