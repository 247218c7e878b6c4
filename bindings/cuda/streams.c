/* Chooses the stream to free memory on, where the one that the program named will not do. */
#include "core/callbacks/callbacks.h"
#include "core/calls/wrapper.h"
#include "cuda/lifetimes.h"

uint64_t cb_this_thread(void) {
    static _Atomic uint64_t count;
    /* Unlike the system's thread ids, these are never reused. */
    static _Thread_local uint64_t number;
    return number ? number : (number = ++count);
}

uint64_t cb_identify_stream(uint64_t stream) {
    CUstream explicit = cb_explicit_stream(stream);
    /* No handle is odd. */
    return explicit == CU_STREAM_PER_THREAD ? 2 * cb_this_thread() + 1 : (uintptr_t) explicit;
}

/* Frees on the capture's own stream in place of a closed fork, which has been joined already. */
static uint64_t stream_in_capture(const cb_resource *memory, uint64_t stream) {
    cb_lock_registry();
    uint64_t origin = cb_origin_of_capture(memory->capture_id);
    for (int i = 0; origin && i < memory->parent_count; i++) {
        const cb_resource *parent = memory->parents[i];
        if (parent->value == stream && parent->destroyer && !parent->owner)
            stream = origin;
    }
    cb_unlock_registry();
    return stream;
}

void cb_choose_stream_for_free(const cb_resource *memory, cb_destruction *destruction) {
    const cb_destroyer *destroyer = memory->destroyer;
    if (destroyer->stream == CB_NONE || destroyer->stream == destroyer->ended)
        return;
    uint64_t *stream = &destruction->arguments[destroyer->stream];
    bool is_of_another_thread =
        cb_explicit_stream(*stream) == CU_STREAM_PER_THREAD && memory->thread != cb_this_thread();
    /* The legacy stream follows the per-thread streams of all threads, even of those that ended. */
    if (is_of_another_thread || memory->may_have_lost_stream)
        *stream = (uintptr_t)CU_STREAM_LEGACY;
    else if (memory->capture_id)
        *stream = stream_in_capture(memory, *stream);
}

/* cuCtxSynchronize would break any capture. cuMemFree also waits for all streams, but breaks
 * none. */
int cb_wait_for_all_streams(void) {
    CUdeviceptr byte;
    CUresult status = CB_CALL_DRIVER(cuMemAlloc, &byte, 1);
    return (int)(status ? status : CB_CALL_DRIVER(cuMemFree, byte));
}

/* Only an import's last owner frees it, so each of the others waits for its own stream here. */
static void wait_for_stream(cb_call *call, uint64_t stream) {
    __typeof__(cuStreamSynchronize) *synchronize = cb_entry(call, &cb_function_cuStreamSynchronize);
    if (!synchronize)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    int mode = cb_relax_capture_mode();
    CUresult status =
        cb_query_capture(stream).is_capturing ? CUDA_SUCCESS : synchronize((CUstream)stream);
    cb_restore_capture_mode(mode);
    PyEval_RestoreThread(thread);
    cb_require(call, (int)status);
}

/* A default stream means that of the caller's thread and context, so note both for a later free. */
void cb_closing_on_stream(cb_call *call, cb_resource *memory, uint64_t stream) {
    memory->thread = cb_this_thread();
    if (cb_callback_depth)
        return;
    if (memory->import) {
        wait_for_stream(call, stream);
    } else if (stream <= (uintptr_t)CU_STREAM_PER_THREAD) {
        PyThreadState *thread = PyEval_SaveThread();
        CUcontext current = cb_current_context();
        PyEval_RestoreThread(thread);
        if (current != memory->context)
            cb_proceed(call, cb_link_to_context(memory, current));
    }
}
