/* A user's own package knows no streams. So it asks cubind to keep and order what its work uses. */
#include "core/calls/memory_notes.h"
#include "core/calls/named_hooks.h"
#include "core/support/python.h"

static PyObject *new_arguments(const cb_call *call) {
    PyObject *list = Py_BuildValue("[N]", call->unnamed_stream || !call->has_stream
                                              ? Py_NewRef(Py_None)
                                              : PyLong_FromVoidPtr(call->stream));
    for (const cb_memory_note *memory = call->memory; list && memory; memory = memory->next) {
        PyObject *object = memory->is_buffer ? cb_new_keeper(memory) : Py_NewRef(memory->object);
        if (!object || PyList_Insert(list, 1, object) < 0)
            Py_CLEAR(list);
        Py_XDECREF(object);
    }
    PyObject *arguments = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return arguments;
}

static void enter_block(cb_hook_run *run) {
    cb_call *call = run->call;
    if (!call->memory)
        return;
    PyObject *using = cb_import("_foreign", "using"),
             *arguments = using ? new_arguments(call) : NULL;
    PyObject *block = arguments ? PyObject_CallObject(using, arguments) : NULL;
    PyObject *stream = block ? PyObject_CallMethod(block, "__enter__", NULL) : NULL;
    if (cb_proceed(call, stream)) {
        run->data = Py_NewRef(block);
        if (call->unnamed_stream)
            *call->unnamed_stream = PyLong_AsVoidPtr(stream);
    }
    Py_XDECREF(stream);
    Py_XDECREF(block);
    Py_XDECREF(arguments);
    Py_XDECREF(using);
}

static void exit_block(cb_hook_run *run) {
    if (!run->data)
        return;
    PyObject *pending = cb_take_error();
    PyObject *result = PyObject_CallMethod(run->data, "__exit__", "OOO", Py_None, Py_None, Py_None);
    cb_proceed(run->call, result);
    Py_XDECREF(result);
    Py_DECREF((PyObject *)run->data);
    cb_restore_error(pending);
}

const cb_hook cb_hook_queues_in_cubind = {
    .needs_watching = true, .before = enter_block, .after = exit_block};
