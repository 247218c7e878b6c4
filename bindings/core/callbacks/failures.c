/* When a callback with a result raises, the call that triggered it raises the same exception. */
#include "core/callbacks/callbacks.h"
#include "core/hooks.h"
#include "core/support/python.h"

/* The list of callbacks that have a `failure`. Guarded by failed_lock. */
static cb_callback *failed;
static cb_mutex failed_lock;

void cb_save_callback_failure(cb_callback *callback) {
    PyObject *error = cb_take_error();
    /* A thread that the library started has no Python frame, and no call of ours runs on it. */
    unsigned long thread = PyEval_GetFrame() ? PyThread_get_thread_ident() : 0;
    cb_lock(&failed_lock);
    if (!callback->failure) {
        callback->failure = Py_NewRef(error);
        callback->failed_on = thread;
        callback->next_failed = failed;
        failed = callback;
        cb_deferred_work |= CB_CALLBACK_FAILED;
    }
    cb_unlock(&failed_lock);
    Py_DECREF(error);
}

static bool has_triggered(const cb_call *call, const cb_callback *callback) {
    if (callback->failed_on)
        return callback->failed_on == PyThread_get_thread_ident();
    const cb_bound_callback *bound = call->callback;
    if (!bound)
        return call->function->parameter_count && call->values[0] == callback->handle;
    while (bound->callback != callback && bound->next != call->callback)
        bound = bound->next;
    return bound->callback == callback;
}

/* Takes the failure of a callback that `call` has triggered, or without a call, of `wanted`. */
static PyObject *take_failure(const cb_callback *wanted, const cb_call *call) {
    cb_lock(&failed_lock);
    cb_callback **link = &failed;
    while (*link && (call ? !has_triggered(call, *link) : *link != wanted))
        link = &(*link)->next_failed;
    PyObject *error = *link ? (*link)->failure : NULL;
    if (error) {
        (*link)->failure = NULL;
        *link = (*link)->next_failed;
    }
    if (!failed)
        cb_deferred_work &= ~CB_CALLBACK_FAILED;
    cb_unlock(&failed_lock);
    return error;
}

void cb_raise_callback_failure(cb_call *call) {
    PyObject *error = PyErr_Occurred() ? NULL : take_failure(NULL, call);
    call->stopped |= error != NULL;
    cb_restore_error(error ? error : cb_take_error());
}

void cb_report_unclaimed_failure(cb_callback *callback) {
    PyObject *error = take_failure(callback, NULL);
    if (!error)
        return;
    PyObject *pending = cb_take_error();
    cb_restore_error(error);
    cb_report_error(callback->callable);
    cb_restore_error(pending);
}
