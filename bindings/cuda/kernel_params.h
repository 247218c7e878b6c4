/* The arguments of a kernel, in every form that a launch takes. */
#pragma once

#include "core/calls/site.h"

/* An address, a buffer, or a list of keys and values, which gets its end marker. */
bool cb_store_launch_extra(const cb_site *site, PyObject *object, void *to);

/* One argument that brings its own C type. Points `*argument` at its bytes, which go into `cell`
 * if they fit. Gives their number, 0 if only a foreign object knows it, or -1. */
Py_ssize_t cb_store_self_typed(const cb_site *site, PyObject *value, uint64_t *cell,
                               void **argument);

/* A tuple of self-typed kernel arguments, checked against the kernel in argument `kernel`, or -1.
 */
bool cb_store_flat_params(const cb_site *site, PyObject *values, int kernel, void *to);
