/* The native side of _ipc.py. */
#include "core/support/python.h"
#include "cuda/memory/memory.h"

#include <unistd.h>

/* notes(handle) -> dict | None. The dict lives as long as the handle's resource. */
static PyObject *notes_of(PyObject *Py_UNUSED(self), PyObject *object) {
    cb_handle *handle = cb_as_handle(object);
    cb_resource *resource =
        handle ? cb_retain_by_value(handle->type, cb_handle_value(handle)) : NULL;
    if (!resource)
        return Py_NewRef(Py_None);
    const cb_pool *pool = handle->type == &cb_type_CUmemoryPool ? cb_cuda(resource)->details : NULL;
    PyObject *notes = CB_READ(resource->notes);
    if (!notes)
        notes =
            cb_publish(&resource->notes,
                       Py_BuildValue("{sKsK}", "home_devices",
                                     (unsigned long long)(pool ? pool->home_devices : 0), "context",
                                     (unsigned long long)cb_cuda(resource)->context));
    Py_XINCREF(notes);
    cb_release(resource, CB_WARN);
    return notes;
}

/* Runs `step` even if an exception is set. If either has failed, `*result` ends up null. */
static void clean_up(PyObject **result, PyObject *(*step)(PyObject *context), PyObject *context) {
    PyObject *first = cb_take_error(), *done = step(context);
    if (!done && first)
        cb_note_second_failure(first);
    if (!done)
        Py_CLEAR(*result);
    Py_XDECREF(done);
    cb_restore_error(first);
}

static PyObject *pop_context(PyObject *Py_UNUSED(context)) {
    return cb_invoke(&cb_function_cuCtxPopCurrent, NULL, 0);
}

static PyObject *close_context(PyObject *context) {
    return cb_as_owner(context) ? PyObject_CallMethod(context, "close", NULL) : Py_NewRef(Py_None);
}

/* call_in_context(get_context, action) -> action(). It closes the context if that is an owner. */
static PyObject *call_in_context(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *get_context, *action, *context, *result = NULL;
    if (!PyArg_ParseTuple(args, "OO", &get_context, &action) ||
        !(context = PyObject_CallNoArgs(get_context)))
        return NULL;
    PyObject *pushed = cb_invoke(&cb_function_cuCtxPushCurrent, &context, 1);
    if (pushed) {
        Py_DECREF(pushed);
        result = PyObject_CallNoArgs(action);
        clean_up(&result, pop_context, context);
    }
    clean_up(&result, close_context, context);
    Py_DECREF(context);
    return result;
}

static void close_descriptor(PyObject *capsule) {
    close((int)(intptr_t)PyCapsule_GetContext(capsule));
}

/* own_descriptor(open) -> (descriptor, closer). Dropping the closer closes what open() gave. */
static PyObject *own_descriptor(PyObject *Py_UNUSED(self), PyObject *open) {
    PyObject *opened = PyObject_CallNoArgs(open);
    int descriptor = opened ? PyObject_AsFileDescriptor(opened) : -1;
    Py_XDECREF(opened);
    PyObject *closer = descriptor < 0 ? NULL : PyCapsule_New(open, NULL, close_descriptor);
    if (closer)
        PyCapsule_SetContext(closer, (void *)(intptr_t)descriptor);
    return closer ? Py_BuildValue("iN", descriptor, closer) : NULL;
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"notes", notes_of, METH_O, NULL},
                                    {"call_in_context", call_in_context, METH_VARARGS, NULL},
                                    {"own_descriptor", own_descriptor, METH_O, NULL},
                                    {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
