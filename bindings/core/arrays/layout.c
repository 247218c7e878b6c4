/* From an array's shape and strides to the bytes that it covers, and its first gap. */
#include "core/arrays/arrays.h"

static size_t times(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX / 16 : product;
}

static size_t in_bytes(size_t bits) {
    return bits / 8 + (bits % 8 != 0);
}

/* The dimension with the least stride of at least `least`, or -1. */
static int next_dimension(int count, const int64_t *shape, const int64_t *strides, int64_t least) {
    int next = -1;
    for (int i = 0; i < count; i++)
        if (shape[i] > 1 && strides[i] >= least && (next < 0 || strides[i] < strides[next]))
            next = i;
    return next;
}

cb_layout cb_layout_of(int count, const int64_t *shape, const int64_t *strides, size_t item_bits,
                       size_t stride_bits) {
    size_t items = 1, size = item_bits, run = item_bits;
    for (int i = 0; i < count; i++) {
        items = times(items, shape[i] > 0 ? (size_t)shape[i] : 0);
        if (strides && shape[i] > 1 && strides[i] > 0)
            size += times(times((size_t)shape[i] - 1, (size_t)strides[i]), stride_bits);
    }
    if (!strides || !items) {
        size = in_bytes(times(items, item_bits));
        return (cb_layout){size, size, 0};
    }
    /* The order of the dimensions does not matter: a transposed array has no gaps either. */
    int next = next_dimension(count, shape, strides, 1);
    for (; next >= 0 && times((size_t)strides[next], stride_bits) <= run;
         next = next_dimension(count, shape, strides, strides[next] + 1))
        run += times(times((size_t)shape[next] - 1, (size_t)strides[next]), stride_bits);
    size_t step = next < 0 ? 0 : times((size_t)strides[next], stride_bits);
    return (cb_layout){in_bytes(size), in_bytes(next < 0 ? size : run), in_bytes(step)};
}
