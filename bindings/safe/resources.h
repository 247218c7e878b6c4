/* A resource is something that a library has made and must destroy. It counts references: from
 * its owners, its children and whatever else keeps it. Releasing the last one destroys it. A
 * running call takes no reference, and pins an owner instead.
 *
 * A resource's parents are the resources that must outlive it, such as its context. The registry
 * finds a resource by its handle's value. A resource is abandoned if its owner was collected but
 * its type `is_explicit`: it then lives until its destroy function is called.
 *
 * Resources are not Python objects, so destroying one can wait until after its owner has gone. */
#pragma once

#include "core/handles/handles.h"
#include "core/hooks.h"
#include "safe/tables.h"

enum {
    CB_MOST_INLINE_PARENTS = 4
};

typedef struct cb_shared_import cb_shared_import;

typedef struct {
    uint64_t start, end;
    void **tree; /* the search tree that the span is in, or null */
} cb_span;

typedef struct cb_resource {
    const cb_owner_type *kind;
    uint64_t value;
    unsigned generation; /* cb_generation at its creation */
    uint8_t parent_count;
    struct cb_resource *parents[CB_MOST_INLINE_PARENTS];
    cb_shared_import *import; /* what it has in common with other imports of its value */
    PyObject *keep;           /* a Python object that must outlive it */
    PyObject *notes;          /* a dict for the Python side; set with cb_publish */
    PyObject *held;           /* the uses that it holds, see holding.c; set with cb_publish */
    cb_span span;             /* zeroes, unless its destroyer ends a range of values */

    PyObject *array;      /* another library's array that it stands for, inside `keep`; or null */
    bool announces_close; /* see cb_resource_hooks.closed */

    /* see cycles.c */
    struct cb_shadow *shadow;
    PyObject *stream_watch; /* if `keep` is the stream to free on: a weak reference, or None */
    bool may_have_lost_stream;

    /* under the registry's lock */
    size_t references;
    const cb_destroyer *destroyer; /* null if nothing must be called to destroy it */
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];
    /* The owners that were collected unclosed; together they count as one reference. */
    size_t abandoned;
    bool is_registered;
    bool has_waited; /* its destruction was put off before */
    uint64_t key;
    struct cb_resource *next, *previous; /* in the ring of resources with the same key */
    struct cb_owner *owner;              /* null once the owner has dropped its reference */
    cb_table more_parents;
    struct cb_resource *next_waiting, *next_found;

    uint64_t layer[]; /* cb_resource_hooks.layer_size bytes, zero at first */
} cb_resource;

/* registry.c */

/* Hold this only for a few steps that neither block nor run Python code. In a build with the
 * GIL, the GIL does its job. */
extern cb_mutex cb_registry_lock;
#define cb_lock_registry() cb_lock(&cb_registry_lock)
#define cb_unlock_registry() cb_unlock(&cb_registry_lock)

/* The new resource has one reference. Null with MemoryError. */
cb_resource *cb_new_resource(const cb_owner_type *kind, uint64_t value);
/* Cannot fail: if memory runs out, the resource only cannot be found by its value. */
void cb_register(cb_resource *resource, uint64_t key);

/* Call the next six functions under the lock. A search gives the first match, trying open
 * resources before closed ones, and newer before older. */
typedef bool cb_matcher(const cb_resource *resource, const void *wanted);
cb_resource *cb_search(uint64_t key, cb_matcher *matches, const void *wanted);
/* All the matches under any key, linked by `next_found`. */
cb_resource *cb_list_matching(cb_matcher *matches, const void *wanted);
/* The key of the resource that `destroyer` destroys when given `argument`. That is the argument
 * itself, unless the destroyer takes something other than the handle, such as a device. */
uint64_t cb_key_ended_by(const cb_destroyer *destroyer, uint64_t argument);
void cb_move_to_ring_end(cb_resource *closed);
void cb_unregister(cb_resource *resource);
/* Takes over the reference of a collected owner whose type `is_explicit`. Gives a reference to
 * release, or null. */
cb_resource *cb_abandon(cb_resource *resource);

bool cb_has_resources(void);

/* Each adds a reference to the resource that it gives, which may be null. */
cb_resource *cb_retain(cb_resource *resource);
cb_resource *cb_retain_by_value(const cb_type *type, uint64_t value);
cb_resource *cb_retain_matching(uint64_t key, cb_matcher *matches, const void *wanted);

/* Takes over one reference to `parent`, which may be null. */
bool cb_add_parent(cb_resource *child, cb_resource *parent);

/* spans.c */

/* Under the lock. */
void cb_index_span(cb_resource *resource);
void cb_unindex_span(cb_resource *resource);
/* In a forked child. */
void cb_forget_spans(void);
/* Retains the lowest of `destroyer`'s resources whose span overlaps the range. Null if none
 * does. */
cb_resource *cb_retain_first_span(const cb_destroyer *destroyer, uint64_t start, uint64_t end);
/* Makes parents of the other destroyers' spans that the resource overlaps. This is how a mapping
 * keeps its reservations. */
bool cb_keep_spans_around(cb_resource *resource);
/* The first value from `start` on that no span of this type covers. */
uint64_t cb_end_of_spans(const cb_type *type, uint64_t start);

/* cycles.c */

