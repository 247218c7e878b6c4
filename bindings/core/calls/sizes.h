/* The arithmetic of extents. A size that overflows, or that comes of a negative argument, is one
 * that no memory has, so the argument is refused. */
#pragma once

#include "core/calls/site.h"

static inline size_t cb_plus(size_t a, size_t b) {
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t cb_minus(size_t count, size_t less) {
    return (count | less) > PTRDIFF_MAX ? SIZE_MAX : count > less ? count - less : 0;
}

static inline size_t cb_divide_up(size_t size, size_t part) {
    if ((size | part) > PTRDIFF_MAX)
        return SIZE_MAX;
    return part ? size / part + (size % part != 0) : 0;
}

/* `count` matrices that lie `stride` items apart, each with its columns `step` items apart. A
 * negative step goes through the same items backwards, as in BLAS. */
typedef struct {
    size_t rows, columns;
    int64_t step;
    size_t count;
    int64_t stride;
} cb_matrix;
