/* The fast path of fitting.c. It is inline, so that params.c can check an argument as it stores it.
 */
#pragma once

#include "cuda/kernels/kernels.h"

#include <math.h>

static inline bool cb_is_given_number(const cb_argument *argument) {
    return argument->kind == CB_GIVEN_NUMBER || argument->kind == CB_GIVEN_PLAIN_NUMBER;
}

static inline bool cb_is_integer(cb_item item) {
    return item.code == CB_DL_INT || item.code == CB_DL_UINT || item.code == CB_DL_BOOL;
}

static inline bool cb_is_readable(const cb_argument *argument) {
    return !argument->is_strided && !argument->item.is_swapped;
}

static inline bool cb_items_agree(cb_item given, cb_item wanted) {
    if (!given.bits || !wanted.bits)
        return true;
    if (given.bits != wanted.bits * given.lanes)
        return false;
    /* __cuda_array_interface__ reports bfloat16 and the 8-bit floats as void. */
    bool has_no_letter = wanted.code == CB_DL_BFLOAT || wanted.code > CB_DL_BOOL;
    return given.code == wanted.code || (cb_is_integer(given) && cb_is_integer(wanted)) ||
           (given.code == CB_DL_OPAQUE && has_no_letter);
}

static inline __attribute__((always_inline)) void *
cb_fit_memory_quickly(const cb_parameter *parameter, cb_argument *argument) {
    cb_item item = argument->item, wanted = parameter->item;
    bool is_same = item.bits == wanted.bits && item.code == wanted.code && item.lanes == 1;
    return parameter->role == CB_TAKES_POINTER &&
                   (CB_LIKELY(is_same) || cb_items_agree(item, wanted)) &&
                   !(argument->is_read_only && parameter->is_written) &&
                   !(*argument->given.bits & (parameter->alignment - 1U))
               ? argument->address
               : NULL;
}

/* The fast path for the usual arguments. Gives the table's entry, or null for the slow path. */
static inline __attribute__((always_inline)) void *cb_fit_quickly(const cb_parameter *parameter,
                                                                  cb_argument *argument) {
    if (argument->address != &argument->given || !cb_is_readable(argument))
        return NULL;
    if (argument->kind == CB_GIVEN_MEMORY || argument->kind == CB_GIVEN_ADDRESS)
        return cb_fit_memory_quickly(parameter, argument);
    cb_item item = argument->item;
    const cb_type *type = parameter->type;
    if (!cb_is_given_number(argument) || (item.bits != 32 && item.bits != 64))
        return NULL;
    if (item.code == CB_DL_INT || (item.code == CB_DL_UINT && item.bits == 32)) {
        int64_t value =
            (int64_t)cb_read_bits(&argument->given, item.bits / 8, item.code == CB_DL_INT);
        argument->converted.bits[0] = (uint64_t)value;
        bool fits = parameter->role == CB_TAKES_INTEGER
                        ? value >= type->least && value <= type->most
                        : parameter->role == CB_TAKES_POINTER && argument->size == sizeof(void *) &&
                              value >= (int64_t)CB_LEAST_USUAL_ADDRESS &&
                              !(value & (parameter->alignment - 1));
        return fits ? &argument->converted : NULL;
    }
    if (item.code != CB_DL_FLOAT || (type != &cb_float32 && type != &cb_float64))
        return NULL;
    if (item.bits == parameter->item.bits)
        return &argument->given;
    double wide = INFINITY;
    if (item.bits == 64)
        memcpy(&wide, &argument->given, sizeof wide);
    float narrow = (float)wide;
    memcpy(&argument->converted, &narrow, sizeof narrow);
    return isinf(narrow) ? NULL : &argument->converted;
}
