/* A tensor map must lie inside its memory, and keeps that memory. The map is opaque, so it also
 * keeps the number of bytes that it spans, for cuTensorMapReplaceAddress. */
#include "core/calls/memory_notes.h"
#include "core/calls/sizes.h"
#include "core/structs/structs.h"
#include "core/values/buffers.h"
#include "cuda/memory/memory.h"

/* In global memory the narrow types are packed. A type that is newer than this counts as 1 bit. */
static size_t bits_of(int type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8:
        return 8;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
        return 16;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_INT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ:
        return 32;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64:
    case CU_TENSOR_MAP_DATA_TYPE_INT64:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
        return 64;
#if CUDA_VERSION >= 12080
    case CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B:
    case CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B:
        return 4;
    case CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B:
        return 6;
#endif
    default:
        return 1;
    }
}

/* 0 for a map that CUDA will refuse. */
static size_t span_of(const cb_tensor_mapped_arguments *given) {
    const cuuint64_t *sizes = given->sizes.value, *strides = given->strides.value;
    if (!given->rank.value || !sizes)
        return 0;
    size_t span = cb_divide_up(cb_times(sizes[0], bits_of(given->type.value)), 8);
    for (unsigned i = 1; span && strides && i < given->rank.value; i++)
        span = sizes[i] ? cb_plus(span, cb_times(sizes[i] - 1, strides[i - 1])) : 0;
    return span;
}

static void check_span(cb_hook_run *run, int index, size_t span) {
    void *address;
    run->data = (void *)span;
    if (!cb_has_size_to_check(run->call, index))
        return;
    cb_proceed(run->call,
               cb_store_buffer(CB_ARGUMENT(run->call, index), run->call->args[index], span,
                               CB_ON_DEVICE | CB_TOUCHED | CB_SKIPS_GAPS, (void *)&address));
}

static PyObject *keeper_of(const cb_call *call, PyObject *address) {
    const cb_owner *owner = cb_as_owner(address);
    if (owner)
        return cb_new_part(owner, owner->handle.type, owner->handle.value);
    for (const cb_memory_note *memory = call->memory; memory; memory = memory->next)
        if (memory->object == address)
            return memory->on_device ? cb_resource_hooks.borrow_array(address)
                                     : cb_new_keeper(memory);
    return Py_NewRef(Py_None);
}

/* `holder` is the map's object. A status module's map of a plain address keeps nothing. */
static void keep_in(const cb_hook_run *run, PyObject *holder, int address_index) {
    cb_call *call = run->call;
    cb_struct *map = call->succeeded && !call->stopped ? cb_as_struct(holder) : NULL;
    PyObject *memory = map ? keeper_of(call, call->args[address_index]) : NULL;
    if (map && (memory != Py_None || map->root->keeps.count || call->mode == CB_SAFE_CALL)) {
        PyObject *kept =
            memory ? Py_BuildValue("OK", memory, (unsigned long long)(uintptr_t)run->data) : NULL;
        cb_proceed(call, kept && cb_keep_at(call, map->root, map->data,
                                            (uintptr_t)cb_read_pointer(map->data), kept, NULL));
        Py_XDECREF(kept);
    }
    Py_XDECREF(memory);
}

static void check_new_map(cb_hook_run *run) {
    const cb_tensor_mapped_arguments *given = CB_ARGUMENTS(tensor_mapped, run);
    check_span(run, given->address.index, span_of(given));
}

static void keep_in_new_map(cb_hook_run *run) {
    keep_in(run, run->call->outputs[0], CB_ARGUMENTS(tensor_mapped, run)->address.index);
}

const cb_hook cb_hook_tensor_mapped = {.before = check_new_map, .after = keep_in_new_map};

static void check_replacement(cb_hook_run *run) {
    const cb_tensor_replaced_arguments *given = CB_ARGUMENTS(tensor_replaced, run);
    cb_struct *map = cb_as_struct(run->call->args[given->map.index]);
    cb_keep keep = map ? cb_find_keep(map->root, map->data) : (cb_keep){0};
    if (keep.object && PyTuple_CheckExact(keep.object))
        check_span(run, given->address.index, PyLong_AsSize_t(PyTuple_GetItem(keep.object, 1)));
    cb_drop_keep(keep);
}

static void keep_replacement(cb_hook_run *run) {
    const cb_tensor_replaced_arguments *given = CB_ARGUMENTS(tensor_replaced, run);
    keep_in(run, run->call->args[given->map.index], given->address.index);
}

const cb_hook cb_hook_tensor_replaced = {.before = check_replacement, .after = keep_replacement};
