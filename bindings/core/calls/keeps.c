/* The sorted list of the objects that a struct keeps alive. See cb_keeps in site.h. */
#include "core/calls/site.h"

#include <stdlib.h>
#include <string.h>

/* Sets no exception on failure, since callers may hold a lock. */
bool cb_keeps_reserve(cb_keeps *keeps, size_t more) {
    if (!keeps->capacity) {
        keeps->items = &keeps->first;
        keeps->capacity = 1;
    }
    size_t needed = keeps->count + more;
    if (needed <= keeps->capacity)
        return true;
    cb_keep *items = needed < UINT32_MAX / 2 ? malloc(2 * needed * sizeof *items) : NULL;
    if (!items)
        return false;
    memcpy(items, keeps->items, keeps->count * sizeof *items);
    if (keeps->items != &keeps->first)
        free(keeps->items);
    keeps->items = items;
    keeps->capacity = (uint32_t)(2 * needed);
    return true;
}

bool cb_keeps_add(cb_keeps *keeps, void *at, PyObject *object, PyObject *lock) {
    if (!cb_keeps_reserve(keeps, 1))
        return PyErr_NoMemory();
    cb_keep *keep = &keeps->items[keeps->count++];
    for (; keep > keeps->items && keep[-1].at > (char *)at; keep--)
        keep[0] = keep[-1];
    *keep = (cb_keep){.at = at, .object = Py_NewRef(object), .lock = Py_XNewRef(lock)};
    memcpy(&keep->bytes, at, sizeof keep->bytes);
    return true;
}

void cb_keeps_clear(cb_keeps *keeps) {
    while (keeps->count) {
        cb_keep keep = keeps->items[--keeps->count];
        Py_XDECREF(keep.lock);
        Py_DECREF(keep.object);
    }
    if (keeps->capacity > 1)
        free(keeps->items);
    keeps->capacity = 0;
}
