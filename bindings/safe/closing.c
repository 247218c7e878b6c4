/* A C destroy function, called through cubind.safe, closes the owner of its argument. */
#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "cuda/capture_info.h"
#include "driver/declarations.h"
#include "safe/owners.h"

const cb_type cb_any_integer = {"64-bit integer", .kind = CB_INTEGER, CB_LAYOUT(uint64_t),
                                .least = INT64_MIN, .most = UINT64_MAX};

typedef struct {
    const cb_destroyer *destroyer;
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    cb_resource *stream; /* a use of the stream that it is to be freed on */
} request;

static bool is_ended_by(const cb_resource *resource, const void *wanted) {
    const request *asked = wanted;
    const cb_destroyer *own = resource->destroyer;
    return own && cb_family(own) == cb_family(asked->destroyer) &&
           resource->arguments[own->ended] == asked->arguments[asked->destroyer->ended];
}

static bool is_abandoned_and_ended_by(const cb_resource *resource, const void *wanted) {
    return resource->abandoned && is_ended_by(resource, wanted);
}

static cb_resource *search(const request *asked) {
    if (asked->destroyer->type != &cb_type_CUdevice)
        return cb_search(asked->arguments[asked->destroyer->ended], is_ended_by, asked);
    /* A release of the primary context pairs best with a retain whose owner is gone. */
    cb_resource *abandoned = cb_search_all(is_abandoned_and_ended_by, asked);
    return abandoned ? abandoned : cb_search_all(is_ended_by, asked);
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

/* Under the lock. `*released` is the use that the caller must let go of. */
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

/* The last of an import's owners frees it, so the free cannot be put on each one's stream. */
static void wait_for_stream_of_import(cb_call *call, const request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    cb_resource *memory = cb_retain_by_value(destroyer->type, asked->arguments[destroyer->ended]);
    bool is_import = memory && memory->import && !cb_callback_depth;
    cb_release(memory, CB_WARN);
    __typeof__(cuStreamSynchronize) *synchronize =
        is_import ? cb_entry(call, &cb_function_cuStreamSynchronize) : NULL;
    if (!synchronize)
        return;
    CUstream stream = (CUstream)asked->arguments[destroyer->stream];
    PyThreadState *thread = PyEval_SaveThread();
    int mode = cb_exchange_capture_mode(CB_RELAXED_CAPTURE);
    CUresult status = cb_query_capture(&cb_library_driver, stream).is_capturing
                          ? CUDA_SUCCESS
                          : synchronize(stream);
    cb_exchange_capture_mode(mode);
    PyEval_RestoreThread(thread);
    cb_require(call, (int)status);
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
                          : index == destroyer->stream ? &cb_type_CUstream
                                                       : &cb_any_integer;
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
    cb_begin(&call, function, Py_None, args, function->parameter_count, NULL);
    request asked = {.destroyer = destroyer};
    for (int i = 0; i < function->parameter_count; i++)
        convert(&call, destroyer, i, &asked.arguments[i]);
    int8_t stream = destroyer->stream;
    if (!call.stopped && stream != CB_NONE && stream != destroyer->ended &&
        cb_proceed(&call, cb_retain_stream(args[stream], asked.arguments[stream], &asked.stream)))
        wait_for_stream_of_import(&call, &asked);
    int closed = call.stopped ? -1 : close_owner(&call, &asked);
    cb_release(asked.stream, CB_WARN);
    call.succeeded = cb_proceed(&call, closed >= 0);
    Py_XDECREF(cb_finish(&call));
    return closed;
}
