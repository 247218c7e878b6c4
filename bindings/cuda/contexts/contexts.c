/* Resources keep the context that they were made in. */
#include "cuda/contexts/contexts.h"
#include "core/callbacks/callbacks.h"

/* A green context and its CUcontext have one value. */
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
static void end_if_inactive(CUdevice device, CUcontext context) {
    PyThreadState *thread = PyEval_SaveThread();
    bool is_active = cb_is_primary_context_active(device);
    PyEval_RestoreThread(thread);
    if (!is_active)
        cb_end_context(context);
}

static void context_forgotten(cb_resource *context) {
    const cb_destroyer *destroyer = context->destroyer;
    if (!destroyer || is_from_ctx_attach(context) || !cb_has_queues())
        return;
    if (destroyer->function == &cb_function_cuDevicePrimaryCtxRelease)
        end_if_inactive((CUdevice)context->arguments[0], (CUcontext)context->value);
    else
        cb_end_context((CUcontext)context->value);
}

static void end_destroyed_context(cb_hook_run *run) {
    if (run->call->succeeded && cb_has_queues())
        cb_end_context((CUcontext)(uintptr_t)CB_ARGUMENTS(context_destroyed, run)->context.value);
}

const cb_hook cb_hook_context_destroyed = {.after = end_destroyed_context};

/* By device, plus one. Asking the driver would take another retain and release. */
static cb_table primary_contexts;

static void note_primary_context(cb_hook_run *run) {
    const cb_device_retained_arguments *given = CB_ARGUMENTS(device_retained, run);
    if (!run->call->succeeded)
        return;
    cb_lock_registry();
    (void)cb_table_put(&primary_contexts, (unsigned)given->device.value + 1ULL,
                       *given->context.value);
    cb_unlock_registry();
}

const cb_hook cb_hook_device_retained = {.after = note_primary_context};

static void end_released_context(cb_hook_run *run) {
    CUdevice device = CB_ARGUMENTS(device_released, run)->device.value;
    cb_lock_registry();
    CUcontext context = cb_table_get(&primary_contexts, (unsigned)device + 1ULL);
    cb_unlock_registry();
    if (context && run->call->succeeded && cb_has_queues())
        end_if_inactive(device, context);
}

const cb_hook cb_hook_device_released = {.after = end_released_context};

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations contexts = {
        .tracking = CB_UNTRACKED, .closed = context_closed, .forgotten = context_forgotten};
    for (const cb_safe_library *const *library = cb_safe_libraries; *library; library++)
        for (const cb_owner_type *const *kind = (*library)->owner_types; *kind; kind++)
            if ((*kind)->is_explicit && cb_runs_on_driver((*library)->library))
                (*kind)->type->operations = &contexts;
}
