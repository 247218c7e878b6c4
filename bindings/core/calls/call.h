/* One call of a wrapper, which is the generated C function for one function of a library.
 *
 * A call pins the handles and structs among its arguments: it counts itself in their state
 * words, so that no other thread destroys or changes them until the call ends.
 *
 * A conversion that fails stops the call. Later conversions then do nothing and cb_entry gives
 * null, so a wrapper needs no branch between them, and cb_finish is its only exit. */
#pragma once

#include "core/tables.h"

#include <string.h>

enum {
    CB_MOST_PARAMETERS = 64,
    CB_MOST_OUTPUTS = 64,
    CB_INLINE_PINS = 16,
    CB_SCRATCH = 4608
};

/* The state word of a handle or struct: the number of running calls that pin it, and flags. */
typedef uint32_t cb_state;
enum {
    CB_PINS = (1 << 24) - 1,
    CB_VIEW = 1 << 24,      /* made with _ptr: the value is in someone else's storage */
    CB_EXCLUSIVE = 1 << 25, /* a running call destroys it or needs it alone */
    CB_DEAD = 1 << 26,
    CB_OWNER = 1 << 27,  /* an owner: a handle from cubind.safe, see safe/owners.h */
    CB_CLOSED = 1 << 28, /* a closed owner; the last unpin calls closed_and_unpinned */
};

typedef struct cb_call cb_call;
typedef void cb_action(cb_call *call, void *payload);

/* Of a call whose list of structs has a stream in each. */
typedef struct cb_further_stream {
    uint64_t value;
    struct cb_further_stream *next;
} cb_further_stream;

/* An object that the call keeps until it ends, and the state word in it that it has pinned, if any.
 */
typedef struct {
    PyObject *object;
    cb_state *pin;
} cb_held;

typedef struct cb_held_block {
    struct cb_held_block *earlier;
    cb_held *next, *end;
    cb_held items[];
} cb_held_block;

struct cb_call {
    const cb_function *function;
    PyObject *const *args;
    struct cb_cleanup *cleanups;
    cb_held_block *held;
    struct cb_log_excerpt *log_excerpt; /* of a failure, from malloc */
    struct cb_bound_callback *callback;
    struct cb_hook_run *hooks;
    struct cb_memory_note *memory;  /* the latest first: see memory_notes.h */
    struct cb_copy_ends *copy_ends; /* see arrays/copies.c */
    int status;
    uint8_t mode;
    uint8_t pin_count;
    /* Hooks must run, because the call has an owner, noted memory, a callback or a named hook, or
     * makes owners. */
    bool is_watched;
    bool has_stream;
    bool has_extra_output; /* outputs[0] has an owner, though the C function has no output */
    bool gives_handle;
    bool lets_layers_work; /* see cb_hooks.do_deferred_work */
    bool has_raw_table;    /* a struct points at kernel arguments that we did not convert */
    bool stopped;          /* by an exception, or else with `status` */
    bool succeeded;
    size_t scratch_used;
    uint64_t start;        /* in nanoseconds, with CB_TRACING */
    void *stream;          /* the stream that the work goes to, if `has_stream` */
    void **unnamed_stream; /* where the library will read it, if the program gave None */
    cb_further_stream *further_streams;
    void *note; /* from cb_hooks.after_entry to the hooks after it */
    PyObject *outputs[CB_MOST_OUTPUTS];
    cb_state *pins[CB_INLINE_PINS];      /* of arguments, which need no reference */
    uint64_t values[CB_MOST_PARAMETERS]; /* what each number, handle or buffer was converted to */
    PyObject *bound[CB_MOST_PARAMETERS];
    _Alignas(16) char scratch[CB_SCRATCH];
};

/* Flags for work that a later call must do. Any thread may set one, with or without the GIL. */
extern _Atomic unsigned cb_deferred_work;
enum {
    CB_CALLBACK_FAILED = 1 << 0,
    CB_LAYERS_HAVE_WORK = 1 << 1,
    CB_TRACING = 1 << 2, /* never cleared; it is here so that one test covers tracing too */
};
/* `call` is null after a close() or a collection. */
void cb_let_layers_work(const cb_call *call);
void cb_begin_with_deferred_work(cb_call *call);

/* Counts forks. The pins of an earlier generation belong to threads that are gone. */
extern unsigned cb_generation;

bool cb_bind_arguments(cb_call *call, Py_ssize_t nargs, PyObject *keywords);
/* The name of a parameter, as a new str. */
PyObject *cb_parameter_name(const cb_function *function, int index);

static inline bool cb_begin(cb_call *call, const cb_function *function, cb_mode mode,
                            PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    call->function = function;
    call->args = args;
    call->cleanups = NULL;
    call->held = NULL;
    call->log_excerpt = NULL;
    call->callback = NULL;
    call->status = 0;
    call->hooks = NULL;
    call->mode = (uint8_t)mode;
    call->memory = NULL;
    call->copy_ends = NULL;
    call->unnamed_stream = NULL;
    call->further_streams = NULL;
    call->has_stream = call->has_extra_output = call->gives_handle = false;
    call->has_raw_table = call->stopped = call->succeeded = false;
    call->lets_layers_work = mode == CB_SAFE_CALL;
    call->is_watched = mode == CB_SAFE_CALL && function->cache->lifetimes;
    if (!CB_LIKELY(!cb_deferred_work))
        cb_begin_with_deferred_work(call);
    call->pin_count = 0;
    call->scratch_used = 0;
    for (int i = 0; i < function->output_count; i++)
        call->outputs[i] = NULL;
    if (CB_LIKELY(!keywords && nargs == function->parameter_count))
        return true;
    return cb_bind_arguments(call, nargs, keywords);
}

