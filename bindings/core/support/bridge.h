/* The extension's way to Python code: the modules and exceptions that _bridge.py lists. */
#pragma once

#include "core/tables.h"

/* The package that this extension is part of. A user's own package defines another. */
#ifndef CB_PACKAGE
#define CB_PACKAGE "cubind"
#define CB_IS_CUBIND true
#else
#define CB_IS_CUBIND false
#endif

void cb_connect_bridge(PyObject *loader, PyObject *exceptions);

/* `module.name`, as a new reference. */
PyObject *cb_import(const char *module, const char *name);

/* One of cubind's exception classes, borrowed. */
PyObject *cb_exception(const char *name);
