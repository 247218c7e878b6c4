/* Finding, among a node's uses, the one that has a value or a piece of memory. */
#include "core/values/buffers.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

typedef struct cb_extent {
    uint64_t start, end;
    Py_ssize_t position; /* in the list */
} extent;

static extent extent_of(PyObject *uses, Py_ssize_t position) {
    PyObject *item = PyList_GetItem(uses, position);
    const cb_owner *owner = cb_as_owner(item);
    if (owner) {
        uint64_t size = owner->size && owner->size != CB_UNKNOWN_SIZE ? owner->size : 1;
        return (extent){owner->handle.value, owner->handle.value + size, position};
    }
    cb_locked memory = cb_is_buffer_lock(item) ? cb_what_is_locked(item) : (cb_locked){0};
    return (extent){(uintptr_t)memory.bytes, (uintptr_t)memory.bytes + memory.length, position};
}

static int compare_starts(const void *left, const void *right) {
    const extent *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

bool cb_index_uses(cb_use_index *index, PyObject *uses) {
    Py_ssize_t count = PyList_Size(uses);
    *index = (cb_use_index){malloc((size_t)(count + 1) * sizeof(extent)), 0};
    if (!index->extents)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++)
        index->extents[i] = extent_of(uses, i);
    qsort(index->extents, (size_t)count, sizeof(extent), compare_starts);
    /* Leave out extents that lie inside an earlier one, so that the ends are sorted too. */
    for (Py_ssize_t i = 0; i < count; i++)
        if (!index->count || index->extents[i].end > index->extents[index->count - 1].end)
            index->extents[index->count++] = index->extents[i];
    return true;
}

Py_ssize_t cb_find_use(const cb_use_index *index, uint64_t value) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->extents[middle].end <= value)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_inside = value && low < index->count && index->extents[low].start <= value;
    return is_inside ? index->extents[low].position : -1;
}

void cb_clear_use_index(cb_use_index *index) {
    free(index->extents);
    *index = (cb_use_index){0};
}
