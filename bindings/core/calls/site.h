/* A site is the place where a Python object is being converted to C: an argument of a call, or a
 * member of a struct. Errors name the site, and the site keeps alive what the C value points at. */
#pragma once

#include "core/calls/call.h"

/* A keep is a reference that a struct holds for the pointer or handle that is stored at `at`. */
typedef struct {
    char *at;
    uint64_t bytes;   /* as stored; if they differ now, CUDA or a raw write has replaced them */
    PyObject *object; /* what was assigned, or the block that holds a copy of a list */
    /* The lock on `object`'s buffer, or null. */
    PyObject *lock;
} cb_keep;

/* Sorted by `at`, and empty when zeroed. It must not be moved, since `items` may point at
 * `first`. */
typedef struct {
    cb_keep *items;
    uint32_t count, capacity;
    cb_keep first;
} cb_keeps;

/* Repeated pieces of memory: where the first ends, and the step to the next, or 0 for no pieces. */
typedef struct {
    size_t end, step;
} cb_stretch;

typedef struct {
    cb_call *call;            /* null when a member is assigned */
    int16_t index;            /* of the argument */
    bool write_back;          /* CUDA updates the structs of this list */
    uint32_t item;            /* 1 + the index of the kernel argument or the list's item, or 0 */
    const cb_type *container; /* the struct that has `member`, or the class being constructed */
    const cb_member *member;
    cb_keeps *keeps;         /* gets what must stay alive; if null, the call keeps that */
    const char *record;      /* the struct whose members state the extent, or null */
    const cb_type *number;   /* what the items of an array must be, or null */
    cb_stretch rows, planes; /* if the memory is touched row by row: see cb_rows */
} cb_site;
_Static_assert(sizeof(cb_site) <= 88,
               "GCC clears more with `rep stos`, at 15 ns for each argument");

/* The bytes that a 2D or 3D call touches. `height` and `depth` are 1 where it has none. */
typedef struct cb_rows {
    size_t x, y, pitch, width, height, z, slice_height, depth;
} cb_rows;

/* Sets the site's `row_end` and `row_pitch`. Gives the offset just past the last touched byte. */
size_t cb_describe_rows(cb_site *site, cb_rows rows);

static inline size_t cb_times(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

#define CB_ARGUMENT(call_, index_) (&(cb_site){.call = (call_), .index = (index_)})

bool cb_keeps_reserve(cb_keeps *keeps, size_t more);
/* Adds new references, and records the bytes that are now at `at`. */
bool cb_keeps_add(cb_keeps *keeps, void *at, PyObject *object, PyObject *lock);
void cb_keeps_clear(cb_keeps *keeps);

/* The index of the first keep at or after `at`. The search is binary, since a list can be long. */
static inline uint32_t cb_first_keep_from(const cb_keeps *keeps, const char *at) {
    uint32_t low = 0, high = keeps->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (keeps->items[middle].at < at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Null if those bytes have none. */
static inline const cb_keep *cb_first_keep_in(const cb_keeps *keeps, const char *at, size_t size) {
    uint32_t first = cb_first_keep_from(keeps, at);
    return first < keeps->count && keeps->items[first].at < at + size ? &keeps->items[first] : NULL;
}

/* Keeps `object` alive for the value that has been stored at `at`. */
static inline bool cb_site_keep(const cb_site *site, void *at, PyObject *object) {
    if (site->keeps)
        return cb_keeps_add(site->keeps, at, object, NULL);
    return !site->call || cb_keep_for_call(site->call, object);
}