bool cb_set_up_cycles(void);
bool cb_make_shadow(cb_resource *resource);
/* For a resource that has a shadow. */
bool cb_may_be_in_cycle(const cb_resource *resource);
/* Call this when a resource that has an owner already comes to keep an object. */
void cb_track_for_cycles(const cb_resource *resource);
void cb_end_shadow(cb_resource *resource);
/* `stream` is another library's object for the stream that the resource will be freed on. */
bool cb_keep_stream_object(cb_resource *resource, PyObject *stream);
/* These tell the collector that `resource` keeps the call's callback, or the callbacks of
 * `other`. The resources may be null. */
bool cb_show_callback(const cb_resource *resource, const cb_call *call);
bool cb_show_callbacks_of(const cb_resource *resource, const cb_resource *other);
void cb_finalize_owner(PyObject *self);

/* release.c */

typedef enum {
    CB_WARN,
    CB_RAISE
} cb_on_failure;

/* Drops a reference, and destroys the resource if that was the last. Accepts null. Fails only
 * with CB_RAISE. */
bool cb_release(cb_resource *resource, cb_on_failure on_failure);

/* Turns the exception that is set into a note on `first`. */
void cb_note_second_failure(PyObject *first);

/* waiting.c */

/* Resources that cannot be destroyed yet, each with its last reference. Empty when zeroed. */
typedef struct {
    cb_resource *oldest, *newest;
    unsigned generation;
} cb_waiting_list;

/* Those that the next safe call tries again. */
extern cb_waiting_list cb_until_next_call;

/* Lets a resource that is down to its last reference be found by its value while it waits. */
void cb_register_again(cb_resource *resource);
/* Takes over that last reference. */
void cb_wait_in(cb_waiting_list *list, cb_resource *resource);
/* Empties the list, and releases each resource again. */
void cb_retry(cb_waiting_list *list);

typedef struct {
    const char *function; /* null if nothing has failed */
    const cb_library *library;
    int status;
} cb_failure;

/* One attempt to destroy a resource. */
typedef struct {
    void *entry; /* of the destroyer; null if there is nothing to call */
    uint64_t arguments[CB_MOST_DESTROY_ARGUMENTS];

    cb_waiting_list *waits_in; /* set to put the destruction off */
    bool is_destroyed;         /* also true if there was nothing to destroy */
    bool was_reported;         /* an earlier warning has reported the cause of the failure */
    cb_failure failures[3];    /* before, in and after the destroy */
} cb_destruction;

/* Without the GIL: the plain call of the destroyer. */
void cb_call_destroyer(cb_resource *resource, cb_destruction *destruction);

/* imports.c */

/* What the running call has imported, or null if memory ran out. */
cb_shared_import *cb_import_of(const cb_call *call);
/* Call this without the GIL. The last importer destroys the resource, unless one was detached. */
void cb_leave_import(cb_resource *resource, cb_destruction *destruction);
/* In a forked child. */
void cb_forget_imports(void);

/* A handle that a call has returned as borrowed. The source is the argument that it came from. */
typedef struct {
    const cb_type *type, *source_type;
    uint64_t value, source;
    cb_resource *source_resource; /* a reference or null. A hook may replace it */
    cb_resource *whole;           /* a reference to what the part must keep, if not the source */
} cb_part;

/* What a layer above adds to the life of every resource. It sets these from a CB_AT_LOAD function,
 * and all but `destroy` may stay null. */
extern struct cb_resource_hooks {
    size_t layer_size;
    /* The resource has its destroyer and parents, but is not registered yet. `call` made it, and
     * is null for own(). */
    bool (*created)(cb_resource *resource, cb_call *call);
    /* The program has got its value as a number, so calls that we do not see may use it. */
    void (*exposed)(cb_resource *resource);
    /* A status module's call is about to destroy it. */
    void (*freeing)(cb_resource *resource, cb_call *call);
    /* The destroy function was called for `resource`, to run on `stream`. */
    bool (*closing_on_stream)(cb_resource *resource, uint64_t stream);
    /* Under the lock. Whether it must not be destroyed by `asked` in place of its own destroyer. */
    bool (*keeps_destroyer)(cb_resource *resource, const cb_destroyer *asked);
    /* The program has closed a resource that `announces_close`. It may be destroyed much later. */
    void (*closed)(cb_resource *resource);
    /* Only the last reference is left. True if the layer takes it, to release it later. */
    bool (*postpones)(cb_resource *resource);
    /* Without the GIL. */
    void (*destroy)(cb_resource *resource, cb_destruction *destruction);
    /* The resource has been destroyed, or is no longer ours. This may be called twice. */
    void (*ended)(cb_resource *resource);
    /* Its record is about to be freed. */
    void (*forgotten)(cb_resource *resource);

    /* The size of what a new owner owns, if the call does not say. It may be unknown still. */
    size_t (*measure)(const cb_type *type, uint64_t value);
    /* A borrowed owner that stands for another library's array on a GPU. */
    PyObject *(*borrow_array)(PyObject *array);
    bool (*find_whole)(cb_part *part);
    /* Gives 1 if the layer has stored the call's uses, 0 to leave that to holding.c, or -1. */
    int (*hold)(cb_call *call, const cb_holding *holding);
    /* One number for all the values that mean this stream on this thread. */
    uint64_t (*identify_stream)(uint64_t stream);
    /* Takes the place of retrying cb_until_next_call: see cb_hooks.do_deferred_work. */
    void (*do_deferred_work)(const cb_call *call);
} cb_resource_hooks;
