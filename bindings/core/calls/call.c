/* The end of a call: undoing its pins, freeing its temporary storage, and building its result. */
#include "core/calls/call.h"

#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "core/calls/named_hooks.h"
#include "core/calls/trace.h"
#include "core/calls/wrapper.h"
#include "core/support/system.h"

typedef struct cb_cleanup {
    struct cb_cleanup *next;
    cb_action *action;
    _Alignas(16) char payload[];
} cb_cleanup;

static void *push_cleanup(cb_call *call, cb_cleanup *cleanup, cb_action *action) {
    cleanup->next = call->cleanups;
    cleanup->action = action;
    call->cleanups = cleanup;
    return cleanup->payload;
}

static void free_chunk(cb_call *Py_UNUSED(call), void *payload) {
    PyMem_Free((char *)payload - offsetof(cb_cleanup, payload));
}

void *cb_heap_scratch(cb_call *call, size_t count, size_t size, size_t alignment) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PY_SSIZE_T_MAX / 2)
        return PyErr_NoMemory();
    cb_cleanup *chunk = PyMem_Calloc(1, sizeof *chunk + alignment + bytes);
    if (!chunk)
        return PyErr_NoMemory();
    return cb_align_up(push_cleanup(call, chunk, free_chunk), alignment);
}

void *cb_defer(cb_call *call, cb_action *action, size_t payload_size) {
    cb_cleanup *cleanup = cb_scratch(call, 1, sizeof *cleanup + payload_size, _Alignof(cb_cleanup));
    return cleanup ? push_cleanup(call, cleanup, action) : NULL;
}

static void drop_reference(cb_call *Py_UNUSED(call), void *payload) {
    Py_DECREF(*(PyObject **)payload);
}

bool cb_keep_for_call(cb_call *call, PyObject *object) {
    PyObject **kept = cb_defer(call, drop_reference, sizeof(PyObject *));
    if (kept)
        *kept = Py_NewRef(object);
    return kept;
}

static void drop_host_memory(cb_call *Py_UNUSED(call), void *payload) {
    /* cb_each_host_memory compares addresses, so this must differ from drop_reference, or a
     * linker could merge the two. */
    Py_CLEAR(*(PyObject **)payload);
}

bool cb_note_host_memory(cb_call *call, PyObject *object) {
    if (call->mode != CB_SAFE_CALL)
        return true;
    PyObject **kept = cb_defer(call, drop_host_memory, sizeof(PyObject *));
    if (kept)
        *kept = Py_NewRef(object);
    call->has_host_memory = call->is_watched = true;
    return kept;
}

bool cb_each_host_memory(cb_call *call, bool (*visit)(PyObject *object, void *context),
                         void *context) {
    for (cb_cleanup *cleanup = call->cleanups; cleanup; cleanup = cleanup->next)
        if (cleanup->action == drop_host_memory &&
            !visit(cb_read_pointer(cleanup->payload), context))
            return false;
    return true;
}

static void unpin_later(cb_call *Py_UNUSED(call), void *payload) {
    cb_unpin(*(cb_state **)payload);
}

bool cb_record_pin(cb_call *call, cb_state *state) {
    call->is_watched |= (CB_READ(*state) & CB_OWNER) != 0;
    cb_state **record = call->pin_count < CB_INLINE_PINS
                            ? &call->pins[call->pin_count++]
                            : cb_defer(call, unpin_later, sizeof state);
    if (record)
        *record = state;
    else
        cb_unpin(state);
    return record;
}

bool cb_each_further_pin(cb_call *call, cb_pin_visitor *visit, void *context) {
    for (cb_cleanup *cleanup = call->cleanups; cleanup; cleanup = cleanup->next)
        if (cleanup->action == unpin_later && !visit(cb_read_pointer(cleanup->payload), context))
            return false;
    return true;
}

static inline void clean_up(cb_call *call) {
    for (int i = 0; i < call->pin_count; i++)
        cb_unpin(call->pins[i]);
    for (cb_cleanup *cleanup = call->cleanups, *next; cleanup; cleanup = next) {
        next = cleanup->next;
        cleanup->action(call, cleanup->payload);
    }
}

static PyObject *drop_outputs(cb_call *call) {
    for (int i = 0; i < call->function->output_count + call->has_extra_output; i++)
        Py_XDECREF(call->outputs[i]);
    return NULL;
}

/* Steals `status`, which may be null, and the outputs. */
static inline PyObject *pack(cb_call *call, PyObject *status) {
    int first = status != NULL, count = call->function->output_count;
    PyObject *result = PyTuple_New(first + count);
    if (!result) {
        Py_XDECREF(status);
        return drop_outputs(call);
    }
    if (status)
        PyTuple_SetItem(result, 0, status);
    for (int i = 0; i < count; i++)
        PyTuple_SetItem(result, first + i,
                        call->outputs[i] ? call->outputs[i] : Py_NewRef(Py_None));
    return result;
}

