/* Resources keep the context that they were made in. */
#include "cuda/contexts/contexts.h"
#include "core/callbacks/callbacks.h"

/* Matches any kind of context, since a green context and its CUcontext share a value. */
static bool is_context(const cb_resource *resource, const void *Py_UNUSED(nothing)) {
    return resource->kind && resource->kind->is_explicit;
}

static bool is_other_context(const cb_resource *resource, const void *destroyer) {
    return is_context(resource, NULL) && resource->destroyer != destroyer;
}

static bool is_from_ctx_attach(const cb_resource *resource) {
    return resource->destroyer && resource->destroyer->function == &cb_function_cuCtxDetach;
}

bool cb_destroy_pops(const cb_resource *resource) {
    return resource->destroyer && resource->destroyer->function == &cb_function_cuCtxDestroy;
}

/* The program expects a closed context to be popped now, even if its children delay its
 * destruction. */
static void context_closed(cb_resource *context) {
    if (cb_callback_depth)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext current = cb_current_context();
    if (current == (CUcontext)context->value)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &current);
    PyEval_RestoreThread(thread);
}

bool cb_link_to_context(cb_resource *resource) {
    cb_cuda_resource *own = cb_cuda(resource);
    resource->announces_close |= cb_destroy_pops(resource);
    if (is_from_ctx_attach(resource)) {
        own->context = (CUcontext)resource->value;
        return cb_add_parent(
            resource, cb_retain_matching(resource->value, is_other_context, resource->destroyer));
    }
    if (resource->kind->is_explicit)
        own->context = NULL;
    return !own->context ||
           cb_add_parent(resource, cb_retain_matching((uintptr_t)own->context, is_context, NULL));
}

/* Only the last release ends a primary context. */
static void destroy_context(cb_resource *context, cb_destruction *destruction) {
    cb_before_context_ends();
    cb_call_destroyer(context, destruction);
    bool lives_on = !destruction->is_destroyed || is_from_ctx_attach(context) ||
                    (context->destroyer->function == &cb_function_cuDevicePrimaryCtxRelease &&
                     cb_is_primary_context_active((CUdevice)context->arguments[0]));
    cb_after_context_ends(lives_on ? NULL : (CUcontext)context->value);
    cb_cuda(context)->has_died = !lives_on;
}

static void context_forgotten(cb_resource *context) {
    if (cb_cuda(context)->has_died)
        cb_forget_captures_in((CUcontext)context->value);
}

/* In both hooks, the run's data is the context, or null if that does not end. */
static void forget_ended_captures(cb_hook_run *run) {
    if (run->data)
        cb_forget_captures_in(run->data);
}

static void before_destroy(cb_hook_run *Py_UNUSED(run)) {
    cb_before_context_ends();
}

static void after_destroy(cb_hook_run *run) {
    if (!run->call->status)
        run->data = (void *)(uintptr_t)CB_ARGUMENTS(context_destroyed, run)->context.value;
    cb_after_context_ends(run->data);
}

const cb_hook cb_hook_context_destroyed = {.before_without_gil = before_destroy,
                                           .after_without_gil = after_destroy,
                                           .after = forget_ended_captures};

static void before_release(cb_hook_run *run) {
    if (cb_has_queues() || cb_open_captures)
        run->data = cb_primary_context(CB_ARGUMENTS(device_released, run)->device.value);
    cb_before_context_ends();
}

static void after_release(cb_hook_run *run) {
    if (run->data && cb_is_primary_context_active(CB_ARGUMENTS(device_released, run)->device.value))
        run->data = NULL;
    cb_after_context_ends(run->data);
}

const cb_hook cb_hook_device_released = {.before_without_gil = before_release,
                                         .after_without_gil = after_release,
                                         .after = forget_ended_captures};

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations contexts = {.tracking = CB_UNTRACKED,
                                                 .closed = context_closed,
                                                 .destroy = destroy_context,
                                                 .forgotten = context_forgotten};
    for (const cb_safe_library *const *library = cb_safe_libraries; *library; library++)
        for (const cb_owner_type *const *kind = (*library)->owner_types; *kind; kind++)
            if ((*kind)->is_explicit && cb_runs_on_driver((*library)->library))
                (*kind)->type->operations = &contexts;
}
