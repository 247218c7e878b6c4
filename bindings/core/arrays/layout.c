/* From an array's shape and strides to the bytes that it covers, and its first gap. */
#include "core/arrays/arrays.h"

static size_t times(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX / 16 : product;
}

static size_t in_bytes(size_t bits) {
    return bits / 8 + (bits % 8 != 0);
}

/* The dimension with the least stride above `above`, or -1. */
static int next_dimension(int count, const int64_t *shape, const int64_t *strides, int64_t above) {
    int next = -1;
    for (int i = 0; i < count; i++)
        if (shape[i] > 1 && strides[i] > above && (next < 0 || strides[i] < strides[next]))
            next = i;
    return next;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    return (hash + value + 1) * 0x9e3779b97f4a7c15U;
}

static uint64_t hash_of_order(int count, const int64_t *shape, const int64_t *strides) {
    uint64_t hash = 0, pair = 0;
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count && shape[i] > 1; j++) {
            pair += shape[j] > 1;
            if (shape[j] > 1 && strides[i] > 0 && strides[i] < strides[j])
                hash = mix(hash, pair);
        }
    return hash;
}

cb_layout cb_layout_of_part(cb_layout whole, size_t offset, size_t size) {
    whole.size = size;
    whole.shape = whole.order = 0;
    whole.runs.end -= whole.runs.step ? offset : 0;
    whole.groups.end -= whole.groups.step ? offset : 0;
    return whole;
}

cb_layout cb_layout_of(int count, const int64_t *shape, const int64_t *strides, size_t item_bits,
                       size_t stride_bits) {
    size_t items = 1, size = item_bits;
    uint64_t hash = 1;
    for (int i = 0; i < count; i++) {
        hash = shape[i] == 1 ? hash : mix(hash, (uint64_t)shape[i]);
        items = times(items, shape[i] > 0 ? (size_t)shape[i] : 0);
        if (strides && shape[i] > 1 && strides[i] > 0)
            size += times(times((size_t)shape[i] - 1, (size_t)strides[i]), stride_bits);
    }
    if (!strides || !items)
        return (cb_layout){.size = in_bytes(times(items, item_bits)), .shape = hash};
    /* The order of the dimensions does not matter: a transposed array has no gaps either. */
    size_t item = stride_bits ? item_bits / stride_bits : 1;
    cb_layout layout = {.size = in_bytes(size),
                        .is_strided = cb_is_strided(count, shape, strides, item),
                        .shape = hash};
    layout.order = layout.is_strided ? hash_of_order(count, shape, strides) : 0;
    size_t reach = item_bits, next_run = 0;
    for (int i = next_dimension(count, shape, strides, 0); i >= 0 && !layout.groups.step;
         i = next_dimension(count, shape, strides, strides[i])) {
        size_t step = times((size_t)strides[i], stride_bits);
        if (step > (next_run ? next_run : reach))
            *(next_run ? &layout.groups : &layout.runs) =
                (cb_stretch){in_bytes(reach), in_bytes(step)};
        next_run = layout.runs.step ? times((size_t)shape[i], step) : 0;
        reach += times((size_t)shape[i] - 1, step);
    }
    return layout;
}
