#pragma once

#include "core/tables.h"

typedef struct {
    bool is_capturing; /* even if the capture has been invalidated */
    uint64_t id;       /* these two are 0 unless it is still valid */
    void *graph;
} cb_capture_info;

/* Call it without the GIL. A stream that the driver cannot tell about counts as not capturing. */
cb_capture_info cb_query_capture(const cb_library *driver, void *stream);
