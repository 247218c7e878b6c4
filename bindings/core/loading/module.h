/* What the safe layer needs of module.c to fill its own modules. */
#pragma once

#include "core/tables.h"

/* The library called `name`. Raises ValueError if there is none. */
cb_library *cb_find_library(PyObject *name);

bool cb_add_types_and_constants(PyObject *module, const cb_library *library);
bool cb_add_function(PyObject *module, PyMethodDef *method, PyObject *self);

#define CB_METHOD(name, wrapper, doc)                                                              \
    (PyMethodDef) {                                                                                \
        name, (PyCFunction)(void (*)(void))(wrapper), METH_FASTCALL | METH_KEYWORDS, doc           \
    }
