/* Small conveniences over the stable ABI. */
#pragma once

#include "core/support/bridge.h"

/* A new reference, or null: with an exception, or without one if there is no such attribute. */
PyObject *cb_optional_attribute(PyObject *object, const char *name);

/* Whether `object` is of the ctypes class `name`. Never imports ctypes, and never raises. */
bool cb_is_ctypes(PyObject *object, const char *name);

static inline bool cb_has_slot(PyObject *object, int slot) {
    return PyType_GetSlot(Py_TYPE(object), slot);
}

/* `object.getPtr()`: 1 and the address, 0 if it has no such method, or -1. */
int cb_call_get_ptr(PyObject *object, void **address);

/* Makes the class `MODULE.NAME` for `type`, and records that they belong together. */
bool cb_make_class(cb_type *type, const char *module, PyType_Spec *spec, PyTypeObject *base);

/* The type that a class, or the nearest of its bases, was made for. Null for a foreign class. */
const cb_type *cb_type_of_class(PyTypeObject *python);

/* Whether `name` is the type's name or one of its aliases. */
bool cb_type_is_called(const cb_type *type, const char *name);

/* A tp_init for classes that are complete after tp_new, so that subclasses may call it. */
int cb_init_nothing(PyObject *self, PyObject *args, PyObject *keywords);
