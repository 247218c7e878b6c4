/* Destroying from any thread: in the resource's own context, and without breaking a capture. */
#include "runtime/capture_info.h"
#include "runtime/library.h"
#include "safe/owners.h"

#include <cuda.h>

_Static_assert((int)CB_RELAXED_CAPTURE == (int)CU_STREAM_CAPTURE_MODE_RELAXED,
               "the header's value");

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

/* A closed fork has been joined, and more work on it would need another join. */
static bool stream_is_closed(const cb_resource *memory, uint64_t stream) {
    bool is_closed = false;
    cb_lock_registry();
    for (int i = 0; i < memory->parent_count; i++)
        is_closed |= memory->parents[i]->value == stream && !memory->parents[i]->owner;
    cb_unlock_registry();
    return is_closed;
}

/* Whether to go on. It may choose another stream in `arguments`. */
static bool fits_captures(const cb_resource *resource, uint64_t *arguments, cb_outcome *outcome) {
    int index = resource->destroyer->stream;
    if (index == CB_NONE)
        return true;
    if (resource->capture_id && stream_is_closed(resource, arguments[index]))
        arguments[index] = cb_capture_origin(resource->capture_id, arguments[index]);
    cb_capture_info capture = cb_query_capture(&cb_library_driver, (void *)arguments[index]);
    if (resource->capture_id) {
        outcome->is_destroyed = capture.id != resource->capture_id; /* it is the graph's now */
        return !outcome->is_destroyed;
    }
    outcome->must_wait = capture.is_capturing;
    outcome->waits_for = capture.id;
    return !capture.is_capturing;
}

static void destroy_in_context(const cb_resource *resource, void *entry, cb_outcome *outcome) {
    const cb_function *function = resource->destroyer->function;
    bool is_driver = function->library == &cb_library_driver;
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    memcpy(arguments, resource->arguments, sizeof arguments);
    if (!fits_captures(resource, arguments, outcome))
        return;
    int mode = is_driver ? cb_exchange_capture_mode(CB_RELAXED_CAPTURE) : -1;
    if (cb_is_pool(resource))
        note(&outcome->failures[0], function->library, "cuMemPoolSetAccess",
             cb_revoke_peers(resource));
    outcome->is_destroyed = note(&outcome->failures[1], function->library, function->c_name,
                                 resource->destroyer->call(entry, arguments));
    cb_exchange_capture_mode(mode);
}

cb_outcome cb_destroy(const cb_resource *resource, void *entry) {
    cb_outcome outcome = {0};
    __typeof__(cuCtxPushCurrent) *push = CB_DRIVER(cuCtxPushCurrent);
    __typeof__(cuCtxPopCurrent) *pop = CB_DRIVER(cuCtxPopCurrent);
    bool is_elsewhere =
        resource->context && push && pop && resource->context != cb_current_context();
    /* If the context is gone, so may the resource be, and a leak is the lesser harm. */
    if (is_elsewhere && !note(&outcome.failures[0], &cb_library_driver, "cuCtxPushCurrent",
                              push(resource->context)))
        return outcome;
    destroy_in_context(resource, entry, &outcome);
    CUcontext popped;
    if (is_elsewhere)
        note(&outcome.failures[2], &cb_library_driver, "cuCtxPopCurrent", pop(&popped));
    return outcome;
}
