/* The end of a call: its hooks, its clean-up and its result. */
#include "core/calls/call.h"

#include "core/callbacks/callbacks.h"
#include "core/calls/failures.h"
#include "core/calls/named_hooks.h"
#include "core/calls/trace.h"
#include "core/calls/wrapper.h"
#include "core/support/system.h"

#include <stdlib.h>

static inline bool unpin(cb_state *state, void *Py_UNUSED(context)) {
    cb_unpin(state);
    return true;
}

/* The pins go first, so that the finalizers of what the call has kept find nothing in use. */
static inline void clean_up(cb_call *call) {
    cb_each_pin(call, unpin, NULL);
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
__attribute__((noinline)) static PyObject *pack(cb_call *call, PyObject *status) {
    int first = status != NULL, count = call->function->output_count;
    PyObject *result = PyTuple_New(first + count);
    if (!result) {
        Py_XDECREF(status);
        return drop_outputs(call);
    }
    if (status)
        cb_fill_tuple(result, 0, status);
    for (int i = 0; i < count; i++)
        cb_fill_tuple(result, first + i, call->outputs[i] ? call->outputs[i] : Py_NewRef(Py_None));
    return result;
}

static _Thread_local bool is_second_try;

static PyObject *try_again(cb_call *call) {
    drop_outputs(call);
    is_second_try = true;
    PyObject *result =
        call->function->wrapper(call->mode, call->args, call->function->parameter_count, NULL);
    is_second_try = false;
    return result;
}

static PyObject *result_of_failure(cb_call *call) {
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
    if (cb_hooks.free_pending && !is_second_try && cb_hooks.free_pending(call))
        return try_again(call);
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

__attribute__((noinline)) static PyObject *finish_failed(cb_call *call) {
    PyObject *result = result_of_failure(call);
    free(call->log_excerpt);
    return result;
}

static inline PyObject *bare_result(cb_call *call) {
    int count = call->function->output_count;
    if (count > 1)
        return pack(call, NULL);
    if ((count || call->has_extra_output) && call->outputs[0])
        return call->outputs[0];
    return Py_NewRef(call->function->answer ? Py_True : Py_None);
}

void cb_let_layers_work(const cb_call *call) {
    if (cb_deferred_work & CB_LAYERS_HAVE_WORK)
        cb_hooks.do_deferred_work(call);
}

/* Memory should be freed before a call asks for more, or asks how much there is. A call with no
 * output may be one that waits, so there it is worth more afterwards. */
static bool lets_layers_work_first(const cb_call *call) {
    return call->mode == CB_SAFE_CALL && (call->is_watched || call->function->output_count);
}

void cb_begin_with_deferred_work(cb_call *call) {
    if (lets_layers_work_first(call)) {
        cb_let_layers_work(call);
        call->lets_layers_work = !call->function->output_count;
    }
    if (cb_deferred_work & CB_TRACING)
        call->start = cb_nanoseconds();
}

__attribute__((cold, noinline)) static void end_with_deferred_work(cb_call *call) {
    if (cb_deferred_work & CB_CALLBACK_FAILED)
        cb_raise_callback_failure(call);
    if (cb_deferred_work & CB_TRACING && call->mode != CB_INTERNAL_CALL)
        cb_trace_call(call);
    if (call->lets_layers_work && !call->stopped)
        cb_let_layers_work(call);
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

/* Steals `output`, which is a handle or an int. So the collector need not see the pair, and it
 * keeps nothing that matters alive. */
static inline PyObject *reused_pair(const cb_function *function, PyObject *output) {
    PyObject *last = function->cache->last_result;
    if (last && Py_REFCNT(last) == 1) {
        if (cb_tuple_item(last, 1) == output)
            Py_DECREF(output);
        else
            PyTuple_SetItem(last, 1, output);
        return Py_NewRef(last);
    }
    function->cache->last_result = new_pair(function->library, output);
    Py_XDECREF(last);
    return Py_XNewRef(function->cache->last_result);
}

__attribute__((noinline)) static PyObject *status_and_outputs(cb_call *call) {
    const cb_function *function = call->function;
    cb_library *library = function->library;
    PyObject *output = call->outputs[0];
    if (function->output_count > 1 || !output)
        return pack(call, Py_NewRef(library->success));
    uint64_t number;
    if (cb_is_small_int(output, &number) && number < CB_SHARED_RESULTS)
        return shared_pair(library, output, &library->success_with[number]);
    return (call->gives_handle || PyLong_CheckExact(output)) && can_reuse_results()
               ? reused_pair(function, output)
               : new_pair(library, output);
}

static inline PyObject *result_of_success(cb_call *call) {
    const cb_library *library = call->function->library;
    if (cb_is_safe(call) || library->raises)
        return bare_result(call);
    return call->function->output_count ? status_and_outputs(call)
                                        : Py_NewRef(library->success_alone);
}

__attribute__((noinline)) static PyObject *finish_in_full(cb_call *call) {
    if (call->is_watched)
        cb_run_hooks_at_end(call);
    if (!CB_LIKELY(!cb_deferred_work))
        end_with_deferred_work(call);
    if (!CB_LIKELY(call->succeeded && !call->stopped))
        return finish_failed(call);
    clean_up(call);
    return result_of_success(call);
}

/* The usual call has only plain handles to unpin, so it gets by without a stack frame. */
PyObject *cb_finish(cb_call *call) {
    if (!CB_LIKELY(!call->is_watched && !call->cleanups && !cb_deferred_work && call->succeeded &&
                   !call->stopped))
        return finish_in_full(call);
    for (int i = 0; i < call->pin_count; i++)
        CB_SUBTRACT(*call->pins[i], 1);
    return result_of_success(call);
}

PyObject *cb_invoke(const cb_function *function, PyObject *const *args, Py_ssize_t nargs) {
    return function->wrapper(CB_INTERNAL_CALL, args, nargs, NULL);
}
