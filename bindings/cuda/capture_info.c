#include "cuda/capture_info.h"

#include "core/loading/library.h"

#include <cuda.h>

/* The header's prototype changes between releases; this symbol's does not. */
typedef CUresult capture_info_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *graph, const CUgraphNode **dependencies, size_t *count);

cb_capture_info cb_query_capture(const cb_library *driver, void *stream) {
    static void *entry;
    capture_info_v2 *query = cb_cached_symbol(
        &entry, driver,
        cb_per_thread_streams ? "cuStreamGetCaptureInfo_v2_ptsz" : "cuStreamGetCaptureInfo_v2");
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = NULL;
    CUresult result =
        query ? query(stream, &status, &id, &graph, NULL, NULL) : CUDA_ERROR_NOT_FOUND;
    if (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return (cb_capture_info){true, id, graph};
    /* Work on the legacy stream would join, and so break, the capture of a blocking stream. */
    return (cb_capture_info){
        .is_capturing = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
                        (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE)};
}
