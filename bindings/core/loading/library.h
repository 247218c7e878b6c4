/* Finding CUDA's libraries and their symbols, on first use. */
#pragma once

#include "core/calls/call.h"

/* From CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM, read when the first symbol is resolved. */
extern bool cb_per_thread_streams;

/* Null, with cubind.UnavailableError that names `wanted_by`, if the library cannot be found. */
void *cb_load_library(cb_library *library, const char *wanted_by);

/* For cubind's own calls into a loaded library. Null, with no exception, if the symbol is
 * missing. */
void *cb_optional_symbol(const cb_library *library, const char *symbol);

static inline void *cb_cached_symbol(void **cache, const cb_library *library, const char *symbol) {
    void *entry = CB_READ_SHARED(*cache);
    if (!entry && (entry = cb_optional_symbol(library, symbol)))
        CB_WRITE_SHARED(*cache, entry);
    return entry;
}
