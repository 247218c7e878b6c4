/* Destroying from any thread: in the resource's own context, and without breaking a capture. */
#include "cuda/lifetimes.h"

#include <stdatomic.h>

enum {
    MOST_ATTEMPTS = 4
};

static bool note(cb_failure *failure, const char *function, int status) {
    if (status)
        *failure = (cb_failure){function, &cb_library_driver, status};
    return !status;
}

/* Whether to call the destroyer now. If not, `destruction` says whether the free must wait for a
 * capture to end, or is not needed. */
static bool may_destroy_now(const cb_resource *resource, cb_destruction *destruction) {
    int8_t index = resource->destroyer->stream;
    if (index == CB_NONE)
        return true;
    uint64_t stream = destruction->arguments[index];
    cb_capture_info capture = cb_query_capture(stream);
    if (resource->capture_id) {
        /* After its capture, the graph has it. */
        destruction->is_destroyed = capture.id != resource->capture_id;
        return !destruction->is_destroyed;
    }
    if (capture.is_capturing)
        destruction->waits_for =
            capture.id ? capture.id : stream ^ (uintptr_t)resource->context << 8;
    return !capture.is_capturing;
}

/* Another thread can begin a capture between our check and our free, which CUDA then refuses. */
static void call_destroyer(const cb_resource *resource, cb_destruction *destruction) {
    cb_call_destroyer(resource, destruction);
    for (int attempt = 1; destruction->failures[1].status == CUDA_ERROR_INVALID_VALUE &&
                          resource->destroyer->stream != CB_NONE && attempt < MOST_ATTEMPTS &&
                          may_destroy_now(resource, destruction);
         attempt++)
        cb_call_destroyer(resource, destruction);
}

static void destroy_here(const cb_resource *resource, cb_destruction *destruction) {
    if (!may_destroy_now(resource, destruction))
        return;
    int mode = cb_relax_capture_mode();
    /* close() has popped the context already, and destroying it pops again. If the program has
     * pushed it since, push one more, so that the program's entry stays. */
    if (cb_destroy_pops(resource) && cb_current_context() == (CUcontext)resource->value)
        (void)CB_CALL_DRIVER(cuCtxPushCurrent, (CUcontext)resource->value);
    if (!resource->may_have_lost_stream ||
        note(&destruction->failures[0], "cuMemFree", cb_wait_for_all_streams()))
        call_destroyer(resource, destruction);
    cb_restore_capture_mode(mode);
}

/* Freeing pool memory takes a context, and any call of the runtime would start one. */
static void destroy_without_context(const cb_resource *resource, cb_destruction *destruction) {
    if (resource->is_pool_memory || resource->destroyer->function->library != &cb_library_driver)
        destruction->waits_for = (uintptr_t)resource->context;
    else
        destroy_here(resource, destruction);
}

static void destroy_in_context(const cb_resource *resource, cb_destruction *destruction) {
    if (cb_awaits_context(resource)) {
        destroy_without_context(resource, destruction);
        return;
    }
    if (!resource->context || resource->context == cb_current_context()) {
        destroy_here(resource, destruction);
        return;
    }
    /* If the context is gone, the resource may be gone too. A leak is safer than a second
     * destroy. */
    if (!note(&destruction->failures[0], "cuCtxPushCurrent",
              (int)CB_CALL_DRIVER(cuCtxPushCurrent, resource->context)))
        return;
    destroy_here(resource, destruction);
    /* The last detach destroys a context, which pops it. */
    if (resource->context == (void *)resource->value && cb_current_context() != resource->context)
        return;
    CUcontext popped;
    note(&destruction->failures[2], "cuCtxPopCurrent",
         (int)CB_CALL_DRIVER(cuCtxPopCurrent, &popped));
}

/* After a kernel's fault every call fails alike, until there is a new context. */
static _Atomic int known_fault;

void cb_forget_fault(void) {
    if (known_fault)
        known_fault = 0;
}

bool cb_is_sticky(int status) {
    return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT ||
           status == CUDA_ERROR_ASSERT || status == CUDA_ERROR_ECC_UNCORRECTABLE ||
           (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
}

static bool is_known_fault(const cb_destruction *destruction) {
    int status = destruction->failures[1].status ? destruction->failures[1].status
                                                 : destruction->failures[0].status;
    return cb_is_sticky(status) && atomic_exchange(&known_fault, status) == status;
}

void cb_destroy_in_cuda(const cb_resource *resource, cb_destruction *destruction) {
    if (!cb_runs_on_driver(resource->destroyer->function->library)) {
        cb_call_destroyer(resource, destruction);
        return;
    }
    destroy_in_context(resource, destruction);
    destruction->was_reported = !resource->is_private && is_known_fault(destruction);
    /* A driver that has shut down has destroyed everything itself. The CUDA runtime has the same
     * number for this status. */
    for (size_t i = 0; i < CB_COUNT(destruction->failures); i++)
        if (destruction->failures[i].status == CUDA_ERROR_DEINITIALIZED)
            destruction->failures[i].function = NULL;
}
