/* Destroying from any thread: in the resource's own context, and without breaking a capture. */
#include "cuda/contexts/contexts.h"

static bool note(cb_failure *failure, const char *function, int status) {
    if (status)
        *failure = (cb_failure){function, &cb_library_driver, status};
    return !status;
}

static void destroy_here(cb_resource *resource, cb_destruction *destruction) {
    int mode = cb_relax_capture_mode();
    /* close() has popped the context already, and destroying it pops again. If the program has
     * pushed it since, push one more, so that the program's entry stays. */
    if (cb_destroy_pops(resource) && cb_current_context() == (CUcontext)resource->value)
        (void)CB_CALL_DRIVER(cuCtxPushCurrent, (CUcontext)resource->value);
    const cb_owner_operations *operations = cb_operations_of(resource);
    (operations->destroy ? operations->destroy : cb_call_destroyer)(resource, destruction);
    cb_restore_capture_mode(mode);
}

static void destroy_in_context(cb_resource *resource, cb_destruction *destruction) {
    const cb_cuda_resource *own = cb_cuda(resource);
    CUcontext context = own->context;
    if (own->has_outlived_reset && !cb_is_primary_context_active(own->reset_device)) {
        if ((destruction->waits_in = cb_restart_list_for(resource)))
            return;
        context = NULL;
    }
    if (!context || context == cb_current_context()) {
        destroy_here(resource, destruction);
        return;
    }
    /* If the context is gone, the resource may be gone too. A leak is safer than a second
     * destroy. */
    if (!note(&destruction->failures[0], "cuCtxPushCurrent",
              (int)CB_CALL_DRIVER(cuCtxPushCurrent, context)))
        return;
    destroy_here(resource, destruction);
    /* The last detach destroys a context, which pops it. */
    if (context == (CUcontext)resource->value && cb_current_context() != context)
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

void cb_destroy_in_cuda(cb_resource *resource, cb_destruction *destruction) {
    if (!cb_runs_on_driver(resource->destroyer->function->library)) {
        cb_call_destroyer(resource, destruction);
        return;
    }
    destroy_in_context(resource, destruction);
    int status = destruction->failures[1].status ? destruction->failures[1].status
                                                 : destruction->failures[0].status;
    if (status == CUDA_ERROR_NOT_PERMITTED) /* we are inside another library's host callback */
        destruction->waits_in = &cb_until_next_call;
    destruction->was_reported =
        cb_is_sticky(status) && atomic_exchange(&known_fault, status) == status;
    /* A driver that has shut down has destroyed everything itself. The CUDA runtime has the same
     * number for this status. */
    for (size_t i = 0; i < CB_COUNT(destruction->failures); i++)
        if (destruction->failures[i].status == CUDA_ERROR_DEINITIALIZED)
            destruction->failures[i].function = NULL;
}
