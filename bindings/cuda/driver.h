/* The calls that cubind itself makes to the driver. They go to the driver even when the program
 * has called the CUDA runtime. */
#pragma once

#include "driver/declarations.h"

/* Null if the process has not loaded the driver, or the driver lacks the symbol. Needs no GIL. */
void *cb_driver_symbol(void **cache, const char *symbol, const char *per_thread_symbol);

#define CB_DRIVER_AS(type, symbol, per_thread_symbol)                                              \
    __extension__({                                                                                \
        static void *cache_;                                                                       \
        void *entry_ = CB_READ_SHARED(cache_);                                                     \
        (type *)(entry_ ? entry_ : cb_driver_symbol(&cache_, symbol, per_thread_symbol));          \
    })
#define CB_SYMBOL_NAME(symbol) #symbol

/* A function of the header, under the symbol that the header's macros give it. May be null. */
#define CB_DRIVER(function) CB_DRIVER_AS(__typeof__(function), CB_SYMBOL_NAME(function), NULL)

/* Calls a driver function, or gives CUDA_ERROR_NOT_FOUND. Never pass the null stream: see
 * cb_explicit_stream. */
#define CB_CALL_DRIVER(function, ...)                                                              \
    __extension__({                                                                                \
        __typeof__(function) *function_ = CB_DRIVER(function);                                     \
        function_ ? function_(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND;                                 \
    })

/* Whether the library's handles are the driver's, and so belong to contexts and captures. */
static inline bool cb_runs_on_driver(const cb_library *library) {
    return library->has_per_thread_symbols;
}

/* Turns the null stream into the legacy or the per-thread stream, whichever the process uses. */
static inline CUstream cb_explicit_stream(uint64_t stream) {
    return stream                  ? (CUstream)stream
           : cb_per_thread_streams ? CU_STREAM_PER_THREAD
                                   : CU_STREAM_LEGACY;
}

/* Call the functions below without the GIL. */

CUcontext cb_current_context(void);

typedef struct {
    bool is_capturing; /* even if the capture has been invalidated */
    uint64_t id;       /* `id` and `graph` are 0 unless the capture is still valid */
    CUgraph graph;
    CUgraphNode last_node; /* see cb_last_captured_node; null unless that was asked */
} cb_capture_info;

/* A stream that the driver cannot tell about counts as not capturing. */
cb_capture_info cb_query_capture(uint64_t stream);

/* The node that new work on a capturing stream would follow. Null unless there is exactly one. */
CUgraphNode cb_last_captured_node(uint64_t stream);

/* Lets this thread make calls that a capture forbids. Give the result to cb_restore_capture_mode.
 */
int cb_relax_capture_mode(void);
void cb_restore_capture_mode(int mode);