/* Whether a failure raises and the result is bare, whatever the library's own style. */
static inline bool cb_is_safe(const cb_call *call) {
    return call->mode != CB_STATUS_CALL;
}

/* Finds the function's symbol, loading the library first if need be. Null, with
 * cubind.UnavailableError, if the library or the symbol is missing. */
void *cb_resolve(const cb_function *function);

/* The address to call, or null if the call has stopped. */
static inline void *cb_entry(cb_call *call, const cb_function *function) {
    if (call->stopped)
        return NULL;
    void *entry = CB_READ_SHARED(function->cache->entry);
    if (CB_LIKELY(entry))
        return entry;
    entry = cb_resolve(function);
    call->stopped = !entry;
    return entry;
}

static inline bool cb_succeeded(cb_call *call, int status) {
    call->status = status;
    return call->succeeded = status == 0;
}

/* Stops the call with `status`, unless that is success. */
static inline void cb_require(cb_call *call, int status) {
    call->status = status;
    call->stopped |= status != 0;
}

/* Stops the call if `ok` is false, in which case an exception or a status has been set. */
static inline bool cb_proceed(cb_call *call, bool ok) {
    call->stopped |= !ok;
    return ok;
}

void cb_broken_assumption(cb_call *call, const char *assumption);

/* Raises cubind.PostCallError unless the assumption holds. */
static inline void cb_assume(cb_call *call, bool holds, const char *assumption) {
    if (!CB_LIKELY(holds))
        cb_broken_assumption(call, assumption);
}

/* Steals `object`. A null object stops the call. */
static inline void cb_set_output(cb_call *call, int position, PyObject *object) {
    call->outputs[position] = object;
    call->stopped |= !object;
}

PyObject *cb_finish(cb_call *call);

static inline char *cb_align_up(char *address, size_t alignment) {
    return address + (-(uintptr_t)address & (alignment - 1));
}

void *cb_heap_scratch(cb_call *call, size_t count, size_t size, size_t alignment);

/* Storage until the call ends, on the stack while it fits. Null with MemoryError. */
static inline void *cb_unset_scratch(cb_call *call, size_t count, size_t size, size_t alignment) {
    size_t bytes = count * size;
    if (!CB_LIKELY((count | size) <= UINT16_MAX &&
                   call->scratch_used + alignment + bytes <= CB_SCRATCH))
        return cb_heap_scratch(call, count, size, alignment);
    char *start = cb_align_up(call->scratch + call->scratch_used, alignment);
    call->scratch_used = (size_t)(start - call->scratch) + bytes;
    return start;
}

/* Like cb_unset_scratch, but zeroed. */
static inline void *cb_scratch(cb_call *call, size_t count, size_t size, size_t alignment) {
    void *start = cb_unset_scratch(call, count, size, alignment);
    return start ? memset(start, 0, count * size) : NULL;
}

/* Runs `action` when the call ends, last deferred first. Gives its zeroed payload, or null. */
void *cb_defer(cb_call *call, cb_action *action, size_t payload_size);

/* Keeps a reference until the call ends. */
bool cb_keep_for_call(cb_call *call, PyObject *object);

/* Both give false with MemoryError. */
bool cb_make_room_to_hold(cb_call *call, size_t count);
static inline bool cb_has_room_to_hold(cb_call *call) {
    return CB_LIKELY(call->held && call->held->next < call->held->end) ||
           cb_make_room_to_hold(call, 1);
}

/* Steals `object`, and undoes `pin` when the call ends. There must be room. */
static inline void cb_hold_for_call(cb_call *call, PyObject *object, cb_state *pin) {
    *call->held->next++ = (cb_held){object, pin};
    call->is_watched |= pin && CB_READ(*pin) & CB_OWNER;
}

/* Calls another wrapper as cubind.safe does: a bare result, or an exception. */
PyObject *cb_invoke(const cb_function *function, PyObject *const *args, Py_ssize_t nargs);

typedef bool cb_pin_visitor(cb_state *state, void *context);

/* Visits the state word of everything that the call has pinned. */
static inline bool cb_each_pin(cb_call *call, cb_pin_visitor *visit, void *context) {
    for (int i = 0; i < call->pin_count; i++)
        if (!visit(call->pins[i], context))
            return false;
    for (const cb_held_block *block = call->held; block; block = block->earlier)
        for (const cb_held *held = block->items; held < block->next; held++)
            if (held->pin && !visit(held->pin, context))
                return false;
    return true;
}

static inline const char *cb_called_name(const cb_call *call) {
    return cb_is_safe(call) ? call->function->c_name : call->function->name;
}

static inline uint64_t cb_note_value(cb_call *call, int index, uint64_t value) {
    return call->values[index] = value;
}

static inline void cb_note_stream(cb_call *call, void *stream) {
    call->stream = stream;
    call->has_stream = true;
}

/* For the stream that is the argument `index`, and that the library will get from `place`. */
static inline void cb_note_stream_argument(cb_call *call, int index, void *place) {
    void *stream;
    memcpy((void *)&stream, place, sizeof stream);
    cb_note_stream(call, stream);
    if (call->args[index] == Py_None)
        call->unnamed_stream = (void **)place;
}

/* What cb_defer adds, and cb_finish runs. */
typedef struct cb_cleanup {
    struct cb_cleanup *next;
    cb_action *action;
    _Alignas(16) char payload[];
} cb_cleanup;
