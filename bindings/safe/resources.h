/* The lifetime core. A resource is destroyed when its last user lets go. Its users are its owners,
 * its children, and the graphs that hold it; running calls pin an owner instead.
 *
 * Resources are no Python objects, so a drop can be held back after its owner has gone. */
#pragma once

#include "core/handles/handles.h"
#include "core/hooks.h"
#include "safe/tables.h"

enum {
    CB_MOST_INLINE_PARENTS = 4
};

/* A set of resources, each used once. */
typedef struct {
    struct cb_resource **slots;
    size_t count, capacity;
} cb_holdings;

typedef struct cb_shared_import cb_shared_import;

typedef struct cb_resource {
    const cb_owner_type *kind;
    uint64_t value;
    void *context;         /* current at creation */
    uint64_t capture_id;   /* of the capture that it was allocated in, or 0 */
    uint64_t home_devices; /* of a pool: those whose access is its own */
    unsigned generation;   /* counts forks */
    uint8_t parent_count;
    struct cb_resource *parents[CB_MOST_INLINE_PARENTS];
    cb_shared_import *import; /* what it has in common with other imports of its value */
    PyObject *keep;           /* a Python object that must outlive it */
    PyObject *notes;          /* a dict for cubind.safe's Python side; set with cb_publish */

    /* under the registry's lock */
    size_t references;
    const cb_destroyer *destroyer; /* null: nothing to do at its end */
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    size_t abandoned; /* references to a context whose owners were collected; one use in all */
    uint64_t key;
    struct cb_resource *next, **link; /* in the registry's bucket; `link` is null outside it */
    struct cb_owner *owner;           /* null once that has let go */
    cb_holdings holdings;
    struct cb_resource *next_held_back;
} cb_resource;

/* registry.c */

/* The GIL, where there is one. It is held for a few steps that neither block nor touch Python. */
extern cb_mutex cb_registry_lock;
#define cb_lock_registry() cb_lock(&cb_registry_lock)
#define cb_unlock_registry() cb_unlock(&cb_registry_lock)

static inline size_t cb_hash(uint64_t key, size_t slots) {
    return (key * 0x9E3779B97F4A7C15U >> 32) & (slots - 1);
}

extern unsigned cb_generation;
void cb_watch_forks(void);

/* With one user. Null with MemoryError. */
cb_resource *cb_new_resource(const cb_owner_type *kind, uint64_t value);
void cb_register(cb_resource *resource, uint64_t key);
cb_resource *cb_retain(cb_resource *resource);

/* Under the lock: the newest resource with this key that `matches`, preferring open ones. */
typedef bool cb_matcher(const cb_resource *resource, const void *wanted);
cb_resource *cb_search(uint64_t key, cb_matcher *matches, const void *wanted);
/* The same under any key, for the rare destroy function that is not given the handle. */
cb_resource *cb_search_all(cb_matcher *matches, const void *wanted);
void cb_unregister(cb_resource *resource);

/* Adds a user to the resource that is this handle. Null if there is none. */
cb_resource *cb_retain_by_value(const cb_type *type, uint64_t value);
cb_resource *cb_retain_matching(uint64_t key, cb_matcher *matches, const void *wanted);

/* Takes over one use of `parent`, which may be null. */
bool cb_add_parent(cb_resource *child, cb_resource *parent);

/* `holder` becomes a user of `item`; or, if that is a graph too, of what that holds. */
bool cb_hold_resource(cb_resource *holder, cb_resource *item);

/* contexts.c */

/* Adds a user to the context or green context with this value, which can be one for both. */
cb_resource *cb_retain_context(void *context);
/* The same for the context that `attachment` is one more reference to, if it is. */
cb_resource *cb_retain_attached_context(const cb_resource *attachment);
/* Under the lock: takes a collected owner's use. Gives a use to release, or null. */
cb_resource *cb_abandon(cb_resource *context);

/* release.c */

typedef enum {
    CB_WARN,
    CB_RAISE
} cb_on_failure;

/* Lets go, and destroys what has no user left. False only with CB_RAISE. Takes null. */
bool cb_release(cb_resource *resource, cb_on_failure on_failure);

/* Under the lock: a use whose release must wait joins a queue. */
void cb_enqueue(cb_resource **queue, cb_resource *resource);
/* Tries again the drops in a queue, which is then empty or has those that must still wait. */
void cb_retry(cb_resource **queue);
/* Those that wait for a foreign capture or for the end of a callback. */
void cb_retry_held_back(void);

/* destroy.c: the driver's side. None of it needs the GIL. */

typedef struct {
    const char *function; /* null if nothing has failed */
    const cb_library *library;
    int status;
} cb_failure;

typedef struct {
    bool must_wait;         /* for a capture to end; nothing has been done */
    uint64_t waits_for;     /* its id, if known */
    bool is_destroyed;      /* or had nothing to destroy */
    cb_failure failures[3]; /* before, in and after the destroy */
} cb_outcome;

typedef struct {
    void *entry; /* of the destroyer; null if there is nothing to call */
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
} cb_ending;

void cb_destroy(const cb_resource *resource, const cb_ending *ending, cb_outcome *outcome);
void *cb_current_context(void);

/* The driver's own prototype for a symbol, looked up once. Null if the driver lacks it. */
#define CB_DRIVER(function) CB_DRIVER_SYMBOL(function)
#define CB_DRIVER_SYMBOL(symbol)                                                                   \
    __extension__({                                                                                \
        static void *entry_;                                                                       \
        (__typeof__(symbol) *)cb_cached_symbol(&entry_, &cb_library_driver, #symbol);              \
    })

/* pools.c */

bool cb_is_pool(const cb_resource *resource);
/* `properties` is what the pool was created with, or null. */
void cb_find_home_devices(cb_resource *pool, PyObject *properties);
int cb_revoke_peers(const cb_resource *pool);

/* imports.c */

/* What this thread's running call has imported, or null if memory ran out. */
cb_shared_import *cb_last_import(void);
/* Without the GIL. The last importer destroys, unless one has left with no `ending->entry`. */
void cb_leave_import(const cb_resource *resource, const cb_ending *ending, cb_outcome *outcome);
/* In a forked child. */
void cb_forget_imports(void);

/* captures.c */

/* Has the capture that the call's stream is in, if it is ours, hold the call's owners. */
void cb_note_captured_call(cb_call *call);
/* False unless the capture with this id is ours, which then takes the use until it ends. */
bool cb_hold_back_in_capture(uint64_t id, cb_resource *resource);
/* The stream on which to free memory of a capture, given the one that it was meant for. */
uint64_t cb_stream_for_free(const cb_resource *memory, uint64_t stream);
PyObject *cb_begin_recording(PyObject *self, PyObject *stream);
PyObject *cb_end_recording(PyObject *self, PyObject *args);
