/* A C destroy function, called through cubind.safe, closes the owner of its argument. */
#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "safe/owners.h"
#include "safe/reshape.h"

typedef struct {
    const cb_destroyer *destroyer;
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    cb_owner *given;     /* the argument to destroy, if it is an owner */
    cb_resource *stream; /* a reference to the stream that it is to be freed on */
    bool is_not_ours;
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

/* Under the lock. Makes the resource use the requested destroyer and stream. Gives the reason if
 * it cannot, or null. */
static const char *apply_request(cb_resource *resource, request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    for (int i = 0; destroyer == resource->destroyer && i < destroyer->function->parameter_count;
         i++)
        if (i != destroyer->stream && asked->arguments[i] != resource->arguments[i])
            return "its other arguments differ from those that it was made with; detach() it first";
    /* In a user's library the other function may do more, as a commit does beside an abort. It must
     * not be put off, since the caller would take it for done. */
    if (!cb_resource_hooks.keeps_destroyer && resource->references > 1 &&
        strcmp(destroyer->function->symbol, resource->destroyer->function->symbol) != 0)
        return "other owners still keep it alive; close them first";
    if (resource->import || (cb_resource_hooks.keeps_destroyer &&
                             cb_resource_hooks.keeps_destroyer(resource, destroyer)))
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

static cb_resource *find(const request *asked) {
    const cb_owner *given = asked->given;
    bool is_direct =
        given && !given->is_borrowed && given->resource && is_ended_by(given->resource, asked);
    return is_direct ? given->resource : search(asked);
}

static bool is_open(const cb_resource *resource) {
    return resource->owner ? !(CB_READ(resource->owner->handle.state) & CB_CLOSED)
                           : resource->abandoned != 0;
}

typedef struct {
    cb_resource *released;  /* the reference that the caller must let go of */
    cb_resource *announced; /* for cb_announce_close */
    const char *refusal;
} after_unlock;

/* Under the lock. */
static verdict close_resource(request *asked, after_unlock *left) {
    cb_owner *given = asked->given;
    if (given && !given->is_borrowed && given->resource && !given->resource->destroyer) {
        left->released = cb_close_locked(given); /* such as an empty allocation */
        return CLOSED_NOW;
    }
    cb_resource *resource = find(asked);
    if (!resource)
        return NOT_OURS;
    if (!is_open(resource))
        return CLOSED_BEFORE;
    if ((left->refusal = apply_request(resource, asked)))
        return REFUSED;
    if (!resource->owner && --resource->abandoned)
        return NOT_OURS; /* other abandoned owners remain, so the resource stays */
    if (resource->announces_close)
        (left->announced = resource)->references++;
    left->released = resource->owner ? cb_close_locked(resource->owner) : resource;
    return CLOSED_NOW;
}

/* Only an int, such as a device, can be negative. */
static PyObject *new_number(uint64_t bits) {
    return bits == (uint64_t)(int32_t)bits ? PyLong_FromLong((int32_t)bits)
                                           : PyLong_FromUnsignedLongLong(bits);
}

/* Calls the library's destroy function with the values that were converted already, since
 * converting an object again might give another value. */
static bool call_library(const cb_call *call, const request *asked, bool with_handles) {
    const cb_destroyer *destroyer = asked->destroyer;
    const cb_function *function = destroyer->function;
    PyObject *args[CB_MOST_DESTROY_ARGUMENTS] = {0};
    bool has_all = true;
    for (int i = 0; i < function->parameter_count; i++) {
        PyObject *given = call->args[i];
        bool is_kept = with_handles && (PyLong_Check(given) || cb_as_handle(given));
        bool is_handle = i == destroyer->ended && destroyer->type != &cb_address;
        args[i] = is_kept     ? Py_NewRef(given)
                  : is_handle ? cb_new_handle(destroyer->type, asked->arguments[i])
                              : new_number(asked->arguments[i]);
        has_all &= args[i] != NULL;
    }
    PyObject *result =
        has_all ? function->wrapper(CB_SAFE_CALL, args, function->parameter_count, NULL) : NULL;
    for (int i = 0; i < function->parameter_count; i++)
        Py_XDECREF(args[i]);
    Py_XDECREF(result);
    return result;
}

static bool close_one(cb_call *call, request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    const cb_site *site = CB_ARGUMENT(call, destroyer->ended);
    after_unlock left = {0};
    cb_lock_registry();
    verdict outcome = close_resource(asked, &left);
    cb_unlock_registry();
    if (outcome == CLOSED_BEFORE)
        return cb_raise(site, cb_exception("ClosedError"), "the %s is closed",
                        destroyer->type->name);
    if (outcome == REFUSED)
        return cb_raise(site, PyExc_ValueError, "%s", left.refusal);
    if (outcome == NOT_OURS)
        return asked->is_not_ours = true;
    cb_announce_close(left.announced);
    bool ended = cb_release(left.released, CB_RAISE);
    /* Close the borrowed owner that was passed too. It may have the resource's last reference. */
    if (asked->given && asked->given->is_borrowed && destroyer->span == CB_NONE)
        ended &= cb_close(asked->given, ended ? CB_RAISE : CB_WARN);
    return ended;
}

/* Finds the first of `destroyer`'s spans in the range. False if there is none. */
static bool find_span(const cb_destroyer *destroyer, uint64_t start, uint64_t end, cb_span *found,
                      bool *is_still_open) {
    cb_resource *resource = cb_retain_first_span(destroyer, start, end);
    if (!resource)
        return false;
    cb_lock_registry();
    *found = resource->span;
    *is_still_open = is_open(resource);
    cb_unlock_registry();
    cb_release(resource, CB_WARN);
    return true;
}

static request part_of(const request *asked, uint64_t start, uint64_t end) {
    request part = *asked;
    part.given = NULL;
    part.arguments[asked->destroyer->ended] = start;
    part.arguments[asked->destroyer->span] = end - start;
    return part;
}

/* One call may destroy several neighbouring spans, of which only some have owners. */
static bool close_spans(cb_call *call, request *asked) {
    const cb_destroyer *destroyer = asked->destroyer;
    uint64_t start = asked->arguments[destroyer->ended];
    uint64_t end = start + asked->arguments[destroyer->span];
    cb_span span;
    bool is_still_open;
    if (!find_span(destroyer, start, end, &span, &is_still_open) ||
        (span.start == start && span.end >= end))
        return close_one(call, asked);
    if (span.start < start ||
        (find_span(destroyer, end - 1, end, &span, &is_still_open) && span.end > end))
        return cb_raise(
            CB_ARGUMENT(call, destroyer->ended), PyExc_ValueError,
            "the range covers only a part of one that has an owner; detach() that first");
    while (start < end) {
        if (!find_span(destroyer, start, end, &span, &is_still_open))
            span = (cb_span){end, end, NULL};
        request gap = part_of(asked, start, span.start), own = part_of(asked, span.start, span.end);
        if ((start < span.start && !call_library(call, &gap, false)) ||
            (span.start < end && is_still_open && !close_one(call, &own)))
            return false;
        start = span.end;
    }
    return true;
}

/* One call may give up some of an owner's references, or those of several owners. */
static bool close_references(cb_call *call, request *asked) {
    int8_t index = asked->destroyer->references;
    uint64_t all = asked->arguments[index], left = all;
    do {
        cb_lock_registry();
        cb_resource *resource = find(asked);
        uint64_t own = resource && is_open(resource) ? resource->arguments[index] : 0;
        if (own > left)
            resource->arguments[index] -= left;
        cb_unlock_registry();
        asked->arguments[index] = own && own <= left ? own : left;
        if (own > left || (!own && left < all))
            return call_library(call, asked, false);
        if (!close_one(call, asked))
            return false;
        left -= asked->arguments[index];
        asked->given = NULL;
    } while (left);
    return true;
}

static bool choose_stream(cb_call *call, request *asked) {
    static const cb_owner_type foreign_stream = {0};
    const cb_destroyer *destroyer = asked->destroyer;
    PyObject *object = call->args[destroyer->stream];
    uint64_t stream = asked->arguments[destroyer->stream];
    if (!cb_retain_stream(destroyer->stream_type, object, stream, &asked->stream)) {
        if (!(asked->stream = cb_new_resource(&foreign_stream, stream)))
            return false;
        asked->stream->keep = Py_NewRef(object);
    }
    cb_resource *resource = cb_retain_by_value(destroyer->type, asked->arguments[destroyer->ended]);
    if (resource && cb_resource_hooks.closing_on_stream)
        cb_proceed(call, cb_resource_hooks.closing_on_stream(resource, stream));
    cb_release(resource, CB_WARN);
    return !call->stopped;
}

/* The destroy function's own wrapper, or the resource's record, checks a handle's class. */
static const cb_type *type_of_other(PyObject *argument) {
    const cb_handle *handle = cb_as_handle(argument);
    return handle && handle->type->kind == CB_OPAQUE ? handle->type : &cb_bits64;
}

/* The owner to close must not be pinned, or its resource could not be destroyed before we
 * return. */
static void convert(cb_call *call, const cb_destroyer *destroyer, int index, uint64_t *value) {
    const cb_type *type = index == destroyer->ended    ? destroyer->type
                          : index == destroyer->stream ? destroyer->stream_type
                                                       : type_of_other(call->args[index]);
    cb_owner *owner = index == destroyer->ended ? cb_as_owner(call->args[index]) : NULL;
    bool fits = owner && owner->handle.type == (type == &cb_address ? &cb_host_memory : type);
    if (!fits)
        cb_in_value(call, index, type, value);
    else if (CB_READ(owner->handle.state) & CB_CLOSED)
        cb_proceed(call,
                   call->stopped || cb_refuse_handle(CB_ARGUMENT(call, index), &owner->handle));
    else if (cb_check_not_foreign(call, index))
        *value = owner->handle.value;
}

bool cb_close_through(const cb_destroyer *destroyer, PyObject *const *args) {
    const cb_function *function = destroyer->function;
    cb_call call;
    cb_begin(&call, function, CB_INTERNAL_CALL, args, function->parameter_count, NULL);
    request asked = {.destroyer = destroyer, .given = cb_as_owner(args[destroyer->ended])};
    for (int i = 0; i < function->parameter_count; i++)
        convert(&call, destroyer, i, &asked.arguments[i]);
    if (!call.stopped && destroyer->stream != CB_NONE && destroyer->stream != destroyer->ended)
        cb_proceed(&call, choose_stream(&call, &asked));
    bool closed = !call.stopped && (destroyer->span != CB_NONE         ? close_spans
                                    : destroyer->references != CB_NONE ? close_references
                                                                       : close_one)(&call, &asked);
    cb_release(asked.stream, CB_WARN);
    call.succeeded = cb_proceed(&call, closed);
    Py_XDECREF(cb_finish(&call));
    if (closed && asked.is_not_ours) /* after cb_finish, which unpins the handle */
        return call_library(&call, &asked, true);
    if (closed)
        cb_let_layers_work(NULL);
    return closed;
}
