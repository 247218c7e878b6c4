/* Python callables as C callbacks.
 *
 * CUDA gets a generated C function, the trampoline, and as its context a token: a number that is
 * never used twice. So a call that comes too late finds nothing, where a pointer would find
 * freed memory.
 *
 * Several callbacks of one call share a context, and each trampoline adds its own offset to that.
 *
 * A lease is a Python object that keeps the token registered for as long as it lives. The
 * callback's scope decides who keeps the lease: a handle, a graph, or the callback itself. */
#pragma once

#include "core/calls/site.h"

typedef struct cb_callback {
    PyObject *capsule; /* owns this struct, and counts the references to it */
    PyObject *callable, *data;
    PyObject *leases;              /* a list of the leases that end when this callback does */
    void *native, *native_context; /* a ctypes function is called as C */
    bool once;                     /* it ends after its first call */
    void *original_token; /* in a graph: the token of the callback that its node was made with */
    uint64_t handle;      /* the handle that keeps its lease, or 0 */
    const cb_type *handle_type;
    struct cb_witness *witness;

    PyObject *failure; /* raised, and not yet passed on to a call */
    unsigned long failed_on;
    struct cb_callback *next_failed;
} cb_callback;

typedef struct cb_bound_callback {
    cb_callback *callback;
    PyObject *lease;
    void *trampoline, *token, *outer_token;
    void *context;                  /* what the library is given */
    struct cb_bound_callback *next; /* the call's callbacks are a ring */
    bool is_held;                   /* a layer above keeps the lease, so cb_scope_handle need not */
} cb_bound_callback;

typedef struct {
    void *function, *context;
    cb_bound_callback *bound; /* null for an address */
} cb_callback_argument;

static inline void *cb_shared_context(const cb_call *call) {
    return call->callback ? call->callback->context : NULL;
}

/* Makes it the one among the call's callbacks that a scope is about. */
static inline bool cb_turn_to_callback(cb_call *call, cb_callback_argument argument) {
    if (argument.bound)
        call->callback = argument.bound;
    return argument.bound;
}

/* `context_index` is -1 if the callback type has no context. The library must then call it
 * before the call returns. */
cb_callback_argument cb_in_callback(cb_call *call, int index, int context_index,
                                    const cb_type *type, bool once);

bool cb_store_callback_member(const cb_site *site, const cb_type *type, PyObject *object, void *to);
bool cb_store_context_member(const cb_site *site, PyObject *object, void *to);
/* `callable` and `data` are null where their member holds a plain address. */
bool cb_bind_callback_members(const cb_site *site, const cb_type *type, PyObject *callable,
                              PyObject *data, void *function_at, void *context_at);

/* Null, with no exception, if the token has ended. The caller drops `capsule`. */
cb_callback *cb_find_callback(void *token);
void cb_end_callback(void *token);

/* scope.c: after a success, these give the lease to whatever the callback must live as long as. */

void cb_scope_once(cb_call *call);
void cb_scope_handle(cb_call *call, const cb_type *type, uint64_t handle);
void cb_give_lease(cb_callback *leader, PyObject *lease);

/* witness.c */

bool cb_make_witness_class(void);
/* A borrowed reference, or null with an exception. The collector must not clear whatever holds
 * the witness while the callback lives. */
PyObject *cb_witness_of(cb_callback *callback);
bool cb_witness_has_callback(PyObject *witness);
void cb_dismiss_witness(cb_callback *callback);

/* failures.c */

/* Moves the current exception into the callback, for a call to raise later. */
void cb_save_callback_failure(cb_callback *callback);
/* If a callback that this call triggered has raised, stops the call with that exception. */
void cb_raise_callback_failure(cb_call *call);
void cb_report_unclaimed_failure(cb_callback *callback);

/* run.c: what a trampoline does. */

enum {
    CB_MOST_CALLBACK_ARGUMENTS = 64
};

typedef struct {
    PyGILState_STATE gil;
    void *token;
    cb_callback *callback;
    int count;
    PyObject *arguments[CB_MOST_CALLBACK_ARGUMENTS];
} cb_invocation;

/* The token of the innermost running call on this thread, for callback types without a context. */
extern _Thread_local void *cb_thread_token;
/* Above 0 while this thread is inside a callback, where it must not call CUDA. */
extern _Thread_local int cb_callback_depth;

/* Takes the GIL. False at interpreter exit. */
bool cb_enter_python(PyGILState_STATE *gil);
void cb_leave_python(PyGILState_STATE gil);

bool cb_callback_enter(cb_invocation *run, const void *token);
/* A null `value` passes None. */
void cb_callback_pass(cb_invocation *run, const cb_type *type, const void *value);
void cb_callback_pass_text(cb_invocation *run, const char *text, size_t length);
void cb_callback_pass_list(cb_invocation *run, const cb_type *item, const void *items,
                           size_t count);
void cb_callback_pass_data(cb_invocation *run);
/* `type` is null for void. False if the callable has raised, now or earlier in the call. */
bool cb_callback_call(cb_invocation *run, const cb_type *type, void *result);
void cb_callback_leave(cb_invocation *run);

/* Arranges that no callback enters Python once it has begun to exit. */
bool cb_close_callbacks_at_exit(void);
