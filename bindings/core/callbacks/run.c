/* Running a callable on whatever thread CUDA chooses. */
#include "core/callbacks/callbacks.h"
#include "core/support/python.h"
#include "core/support/system.h"
#include "core/values/lists.h"

_Thread_local void *cb_thread_token;
_Thread_local int cb_callback_depth;

/* Both are sequentially consistent, so an entering thread is counted or sees the gate closed. */
static _Atomic int threads_inside;
static _Atomic bool gate_closed;

bool cb_enter_python(PyGILState_STATE *gil) {
    threads_inside++;
    if (gate_closed) {
        threads_inside--;
        return false;
    }
    *gil = PyGILState_Ensure();
    cb_callback_depth++;
    return true;
}

void cb_leave_python(PyGILState_STATE gil) {
    cb_callback_depth--;
    PyGILState_Release(gil);
    threads_inside--;
}

/* A callback that never returns must not keep the process from exiting. */
enum {
    LONGEST_WAIT_MS = 5000
};

static bool is_exiting;

static PyObject *note_exit(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
    is_exiting = true;
    return Py_NewRef(Py_None);
}

/* This is a capsule's destructor, so it runs when atexit drops its handlers. That is after the
 * last of them has run, and any of them may still need callbacks. */
static void close_gate(PyObject *Py_UNUSED(capsule)) {
    if (!is_exiting)
        return;
    gate_closed = true;
    PyThreadState *thread = PyEval_SaveThread();
    for (int waited = 0; threads_inside > cb_callback_depth && waited < LONGEST_WAIT_MS; waited++)
        cb_sleep_one_ms();
    PyEval_RestoreThread(thread);
}

static void forget_other_threads(void) {
    threads_inside = cb_callback_depth;
}

bool cb_close_callbacks_at_exit(void) {
    static PyMethodDef definition = {"close_callbacks", note_exit, METH_NOARGS, NULL};
    cb_run_in_forked_child(forget_other_threads);
    PyObject *closer = PyCapsule_New(&is_exiting, NULL, close_gate);
    PyObject *add = closer ? cb_import("atexit", "register") : NULL;
    PyObject *added =
        add ? PyObject_CallFunction(add, "N", PyCFunction_New(&definition, closer)) : NULL;
    Py_XDECREF(closer);
    Py_XDECREF(add);
    Py_XDECREF(added);
    return added;
}

bool cb_callback_enter(cb_invocation *run, const void *token) {
    if (!cb_enter_python(&run->gil))
        return false;
    run->token = (void *)(uintptr_t)token; /* a number, never written through */
    run->count = 0;
    if ((run->callback = cb_find_callback(run->token)))
        return true;
    PyErr_SetString(PyExc_RuntimeError, "cubind: CUDA called a callback whose lifetime had ended");
    PyErr_WriteUnraisable(NULL);
    cb_leave_python(run->gil);
    return false;
}

void cb_callback_pass(cb_invocation *run, const cb_type *type, const void *value) {
    if (!PyErr_Occurred())
        run->arguments[run->count++] = value ? cb_load(type, value) : Py_NewRef(Py_None);
}

void cb_callback_pass_text(cb_invocation *run, const char *text, size_t length) {
    if (!PyErr_Occurred())
        run->arguments[run->count++] =
            text ? PyBytes_FromStringAndSize(text, (Py_ssize_t)length) : Py_NewRef(Py_None);
}

void cb_callback_pass_list(cb_invocation *run, const cb_type *item, const void *items,
                           size_t count) {
    if (!PyErr_Occurred())
        run->arguments[run->count++] =
            items || !count ? cb_load_list(item, items, count) : Py_NewRef(Py_None);
}

void cb_callback_pass_data(cb_invocation *run) {
    run->arguments[run->count++] = Py_NewRef(run->callback->data);
}

bool cb_callback_call(cb_invocation *run, const cb_type *type, void *result) {
    bool has_failed = PyErr_Occurred() || CB_READ(run->callback->failure);
    PyObject *arguments = has_failed ? NULL : PyTuple_New(run->count);
    for (int i = 0; i < run->count; i++)
        if (arguments)
            PyTuple_SetItem(arguments, i, run->arguments[i]);
        else
            Py_XDECREF(run->arguments[i]);
    PyObject *value = arguments ? PyObject_CallObject(run->callback->callable, arguments) : NULL;
    static const cb_type callback = {.name = "the result of callback"};
    if (value && value != Py_None && type)
        cb_store(&(cb_site){.container = &callback}, type, value, result);
    has_failed |= PyErr_Occurred() != NULL;
    if (PyErr_Occurred() && type)
        cb_save_callback_failure(run->callback);
    else if (PyErr_Occurred())
        cb_report_error(run->callback->callable);
    Py_XDECREF(value);
    Py_XDECREF(arguments);
    return !has_failed;
}

void cb_callback_leave(cb_invocation *run) {
    if (CB_READ(run->callback->once))
        cb_end_callback(run->token);
    Py_DECREF(run->callback->capsule);
    cb_leave_python(run->gil);
}
