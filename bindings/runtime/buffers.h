/* `void *`: None, an address, or a buffer that stays locked while CUDA can reach it. */
#pragma once

#include "runtime/site.h"

bool cb_store_buffer(const cb_site *site, PyObject *object, size_t size, unsigned usage, void *to);

/* Whether `object` stands for an address and not for its own bytes. */
bool cb_is_address(PyObject *object);

/* Locks the object's bytes and stores their address. Gives their number, or -1. */
Py_ssize_t cb_lock_buffer(const cb_site *site, PyObject *object, unsigned usage, void *to);

/* The number of bytes in a cb_keep's view. */
size_t cb_view_length(PyObject *view);

static inline bool cb_is_builtin_buffer(PyObject *object) {
    return PyBytes_CheckExact(object) || PyByteArray_CheckExact(object) ||
           PyMemoryView_Check(object);
}
