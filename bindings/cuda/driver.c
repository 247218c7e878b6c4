/* Finding the driver's symbols, and asking it about contexts and captures. */
#include "cuda/driver.h"

#include "core/support/system.h"

void *cb_driver_symbol(void **cache, const char *symbol, const char *per_thread_symbol) {
    /* The CUDA runtime loads the driver by itself. */
    void *library = CB_READ_SHARED(cb_library_driver.loaded);
    if (!library)
        library = cb_open_library(cb_library_driver.soname, true);
    if (per_thread_symbol && cb_per_thread_streams)
        symbol = per_thread_symbol;
    void *entry = library ? cb_find_symbol(library, symbol) : NULL;
    CB_WRITE_SHARED(*cache, entry);
    return entry;
}

CUcontext cb_current_context(void) {
    CUcontext context = NULL;
    return CB_CALL_DRIVER(cuCtxGetCurrent, &context) == CUDA_SUCCESS ? context : NULL;
}

uint64_t cb_this_thread(void) {
    static _Atomic uint64_t count;
    static _Thread_local uint64_t number;
    return number ? number : (number = ++count);
}

uint64_t cb_identify_stream(uint64_t stream) {
    CUstream explicit = cb_explicit_stream(stream);
    /* Handles are aligned pointers, so an odd number cannot collide with one. */
    return explicit == CU_STREAM_PER_THREAD ? 2 * cb_this_thread() + 1 : (uintptr_t) explicit;
}

bool cb_is_sticky(int status) {
    enum {
        CONTAINED = 226, /* older headers lack these two */
        TENSOR_MEMORY_LEAK = 721
    };
    return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT ||
           status == CUDA_ERROR_ASSERT || status == CUDA_ERROR_ECC_UNCORRECTABLE ||
           (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED) ||
           status == CONTAINED || status == TENSOR_MEMORY_LEAK ||
           status == CUDA_ERROR_MPS_CLIENT_TERMINATED || status == CUDA_ERROR_EXTERNAL_DEVICE;
}

CUcontext cb_context_of_stream(CUstream stream) {
    CUcontext context = NULL;
    if (cb_is_default_stream(stream))
        return cb_current_context();
    return CB_CALL_DRIVER(cuStreamGetCtx, stream, &context) ? NULL : context;
}

bool cb_is_primary_context_active(CUdevice device) {
    unsigned flags;
    int active = 0;
    return !CB_CALL_DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active) && active;
}

CUcontext cb_primary_context(CUdevice device) {
    CUcontext context = NULL;
    if (!cb_is_primary_context_active(device) ||
        CB_CALL_DRIVER(cuDevicePrimaryCtxRetain, &context, device))
        return NULL;
    (void)CB_CALL_DRIVER(cuDevicePrimaryCtxRelease, device);
    return context;
}

cb_visit cb_begin_visit(CUcontext context) {
    cb_visit visit = {0};
    if (context && context != cb_current_context()) {
        visit.status = (int)CB_CALL_DRIVER(cuCtxPushCurrent, context);
        visit.has_pushed = !visit.status;
    }
    visit.capture_mode = cb_relax_capture_mode();
    return visit;
}

void cb_end_visit(cb_visit visit) {
    cb_restore_capture_mode(visit.capture_mode);
    CUcontext popped;
    if (visit.has_pushed)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &popped);
}

bool cb_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = CB_CALL_DRIVER(cuStreamIsCapturing, stream, &status);
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE);
}

/* The header's prototype changes between releases; this symbol's does not. */
typedef CUresult capture_info_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *graph, const CUgraphNode **dependencies, size_t *count);

cb_capture_info cb_query_capture(uint64_t stream) {
    capture_info_v2 *query = CB_DRIVER_AS(capture_info_v2, "cuStreamGetCaptureInfo_v2",
                                          "cuStreamGetCaptureInfo_v2_ptsz");
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = NULL;
    CUresult result =
        query ? query((CUstream)stream, &status, &id, &graph, NULL, NULL) : CUDA_ERROR_NOT_FOUND;
    if (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return (cb_capture_info){true, id, graph, NULL};
    /* Work on the legacy stream would join, and so break, the capture of a blocking stream. */
    return (cb_capture_info){
        .is_capturing = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
                        (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE)};
}

/* Unlike version 2, this does not fail on an edge that has data. */
typedef CUresult capture_info_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *graph, const CUgraphNode **dependencies,
                                 const void **edge_data, size_t *count);

CUgraphNode cb_last_captured_node(uint64_t stream) {
    capture_info_v3 *newer = CB_DRIVER_AS(capture_info_v3, "cuStreamGetCaptureInfo_v3", NULL);
    capture_info_v2 *older = CB_DRIVER_AS(capture_info_v2, "cuStreamGetCaptureInfo_v2", NULL);
    CUstream explicit = cb_explicit_stream(stream);
    CUstreamCaptureStatus status;
    const CUgraphNode *nodes = NULL;
    const void *edge_data;
    size_t count = 0;
    CUresult result = newer ? newer(explicit, &status, NULL, NULL, &nodes, &edge_data, &count)
                            : older(explicit, &status, NULL, NULL, &nodes, &count);
    return result == CUDA_SUCCESS && nodes && count == 1 ? *nodes : NULL;
}

static int exchange_capture_mode(CUstreamCaptureMode mode) {
    return CB_CALL_DRIVER(cuThreadExchangeStreamCaptureMode, &mode) == CUDA_SUCCESS ? (int)mode
                                                                                    : -1;
}

int cb_relax_capture_mode(void) {
    return exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
}

void cb_restore_capture_mode(int mode) {
    if (mode >= 0)
        exchange_capture_mode((CUstreamCaptureMode)mode);
}

static void relax(cb_hook_run *run) {
    run->data = (void *)(intptr_t)cb_relax_capture_mode();
}

static void restore(cb_hook_run *run) {
    cb_restore_capture_mode((int)(intptr_t)run->data);
}

/* The hook for the rule word `relaxed`. */
const cb_hook cb_hook_relaxed = {
    .is_safe_only = true, .before_without_gil = relax, .after_without_gil = restore};
