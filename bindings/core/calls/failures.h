/* The exception for a call whose library has reported a failure. */
#pragma once

#include "core/calls/call.h"

/* What a library has logged up to a failure. driver_log.py reads it when someone asks. */
typedef struct cb_log_excerpt {
    size_t size; /* of `bytes` */
    char bytes[];
} cb_log_excerpt;

/* `outputs` are those that are valid after a failure. */
void cb_raise_status(cb_call *call, PyObject *status, PyObject *outputs);

/* Bytes, or None if `excerpt` is null. */
PyObject *cb_excerpt_as_bytes(const cb_log_excerpt *excerpt);
