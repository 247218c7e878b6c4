/* `void *`: None, an address, or a buffer that stays locked while CUDA can reach it. */
#pragma once

#include "core/calls/site.h"

bool cb_store_buffer(const cb_site *site, PyObject *object, size_t size, unsigned usage, void *to);

/* Whether `object` stands for an address and not for its own bytes. */
bool cb_is_address(PyObject *object);

/* Locks the object's bytes and stores their address. Gives their number, or -1. */
Py_ssize_t cb_lock_buffer(const cb_site *site, PyObject *object, unsigned usage, void *to);

/* A new object that keeps the buffer of `object` locked while it lives. */
PyObject *cb_new_buffer_lock(PyObject *object);
bool cb_is_buffer_lock(PyObject *object);

typedef struct {
    const char *bytes;
    size_t length;
    bool is_read_only;
} cb_locked;
cb_locked cb_what_is_locked(PyObject *lock);

static inline bool cb_is_builtin_buffer(PyObject *object) {
    return PyBytes_CheckExact(object) || PyByteArray_CheckExact(object) ||
           PyMemoryView_Check(object);
}
