/* A C destroy function, called through cubind.safe, closes the owner of its argument. */
#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "safe/owners.h"

typedef struct {
    const cb_destroyer *destroyer;
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    cb_resource *stream; /* a reference to the stream that it is to be freed on */
} request;

static bool is_ended_by(const cb_resource *resource, const void *wanted) {
    const request *asked = wanted;
    const cb_destroyer *own = resource->destroyer;
    return own && cb_family(own) == cb_family(asked->destroyer) &&
           resource->arguments[own->ended] == asked->arguments[asked->destroyer->ended];
}

static cb_resource *search(const request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    return cb_search(cb_key_ended_by(destroyer, asked->arguments[destroyer->ended]), is_ended_by,
                     asked);
}

/* Under the lock. Only the stream of a free can be chosen anew. */
static const char *retarget(cb_resource *resource, request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    for (int i = 0; destroyer == resource->destroyer && i < destroyer->function->parameter_count;
         i++)
        if (i != destroyer->stream && asked->arguments[i] != resource->arguments[i])
            return "its other arguments differ from those that it was made with; detach() it first";
    if (resource->import || (resource->capture_id && destroyer->stream == CB_NONE))
        return NULL;
    if (asked->stream && resource->parent_count == CB_MOST_INLINE_PARENTS)
        return "it has too many parents";
    if (asked->stream)
        resource->parents[resource->parent_count++] = asked->stream;
    asked->stream = NULL;
    resource->destroyer = destroyer;
    memcpy(resource->arguments, asked->arguments, sizeof asked->arguments);
    return NULL;
}

typedef enum {
    NOT_OURS,
    CLOSED_NOW,
    CLOSED_BEFORE,
    REFUSED
} verdict;

/* Under the lock. `*released` is the reference that the caller must let go of. */
static verdict close_resource(cb_owner *given, request *asked, cb_resource **released,
                              const char **refusal) {
    bool is_direct =
        given && !given->is_borrowed && given->resource && is_ended_by(given->resource, asked);
    bool is_empty = given && !given->is_borrowed && given->resource && !given->resource->destroyer;
    cb_resource *resource = is_direct ? given->resource : search(asked);
    if (is_empty) {
        *released = cb_close_locked(given);
        return CLOSED_NOW;
    }
    if (!resource)
        return NOT_OURS;
    cb_owner *owner = resource->owner;
    if (owner ? CB_READ(owner->handle.state) & CB_CLOSED : !resource->abandoned)
        return CLOSED_BEFORE;
    if ((*refusal = retarget(resource, asked)))
        return REFUSED;
    if (!owner && --resource->abandoned)
        return NOT_OURS; /* the children keep another reference */
    *released = owner ? cb_close_locked(owner) : resource;
    return CLOSED_NOW;
}

static void announce_stream(cb_call *call, const request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    cb_resource *resource = cb_retain_by_value(destroyer->type, asked->arguments[destroyer->ended]);
    if (resource && cb_resource_hooks.closing_on_stream)
        cb_resource_hooks.closing_on_stream(call, resource, asked->arguments[destroyer->stream]);
    cb_release(resource, CB_WARN);
}

static int close_owner(cb_call *call, request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    const cb_site *site = CB_ARGUMENT(call, destroyer->ended);
    cb_resource *released = NULL;
    const char *refusal = NULL;
    cb_owner *given = cb_as_owner(call->args[destroyer->ended]);
    cb_lock_registry();
    verdict outcome = close_resource(given, asked, &released, &refusal);
    cb_unlock_registry();
    if (outcome == CLOSED_BEFORE)
        return cb_raise(site, cb_exception("ClosedError"), "the %s is closed",
                        destroyer->type->name) -
               1;
    if (outcome == REFUSED)
        return cb_raise(site, PyExc_ValueError, "%s", refusal) - 1;
    /* A borrowed handle for the same thing is closed too, and may have been its last user. */
    bool ended = cb_release(released, CB_RAISE);
    if (outcome == CLOSED_NOW && given && given->is_borrowed)
        ended &= cb_close(given, ended ? CB_RAISE : CB_WARN);
    return ended ? outcome == CLOSED_NOW : -1;
}

/* The argument that ends must not be pinned, or it could not be destroyed before we return. */
static void convert(cb_call *call, const cb_destroyer *destroyer, int index, uint64_t *value) {
    const cb_type *type = index == destroyer->ended    ? destroyer->type
                          : index == destroyer->stream ? destroyer->stream_type
                                                       : &cb_bits64;
    cb_owner *owner = index == destroyer->ended ? cb_as_owner(call->args[index]) : NULL;
    bool fits = owner && owner->handle.type == (type == &cb_address ? &cb_host_memory : type);
    if (!fits)
        cb_in_value(call, index, type, value);
    else if (CB_READ(owner->handle.state) & CB_CLOSED)
        cb_proceed(call,
                   call->stopped || cb_refuse_handle(CB_ARGUMENT(call, index), &owner->handle));
    else
        *value = owner->handle.value;
}

int cb_close_through(const cb_destroyer *destroyer, PyObject *const *args) {
    const cb_function *function = destroyer->function;
    cb_call call;
    cb_begin(&call, function, CB_INTERNAL_CALL, args, function->parameter_count, NULL);
    request asked = {.destroyer = destroyer};
    for (int i = 0; i < function->parameter_count; i++)
        convert(&call, destroyer, i, &asked.arguments[i]);
    int8_t stream = destroyer->stream;
    if (!call.stopped && stream != CB_NONE && stream != destroyer->ended &&
        cb_proceed(&call, cb_retain_stream(destroyer->stream_type, args[stream],
                                           asked.arguments[stream], &asked.stream)))
        announce_stream(&call, &asked);
    int closed = call.stopped ? -1 : close_owner(&call, &asked);
    cb_release(asked.stream, CB_WARN);
    call.succeeded = cb_proceed(&call, closed >= 0);
    Py_XDECREF(cb_finish(&call));
    return closed;
}
