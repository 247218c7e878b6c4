/* Raising exceptions. The functions that return bool always return false, so that `return
 * cb_raise(...)` works. */
#pragma once

#include "core/calls/site.h"
#include "core/support/bridge.h"

/* The message starts with the site. `pattern` is PyUnicode_FromFormat's. */
bool cb_raise(const cb_site *site, PyObject *exception, const char *pattern, ...);
bool cb_raise_type(const cb_site *site, const char *expected, PyObject *given);
bool cb_raise_short(const cb_site *site, const char *unit, size_t has, size_t needed);

/* Adds the site to the message of a standard conversion error that is already set. */
bool cb_reraise(const cb_site *site);
