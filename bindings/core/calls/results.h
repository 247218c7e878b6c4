/* Outputs that point into the library's own memory, and results that tell of a failure. */
#pragma once

#include "core/calls/call.h"

#include <errno.h>

/* Each gives None for null. The text is a str, and ends at a NUL or after `room` bytes. */
void cb_return_text(cb_call *call, int position, const void *text, size_t room);
void cb_return_pointee(cb_call *call, int position, const cb_type *type, const void *pointer);
/* Null gives None with CB_NULLABLE, and must otherwise go with a size of 0. */
void cb_return_lent_bytes(cb_call *call, int position, const void *bytes, size_t size,
                          unsigned usage);

/* Gives memory, which may be null, to the library's function `symbol`. */
void cb_free_output(cb_call *call, void **cache, const char *symbol, const void *memory);

static inline int cb_errno(void) {
    return errno ? errno : EIO;
}

/* Stops the call with an OSError, unless `number` is 0. */
void cb_raise_os_error(cb_call *call, int number);
