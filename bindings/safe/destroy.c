/* Destroying from any thread: in the resource's own context, and without breaking a capture. */
#include "core/loading/library.h"
#include "cuda/capture_info.h"
#include "driver/declarations.h"
#include "safe/resources.h"

_Static_assert((int)CB_RELAXED_CAPTURE == (int)CU_STREAM_CAPTURE_MODE_RELAXED,
               "the header's value");

enum {
    MOST_ATTEMPTS = 4
};

void *cb_current_context(void) {
    __typeof__(cuCtxGetCurrent) *get = CB_DRIVER(cuCtxGetCurrent);
    CUcontext context = NULL;
    return get && get(&context) == CUDA_SUCCESS ? context : NULL;
}

int cb_exchange_capture_mode(int mode) {
    __typeof__(cuThreadExchangeStreamCaptureMode) *exchange =
        CB_DRIVER(cuThreadExchangeStreamCaptureMode);
    CUstreamCaptureMode exchanged = (CUstreamCaptureMode)mode;
    return mode >= 0 && exchange && exchange(&exchanged) == CUDA_SUCCESS ? (int)exchanged : -1;
}

/* A driver that has shut down has destroyed everything itself. */
static bool note(cb_failure *failure, const cb_library *library, const char *function, int status) {
    if (status && (library != &cb_library_driver || status != CUDA_ERROR_DEINITIALIZED))
        *failure = (cb_failure){function, library, status};
    return !status;
}

/* Whether to go on. */
static bool fits_captures(const cb_resource *resource, const uint64_t *arguments,
                          cb_outcome *outcome) {
    int8_t index = resource->destroyer->stream;
    if (index == CB_NONE)
        return true;
    cb_capture_info capture = cb_query_capture(&cb_library_driver, (void *)arguments[index]);
    if (resource->capture_id) {
        outcome->is_destroyed = capture.id != resource->capture_id; /* it is the graph's now */
        return !outcome->is_destroyed;
    }
    outcome->must_wait = capture.is_capturing;
    outcome->waits_for = capture.id;
    return !capture.is_capturing;
}

/* Another thread can begin a capture between our look and our free, which is then refused. */
static int call_destroyer(const cb_resource *resource, const cb_ending *ending,
                          cb_outcome *outcome) {
    const cb_destroyer *destroyer = resource->destroyer;
    int status = destroyer->call(ending->entry, ending->arguments);
    for (int attempt = 1;
         status == CUDA_ERROR_INVALID_VALUE && destroyer->stream != CB_NONE &&
         attempt < MOST_ATTEMPTS && fits_captures(resource, ending->arguments, outcome);
         attempt++)
        status = destroyer->call(ending->entry, ending->arguments);
    return status;
}

static void destroy_in_context(const cb_resource *resource, const cb_ending *ending,
                               cb_outcome *outcome) {
    const cb_function *function = resource->destroyer->function;
    if (!fits_captures(resource, ending->arguments, outcome))
        return;
    int mode =
        function->library == &cb_library_driver ? cb_exchange_capture_mode(CB_RELAXED_CAPTURE) : -1;
    if (cb_is_pool(resource))
        note(&outcome->failures[0], function->library, "cuMemPoolSetAccess",
             cb_revoke_peers(resource));
    int status = call_destroyer(resource, ending, outcome);
    if (!outcome->must_wait)
        outcome->is_destroyed =
            note(&outcome->failures[1], function->library, function->c_name, status);
    cb_exchange_capture_mode(mode);
}

void cb_destroy(const cb_resource *resource, const cb_ending *ending, cb_outcome *outcome) {
    outcome->is_destroyed = false;
    if (!resource->context || resource->context == cb_current_context()) {
        destroy_in_context(resource, ending, outcome);
        return;
    }
    __typeof__(cuCtxPushCurrent) *push = CB_DRIVER(cuCtxPushCurrent);
    __typeof__(cuCtxPopCurrent) *pop = CB_DRIVER(cuCtxPopCurrent);
    /* If the context is gone, so may the resource be, and a leak is the lesser harm. */
    if (!note(&outcome->failures[0], &cb_library_driver, "cuCtxPushCurrent",
              (int)(push && pop ? push(resource->context) : CUDA_ERROR_NOT_FOUND)))
        return;
    destroy_in_context(resource, ending, outcome);
    CUcontext popped;
    note(&outcome->failures[2], &cb_library_driver, "cuCtxPopCurrent", pop(&popped));
}
