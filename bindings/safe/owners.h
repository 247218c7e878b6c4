/* Owners: handles that hold a reference to a resource. */
#pragma once

#include "safe/resources.h"

#define CB_UNKNOWN_SIZE SIZE_MAX

typedef struct cb_owner {
    cb_handle handle;
    cb_resource *resource; /* changed under the registry's lock; stable while the owner is pinned */
    bool is_borrowed;      /* `resource` is its parent's */
    bool is_read_only;     /* of host memory */
    bool has_shadow;       /* it holds its resource's */
    size_t size;           /* of memory, or CB_UNKNOWN_SIZE */
    PyObject *discarded_at; /* where it would be dropped if its call was a statement, or null */
    PyObject *exported; /* a part that keeps its memory for as long as this object lives, or null */
    const struct cb_kernel_signature *signature; /* of a kernel; set on first use */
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

/* What a layer above gives to the owners of device memory. */
extern struct cb_array_members {
    PyMethodDef *methods;
    PyGetSetDef *getters;
    binaryfunc subscript;
} cb_array_members;

bool cb_make_owner_base(void);
bool cb_make_owner_class(cb_type *type, const char *module);

/* owners.c */

/* Takes over one reference to `resource`, which may be null, even if it fails. */
PyObject *cb_new_owner(const cb_type *type, uint64_t value, cb_resource *resource,
                       bool is_borrowed);

/* A borrowed owner that keeps what `whole` does. That must be pinned, or be one that no program
 * can close. */
PyObject *cb_new_part(const cb_owner *whole, const cb_type *type, uint64_t value);

/* A borrowed owner with a resource of its own, which takes a reference to `parent` and keeps
 * `keep`. */
PyObject *cb_new_borrower(const cb_owner_type *kind, uint64_t value, cb_resource *parent,
                          PyObject *keep);

/* Closed at once. The resource loses its reference when no call pins the owner. */
bool cb_close(cb_owner *owner, cb_on_failure on_failure);

/* Takes the reference to a resource that `announces_close`, or null. */
void cb_announce_close(cb_resource *closed);

/* What collection does: the same, except that it never destroys an `explicit` resource. */
void cb_drop(cb_owner *owner);

/* Under the lock: the same, but gives the reference to release now, or null. */
cb_resource *cb_close_locked(cb_owner *owner);

/* Someone else has destroyed the resource or will, so we must not. The owner must be pinned. */
void cb_disown(cb_owner *owner);
void cb_disown_resource(cb_resource *resource);

/* Adds a reference to what an argument stands for: an owner's resource, or that of the same value.
 */
cb_resource *cb_retain_argument(PyObject *object);
/* The same for the stream of a later free, which may also be a number. False for another library's
 * stream, which is kept by keeping `object`. */
bool cb_retain_stream(const cb_type *type, PyObject *object, uint64_t value, cb_resource **use);

/* outputs.c */

/* For a resource that has just got its destroyer. `call` made it, or is null. */
bool cb_set_up_resource(cb_resource *resource, cb_call *call);

/* The resource keeps an argument: an owner's resource, or a buffer, which stays locked. */
bool cb_keep_input(cb_resource *resource, PyObject *object);

/* A borrowed owner for `part`, whose `whole` it clears. */
PyObject *cb_lend(cb_part *part);

/* Ends the loan to a stream, and gives it to be released, or null. Its value is what was lent, and
 * its parent what that belongs to. */
cb_resource *cb_take_loan(uint64_t stream);

/* holding.c */

typedef bool cb_owner_test(const cb_owner *owner, const void *context);

/* A new list of what the library may go on using: a private owner for each that the call has
 * pinned, and a lock for each host buffer. */
PyObject *cb_uses_of(cb_call *call, cb_owner_test *is_left_out, const void *context);
bool cb_hold(cb_call *call, const cb_holding *holding);
bool cb_hold_like(cb_resource *copy, const cb_resource *model);

static inline uint64_t cb_holding_key(const cb_call *call, const cb_holding *holding) {
    return holding->key == CB_NONE ? 0 : call->values[holding->key];
}

/* closing.c */

/* The C destroy function: a close, or the plain call if nobody owns the argument. */
bool cb_close_through(const cb_destroyer *destroyer, PyObject *const *args);

static inline const cb_destroyer *cb_family(const cb_destroyer *destroyer) {
    return destroyer && destroyer->like ? destroyer->like : destroyer;
}

/* adoption.c */

PyObject *cb_own(PyObject *self, PyObject *handle);
PyObject *cb_borrow(PyObject *self, PyObject *args);
