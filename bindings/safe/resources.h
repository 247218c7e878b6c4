/* The lifetime core. A resource is destroyed when its last user lets go. Its users are its owners,
 * its children, and the graphs that hold it; running calls pin an owner instead.
 *
 * Resources are no Python objects, so the registry can be used without the GIL, and a drop can be
 * held back after its owner has gone. */
#pragma once

#include "runtime/handles.h"
#include "safe/tables.h"

enum {
    CB_MOST_INLINE_PARENTS = 4
};

/* A set of resources, each used once. */
typedef struct {
    struct cb_resource **slots;
    size_t count, capacity;
} cb_holdings;

typedef struct cb_resource {
    const cb_owner_type *kind;
    uint64_t value;
    void *context;         /* current at creation */
    uint64_t capture_id;   /* of the capture that it was allocated in, or 0 */
    uint64_t home_devices; /* of a pool: those whose access is its own */
    unsigned generation;   /* counts forks */
    bool is_shared;
    uint8_t parent_count;
    struct cb_resource *parents[CB_MOST_INLINE_PARENTS];
    PyObject *keep;  /* a Python object that must outlive it */
    PyObject *notes; /* a dict for cubind.safe's Python side; set with cb_publish */

    /* under the registry's lock */
    size_t users;
    const cb_destroyer *destroyer; /* null: nothing to do at its end */
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    bool is_abandoned; /* its owner was collected, which must not destroy it */
    uint64_t key;
    struct cb_resource *next, **link; /* in the registry's bucket; `link` is null outside it */
    struct cb_owner *owner;           /* null once that has let go, and for a shared resource */
    cb_holdings holdings;
    size_t held_back_uses;
    struct cb_resource *next_held_back;
} cb_resource;

/* registry.c */

void cb_lock_registry(void);
void cb_unlock_registry(void);
extern unsigned cb_generation;
void cb_watch_forks(void);

/* With one user. It needs no GIL, so null sets no exception. */
cb_resource *cb_new_resource(const cb_owner_type *kind, uint64_t value);
void cb_register(cb_resource *resource, uint64_t key);
cb_resource *cb_use(cb_resource *resource);

/* Under the lock: the newest resource with this key that `matches`, preferring open ones. */
typedef bool cb_matcher(const cb_resource *resource, const void *wanted);
cb_resource *cb_search(uint64_t key, cb_matcher *matches, const void *wanted);
/* The same under any key, for the rare destroy function that is not given the handle. */
cb_resource *cb_search_all(cb_matcher *matches, const void *wanted);
void cb_unregister(cb_resource *resource);

/* Adds a user to the resource that is this handle. Null if there is none. */
cb_resource *cb_use_by_value(const cb_type *type, uint64_t value);

/* Takes over one use of `parent`, which may be null. */
bool cb_add_parent(cb_resource *child, cb_resource *parent);

/* `holder` becomes a user of `item`; or, if that is a graph too, of what that holds. */
bool cb_hold_resource(cb_resource *holder, cb_resource *item);

/* release.c */

typedef enum {
    CB_WARN,
    CB_RAISE
} cb_on_failure;

/* Lets go, and destroys what has no user left. False only with CB_RAISE. Takes null. */
bool cb_release_resource(cb_resource *resource, cb_on_failure on_failure);

/* Under the lock: a use whose release must wait joins a queue. */
void cb_enqueue(cb_resource **queue, cb_resource *resource);
/* Tries again the drops in a queue, which is then empty or has those that must still wait. */
void cb_retry(cb_resource **queue);
/* Those that wait for a foreign capture or for the end of a callback. */
void cb_retry_held_back(void);

/* destroy.c: the driver's side. All of it runs without the GIL. */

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

cb_outcome cb_destroy(const cb_resource *resource, void *entry);
void *cb_current_context(void);

/* Sets this thread's capture mode, and gives the earlier one. */
int cb_exchange_capture_mode(int mode);
enum {
    CB_RELAXED_CAPTURE = 2
};

/* The driver's own prototype for a symbol, looked up once. Null if the driver lacks it. */
extern cb_library cb_library_driver;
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

void cb_lock_imports(void);
void cb_unlock_imports(void);
void cb_reset_import_lock(void);
/* What the import of this thread's running call has made or found, with a use. */
cb_resource *cb_take_import(bool *is_new);

/* captures.c */

/* Has the capture that the call's stream is in, if it is ours, hold the call's owners. */
void cb_note_captured_call(cb_call *call);
/* False unless the capture with this id is ours, which then takes the use until it ends. */
bool cb_hold_back_in_capture(uint64_t id, cb_resource *resource);
/* The stream that began our capture with this id, or `otherwise`. */
uint64_t cb_capture_origin(uint64_t id, uint64_t otherwise);
PyObject *cb_begin_recording(PyObject *self, PyObject *stream);
PyObject *cb_end_recording(PyObject *self, PyObject *args);
