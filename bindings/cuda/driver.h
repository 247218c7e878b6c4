/* The calls that cubind itself makes to the driver. They go to the driver even when the program
 * has called the CUDA runtime. */
#pragma once

#include "cuda/hooks.h"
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

/* Runs the statements with the GIL released. */
#define CB_WITHOUT_GIL(...)                                                                        \
    do {                                                                                           \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        __VA_ARGS__;                                                                               \
        PyEval_RestoreThread(thread_);                                                             \
    } while (0)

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

static inline bool cb_is_default_stream(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Unlike the system's thread ids, these numbers are never reused. */
uint64_t cb_this_thread(void);
/* One number for all the values that mean this stream on this thread. */
uint64_t cb_identify_stream(uint64_t stream);

/* Whether the status is a fault after which nothing more runs in that context. */
bool cb_is_sticky(int status);

/* Call the functions below without the GIL. */

CUcontext cb_current_context(void);
/* For a default stream, that is the current one. Null on failure. */
CUcontext cb_context_of_stream(CUstream stream);
bool cb_is_primary_context_active(CUdevice device);
/* Null unless it is active. */
CUcontext cb_primary_context(CUdevice device);

/* During a visit `context` is current, unless it is null, and our calls break no capture. */
typedef struct {
    bool has_pushed;
    int status; /* of making the context current */
    int capture_mode;
} cb_visit;
cb_visit cb_begin_visit(CUcontext context);
void cb_end_visit(cb_visit visit);

/* Also true for the legacy stream while work on it would break a capture. This is the one question
 * that is safe while another thread begins or ends a capture on the stream. */
bool cb_is_capturing(CUstream stream);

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
