/* A context can be current on any thread, so only an explicit close ends it. When its owner is
 * collected it is abandoned: it stays in the registry, where children and a destroy call find it.
 */
#include "safe/resources.h"

static bool is_context(const cb_resource *resource, const void *Py_UNUSED(nothing)) {
    return resource->kind && resource->kind->is_explicit;
}

cb_resource *cb_retain_context(void *context) {
    return context ? cb_retain_matching((uintptr_t)context, is_context, NULL) : NULL;
}

static bool is_other_context(const cb_resource *resource, const void *destroyer) {
    return is_context(resource, NULL) && resource->destroyer != destroyer;
}

cb_resource *cb_retain_attached_context(const cb_resource *attachment) {
    return cb_retain_matching(attachment->value, is_other_context, attachment->destroyer);
}

static bool is_abandoned_like(const cb_resource *resource, const void *other) {
    return resource->abandoned && resource->destroyer == ((const cb_resource *)other)->destroyer;
}

cb_resource *cb_abandon(cb_resource *context) {
    /* A program may retain the primary context in a loop, so those references are only counted. */
    bool is_counted = context->destroyer && context->destroyer->type != context->kind->type;
    cb_resource *earlier = is_counted && context->parent_count < CB_MOST_INLINE_PARENTS
                               ? cb_search(context->value, is_abandoned_like, context)
                               : NULL;
    if (!earlier) {
        context->abandoned = context->destroyer != NULL;
        return context->abandoned ? NULL : context;
    }
    earlier->abandoned++;
    earlier->references++;
    context->parents[context->parent_count++] = earlier;
    context->destroyer = NULL;
    cb_unregister(context);
    return context;
}
