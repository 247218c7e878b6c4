/* Owners: handles that are users of a resource. */
#pragma once

#include "safe/resources.h"

typedef struct cb_owner {
    cb_handle handle;
    cb_resource *resource; /* changed under the registry's lock; stable while the owner is pinned */
    bool is_borrowed;      /* `resource` is its parent's */
    bool is_read_only;     /* of host memory */
    size_t size;           /* of host memory, if known */
    struct cb_kernel_signature *signature; /* of a kernel; set on first use, with CB_REPLACE */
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

bool cb_make_owner_base(void);
bool cb_make_owner_class(cb_type *type, const char *module);

/* owners.c */

/* Takes over one use of `resource`, which may be null, even if it fails. */
PyObject *cb_new_owner(const cb_type *type, uint64_t value, cb_resource *resource,
                       bool is_borrowed);

/* A borrowed owner with a resource of its own, which takes a use of `parent` and keeps `keep`. */
PyObject *cb_new_borrower(const cb_owner_type *kind, uint64_t value, cb_resource *parent,
                          PyObject *keep);

/* Closed at once. The resource loses its user when no call pins the owner. */
bool cb_close(cb_owner *owner, cb_on_failure on_failure);

/* Under the lock: the same, but gives the use to release now, or null. */
cb_resource *cb_close_locked(cb_owner *owner);

/* Someone else has destroyed the resource or will, so we must not. The owner must be pinned. */
void cb_disown(cb_owner *owner);

/* Adds a user to what an argument stands for: an owner's resource, or that of the same value. */
cb_resource *cb_retain_argument(PyObject *object);
/* The same for the stream of a later free, which may also be a number or another library's. */
bool cb_retain_stream(PyObject *object, uint64_t value, cb_resource **use);

/* products.c */

/* Records the current context, and becomes its child. Also finds out about a capture. */
bool cb_record_surroundings(cb_resource *resource);

/* Has `holder` hold the owners that the call has pinned. */
bool cb_hold_call_owners(cb_call *call, cb_resource *holder, uint64_t except_from_capture);

/* closing.c */

/* For a destroy function's other arguments, whose own types the wrappers check. */
extern const cb_type cb_any_integer;

/* The C destroy function as a close: 1, or 0 if nobody owns the argument, or -1. */
int cb_close_through(const cb_destroyer *destroyer, PyObject *const *args);

static inline const cb_destroyer *cb_family(const cb_destroyer *destroyer) {
    return destroyer && destroyer->like ? destroyer->like : destroyer;
}

/* adoption.c */

PyObject *cb_own(PyObject *self, PyObject *handle);
PyObject *cb_borrow(PyObject *self, PyObject *args);
PyObject *cb_notes(PyObject *self, PyObject *object);
