/* An owner is a handle that has a reference to a resource (see resources.h).
 *
 * A borrowed owner keeps a resource alive that is not its own, so closing it destroys nothing by
 * itself. A part is a borrowed owner for something inside a resource, such as a module's
 * function or a slice of memory. */
#pragma once

#include "safe/resources.h"

#define CB_UNKNOWN_SIZE SIZE_MAX

typedef struct cb_owner {
    cb_handle handle;
    cb_resource *resource; /* changed under the registry's lock; stable while the owner is pinned */
    bool is_borrowed;      /* `resource` is what this handle depends on, not its own */
    bool is_read_only;     /* of host memory */
    bool is_exposed;       /* see cb_expose */
    bool may_be_discarded; /* see discards.c */
    bool has_shadow;       /* it has a reference to its resource's shadow: see cycles.c */
    size_t size;           /* of memory, or CB_UNKNOWN_SIZE */
    struct cb_array *array; /* describes another library's array that it stands for, or is null */
    /* A part that keeps the memory alive, even after a close, until this object dies; or null. */
    PyObject *exported;
    const struct cb_kernel_signature *signature; /* of a kernel; set at its first launch */
} cb_owner;

extern PyTypeObject *cb_owner_base;

static inline cb_owner *cb_owner_with_state(cb_state *state) {
    return CB_READ(*state) & CB_OWNER ? (cb_owner *)((char *)state - offsetof(cb_handle, state))
                                      : NULL;
}

static inline cb_owner *cb_as_owner(PyObject *object) {
    cb_handle *handle = cb_as_handle(object);
    return handle ? cb_owner_with_state(&handle->state) : NULL;
}

/* owner_class.c */

/* The methods and attributes that a layer above adds to the owners of device and host memory. */
extern struct cb_array_members {
    PyMethodDef *methods;
    PyGetSetDef *getters;
    binaryfunc subscript;
} cb_array_members, cb_host_members;

bool cb_make_owner_base(void);
bool cb_make_owner_class(cb_type *type, const char *module);

/* owners.c */

/* Takes over one reference to `resource`, which may be null, even if it fails. */
PyObject *cb_new_owner(const cb_type *type, uint64_t value, cb_resource *resource,
                       bool is_borrowed);

/* For a new owner whose size no argument gives. */
void cb_measure(cb_owner *owner);

/* A part of `whole`, which must be pinned or else be out of the program's reach. */
PyObject *cb_new_part(const cb_owner *whole, const cb_type *type, uint64_t value);

/* Makes the owner stand for that array. False with MemoryError. */
bool cb_describe_owner(cb_owner *owner, const struct cb_array *array);

/* For a consumer that keeps only the pinned owner and cannot say when it is done: the resource then
 * outlives a close(). */
bool cb_keep_until_collected(cb_owner *owner);

/* Call this before the program gets the owner's value as a number. */
void cb_expose(cb_owner *owner);

/* A borrowed owner with a resource that destroys nothing, and only keeps `parent` and `keep`
 * alive. Takes over one reference to `parent`. */
PyObject *cb_new_borrower(const cb_owner_type *kind, uint64_t value, cb_resource *parent,
                          PyObject *keep);

/* Marks the owner closed at once. Its reference to the resource is dropped when no call pins it. */
bool cb_close(cb_owner *owner, cb_on_failure on_failure);

/* Runs the hook `closed` for a resource that `announces_close`, and releases it. Accepts null. */
void cb_announce_close(cb_resource *closed);

/* Closes an owner that is being collected. A resource that `is_explicit` is abandoned instead. */
void cb_drop(cb_owner *owner);

/* Like cb_close, under the registry's lock. Gives the reference that the caller must release, or
 * null. */
cb_resource *cb_close_locked(cb_owner *owner);

/* Someone else has destroyed the resource or will, so we must not. The owner must be pinned. */
void cb_disown(cb_owner *owner);
void cb_disown_resource(cb_resource *resource);

/* Retains an argument's resource: the owner's, or for a plain handle the one with its value.
 * Null if there is none. */
cb_resource *cb_retain_argument(PyObject *object);
/* Retains the resource of a stream that something will be freed on, which may also be given as a
 * number. False for another library's stream object, which the caller must keep instead. */
bool cb_retain_stream(const cb_type *type, PyObject *object, uint64_t value, cb_resource **stream);

/* discards.c */

void cb_watch_for_discard(const cb_call *call, cb_owner *owner);
/* For an open owner that is being deallocated. */
void cb_warn_if_discarded(const cb_owner *owner);

/* status_frees.c */

/* Stops a destroy function's call if its argument stands for another library's array. */
bool cb_check_not_foreign(cb_call *call, int index);

/* outputs.c */

/* For a resource that has just got its destroyer. `call` made it, or is null. */
bool cb_set_up_resource(cb_resource *resource, cb_call *call);

/* The resource keeps an argument: an owner's resource, or a buffer, which stays locked. */
bool cb_keep_input(cb_resource *resource, PyObject *object);

/* Makes the borrowed owner for `part`, and takes over the reference in `part->whole`. */
PyObject *cb_owner_for_part(cb_part *part);

/* A loan records that a stream is capturing into a graph that the program gave it. This ends the
 * stream's loan and gives it for the caller to release, or gives null. The loan's value is the
 * graph's handle, and its parent is the graph's resource. */
cb_resource *cb_take_loan(uint64_t stream);

/* holding.c */

/* The resource to keep for an owner, or null. */
typedef cb_resource *cb_use_chooser(const cb_owner *owner, const void *context);

/* A call's uses are what the library may go on using after the call: a private part for each
 * owner that the call has pinned, a borrowed owner for each array on a GPU, and a lock for each
 * host buffer. Gives a new list of them. */
PyObject *cb_uses_of(cb_call *call, cb_use_chooser *choose, const void *context);
/* Whether cb_uses_of would give only owners, the same as in `uses`. Null stands for no uses. */
bool cb_repeats_uses(cb_call *call, cb_use_chooser *choose, const void *context, PyObject *uses);
bool cb_hold(cb_call *call, const cb_holding *holding);

static inline uint64_t cb_holding_key(const cb_call *call, const cb_holding *holding) {
    return holding->key == CB_NONE ? 0 : call->values[holding->key];
}

static inline const cb_destroyer *cb_family(const cb_destroyer *destroyer) {
    return destroyer && destroyer->like ? destroyer->like : destroyer;
}

/* adoption.c */

PyObject *cb_own(PyObject *self, PyObject *handle);
PyObject *cb_borrow(PyObject *self, PyObject *args);