static PyObject *finish_failed(cb_call *call) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    clean_up(call);
    if (type) {
        drop_outputs(call);
        PyErr_Restore(type, error, traceback);
        return NULL;
    }
    bool is_yes = call->status == call->function->yes;
    if (cb_is_safe(call) && (is_yes || call->status == call->function->answer)) {
        drop_outputs(call);
        return PyBool_FromLong(is_yes);
    }
    const cb_library *library = call->function->library;
    PyObject *status = cb_enum_member(library->status, call->status);
    if (!status)
        return drop_outputs(call);
    if (!cb_is_safe(call) && !library->raises)
        return pack(call, status);
    PyObject *outputs = pack(call, NULL);
    if (outputs)
        cb_raise_status(call, status, outputs);
    Py_XDECREF(outputs);
    Py_DECREF(status);
    return NULL;
}

static inline PyObject *bare_result(cb_call *call) {
    int count = call->function->output_count;
    if (count > 1)
        return pack(call, NULL);
    if ((count || call->has_extra_output) && call->outputs[0])
        return call->outputs[0];
    return Py_NewRef(call->function->answer ? Py_True : Py_None);
}

void cb_let_layers_work(void) {
    if (cb_deferred_work & CB_LAYERS_HAVE_WORK)
        cb_hooks.do_deferred_work();
}

void cb_begin_with_deferred_work(cb_call *call) {
    if (call->is_watched)
        cb_let_layers_work(); /* so that memory is freed before more is asked for */
    if (cb_deferred_work & CB_TRACING)
        call->start = cb_nanoseconds();
}

__attribute__((cold, noinline)) static void end_with_deferred_work(cb_call *call) {
    if (cb_deferred_work & CB_CALLBACK_FAILED)
        cb_raise_callback_failure(call);
    if (cb_deferred_work & CB_TRACING && call->mode != CB_INTERNAL_CALL)
        cb_trace_call(call);
    if (call->mode == CB_SAFE_CALL && !call->stopped)
        cb_let_layers_work();
}

/* new_pair and shared_pair both steal `output`. */

static inline PyObject *new_pair(const cb_library *library, PyObject *output) {
    PyObject *pair = PyTuple_New(2);
    if (!pair) {
        Py_DECREF(output);
        return NULL;
    }
    cb_fill_tuple(pair, 0, Py_NewRef(library->success));
    cb_fill_tuple(pair, 1, output);
    return pair;
}

/* Python shares its small ints, so a result that holds one can be shared as well. */
static inline PyObject *shared_pair(const cb_library *library, PyObject *output, PyObject **place) {
    PyObject *pair = CB_READ(*place);
    if (CB_LIKELY(pair))
        Py_DECREF(output);
    else if ((pair = new_pair(library, output))) {
        cb_make_immortal(pair);
        pair = cb_publish(place, pair);
    }
    return Py_XNewRef(pair);
}

/* Reusing a tuple needs the GIL, to trust its reference count. From 3.14 on, a tuple also caches
 * its hash, which would go stale. */
static inline bool can_reuse_results(void) {
    return CB_HAS_GIL && Py_Version < 0x030E0000;
}

/* The handle in the function's last result, if the program has dropped both result and handle. */
static inline cb_handle *dropped_handle(const cb_call *call) {
    PyObject *pair = call->function->cache->last_result;
    PyObject *handle = pair && Py_REFCNT(pair) == 1 ? cb_tuple_item(pair, 1) : NULL;
    return handle && Py_REFCNT(handle) == 1 && !cb_is_safe(call) ? (cb_handle *)handle : NULL;
}

void cb_return_handle(cb_call *call, int position, const cb_type *type, uint64_t value) {
    if (!CB_LIKELY(!call->stopped))
        return;
    cb_handle *handle = dropped_handle(call);
    if (handle) {
        handle->state = 0;
        handle->value = value;
    }
    cb_set_output(call, position,
                  handle ? Py_NewRef(&handle->ob_base) : cb_handle_for(type, value));
    call->gives_handle = !(type->traits & CB_AS_INT);
}

static inline PyObject *pair_with_handle(const cb_function *function, PyObject *handle) {
    PyObject *last = function->cache->last_result;
    if (last && cb_tuple_item(last, 1) == handle) {
        Py_DECREF(handle);
        return Py_NewRef(last);
    }
    function->cache->last_result = new_pair(function->library, handle);
    Py_XDECREF(last);
    return Py_XNewRef(function->cache->last_result);
}

PyObject *cb_finish(cb_call *call) {
    const cb_function *function = call->function;
    if (!CB_LIKELY(!call->is_watched))
        cb_run_hooks_at_end(call);
    if (!CB_LIKELY(!cb_deferred_work))
        end_with_deferred_work(call);
    if (!CB_LIKELY(call->succeeded && !call->stopped))
        return finish_failed(call);
    clean_up(call);
    cb_library *library = function->library;
    if (cb_is_safe(call) || library->raises)
        return bare_result(call);
    if (!function->output_count)
        return Py_NewRef(library->success_alone);
    PyObject *output = call->outputs[0];
    if (function->output_count > 1 || !output)
        return pack(call, Py_NewRef(library->success));
    if (call->gives_handle && can_reuse_results())
        return pair_with_handle(function, output);
    uint64_t number;
    if (cb_is_small_int(output, &number) && number < CB_SHARED_RESULTS)
        return shared_pair(library, output, &library->success_with[number]);
    return new_pair(library, output);
}

PyObject *cb_invoke(const cb_function *function, PyObject *const *args, Py_ssize_t nargs) {
    return function->wrapper(CB_INTERNAL_CALL, args, nargs, NULL);
}
