/* Resources keep the context that they were made in. */
#include "cuda/lifetimes.h"

/* A green context and its CUcontext have one value. */
static bool is_context(const cb_resource *resource, const void *Py_UNUSED(nothing)) {
    return resource->kind && resource->kind->is_explicit;
}

static bool is_other_context(const cb_resource *resource, const void *destroyer) {
    return is_context(resource, NULL) && resource->destroyer != destroyer;
}

static bool is_attachment(const cb_resource *resource) {
    return resource->destroyer->function == &cb_function_cuCtxDetach;
}

bool cb_link_to_context(cb_resource *resource, CUcontext current) {
    if (is_attachment(resource))
        return cb_add_parent(
            resource, cb_retain_matching(resource->value, is_other_context, resource->destroyer));
    if (resource->kind->is_explicit || !current)
        return true;
    resource->context = current;
    return cb_add_parent(resource, cb_retain_matching((uintptr_t)current, is_context, NULL));
}
