/* Resources keep the context that they were made in. */
#include "core/callbacks/callbacks.h"
#include "cuda/lifetimes.h"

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
void cb_context_closed(const cb_resource *context) {
    if (cb_callback_depth)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext current = cb_current_context();
    if (current == (CUcontext)context->value)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &current);
    PyEval_RestoreThread(thread);
}

bool cb_link_to_context(cb_resource *resource, CUcontext current) {
    resource->announces_close |= cb_destroy_pops(resource);
    if (is_from_ctx_attach(resource)) {
        resource->context = (void *)resource->value;
        return cb_add_parent(
            resource, cb_retain_matching(resource->value, is_other_context, resource->destroyer));
    }
    if (resource->kind->is_explicit || !current)
        return true;
    resource->context = current;
    return cb_add_parent(resource, cb_retain_matching((uintptr_t)current, is_context, NULL));
}

cb_visit cb_begin_visit(CUcontext context) {
    cb_visit visit = {.thread = PyEval_SaveThread()};
    if (context && context != cb_current_context()) {
        visit.has_pushed = !CB_CALL_DRIVER(cuCtxPushCurrent, context);
        visit.has_lost_context = !visit.has_pushed;
    }
    visit.capture_mode = cb_relax_capture_mode();
    return visit;
}

void cb_end_visit(cb_visit visit) {
    cb_restore_capture_mode(visit.capture_mode);
    CUcontext popped;
    if (visit.has_pushed)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &popped);
    PyEval_RestoreThread(visit.thread);
}
