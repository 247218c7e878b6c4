/* Letting go of a resource: when it is destroyed, in what order, and who hears of a failure. */
#include "core/callbacks/callbacks.h"
#include "core/calls/failures.h"
#include "core/calls/last_error.h"
#include "core/calls/trace.h"
#include "core/hooks.h"
#include "core/support/python.h"
#include "core/support/system.h"
#include "safe/resources.h"

#include <stdlib.h>
#include <string.h>

struct cb_resource_hooks cb_resource_hooks = {.destroy = cb_call_destroyer};

/* The first failure of an explicit close, with later ones as its notes. */
typedef struct {
    cb_on_failure on_failure;
    PyObject *error;
} report;

static PyObject *excerpt_for(const report *to, const cb_failure *failure) {
    if (to->on_failure != CB_RAISE || !cb_hooks.excerpt_log)
        return Py_NewRef(Py_None);
    PyThreadState *thread = PyEval_SaveThread();
    cb_log_excerpt *excerpt = cb_hooks.excerpt_log(failure->library, failure->status);
    PyEval_RestoreThread(thread);
    PyObject *bytes = cb_excerpt_as_bytes(excerpt);
    free(excerpt);
    return bytes;
}

static void add_to_report(report *to, const cb_resource *resource, const cb_failure *failure) {
    PyObject *tell =
        cb_import("_failures", to->on_failure == CB_RAISE ? "close_error" : "warn_of_drop");
    PyObject *error =
        tell ? PyObject_CallFunction(
                   tell, "NsNON", cb_enum_member(failure->library->status, failure->status),
                   failure->function, cb_new_handle(resource->kind->type, resource->value),
                   to->error ? to->error : Py_None, excerpt_for(to, failure))
             : NULL;
    if (!error && tell)
        cb_report_error(tell); /* a warning that a filter has made an error */
    cb_dismiss_error();
    Py_XDECREF(tell);
    if (!to->error && error != Py_None)
        to->error = error;
    else
        Py_XDECREF(error);
}

void cb_note_second_failure(PyObject *first) {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        cb_dismiss_error();
        return;
    }
    PyObject *second = cb_take_error(), *add_note = cb_import("_failures", "note_second_failure");
    Py_XDECREF(add_note ? PyObject_CallFunctionObjArgs(add_note, first, second, NULL) : NULL);
    cb_dismiss_error();
    Py_XDECREF(add_note);
    Py_DECREF(second);
}

__attribute__((noinline)) static void unregister(cb_resource *resource) {
    if (!resource->is_registered)
        resource->key = 0;
    cb_unregister(resource);
}

/* Drops a reference, unless it is the last. In that case it unregisters the resource and gives
 * true. */
static inline bool take_last_reference(cb_resource *resource) {
    cb_lock_registry();
    bool is_last = resource->references == 1;
    if (is_last)
        unregister(resource);
    else
        resource->references--;
    cb_unlock_registry();
    return is_last;
}

void cb_call_destroyer(cb_resource *resource, cb_destruction *destruction) {
    const cb_function *function = resource->destroyer->function;
    uint64_t start = cb_deferred_work & CB_TRACING ? cb_nanoseconds() : 0;
    int status = resource->destroyer->call(destruction->entry, destruction->arguments);
    if (start)
        cb_trace_plain_call(function, destruction->arguments, status, start);
    cb_take_last_error(function->library, status);
    destruction->is_destroyed = !status;
    destruction->failures[1] =
        (cb_failure){status ? function->c_name : NULL, function->library, status};
}

static void prepare(const cb_resource *resource, cb_destruction *destruction) {
    const cb_function *function = resource->destroyer->function;
    destruction->is_destroyed = false;
    destruction->entry = CB_READ_SHARED(function->cache->entry);
    if (!destruction->entry && !(destruction->entry = cb_resolve(function)))
        cb_report_error(NULL);
    memcpy(destruction->arguments, resource->arguments, sizeof destruction->arguments);
}

static void destroy(cb_resource *resource, cb_destruction *destruction) {
    if (resource->destroyer)
        prepare(resource, destruction);
    PyObject *attached =
        destruction->entry ? cb_take_attached(resource->kind->type, resource->value) : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    if (resource->import)
        cb_leave_import(resource, destruction);
    else if (destruction->entry)
        cb_resource_hooks.destroy(resource, destruction);
    PyEval_RestoreThread(thread);
    if (attached && destruction->waits_in &&
        !cb_attach(resource->kind->type, resource->value, attached))
        PyErr_Clear();
    else if (destruction->is_destroyed || destruction->waits_in) /* else they may still be used */
        Py_XDECREF(attached);
}

/* Destroys a resource that has only its last reference. False if that has been put off. */
static bool end(cb_resource *resource, report *to) {
    bool is_inherited = resource->generation != cb_generation;
    if (!is_inherited && cb_resource_hooks.postpones && cb_resource_hooks.postpones(resource))
        return false;
    cb_destruction destruction = {.is_destroyed = true};
    if ((resource->destroyer || resource->import) && !is_inherited)
        destroy(resource, &destruction);
    if (destruction.waits_in) {
        cb_wait_in(destruction.waits_in, resource);
        return false;
    }
    for (size_t i = 0; i < CB_COUNT(destruction.failures); i++)
        if (destruction.failures[i].function &&
            (to->on_failure == CB_RAISE || !destruction.was_reported))
            add_to_report(to, resource, &destruction.failures[i]);
    if (cb_resource_hooks.ended)
        cb_resource_hooks.ended(resource);
    cb_end_shadow(resource);
    /* If the destroyer failed, the library may still use these, so they leak. */
    if (destruction.is_destroyed) {
        Py_XDECREF(resource->keep);
        Py_XDECREF(resource->held);
    }
    Py_XDECREF(resource->stream_watch);
    Py_XDECREF(resource->notes);
    return true;
}

static void release_parent(cb_resource *parent, cb_resource **unused) {
    if (take_last_reference(parent)) {
        parent->next = *unused;
        *unused = parent;
    }
}

static void free_resource(cb_resource *resource, cb_resource **unused) {
    if (cb_resource_hooks.forgotten)
        cb_resource_hooks.forgotten(resource);
    for (int i = 0; i < resource->parent_count; i++)
        release_parent(resource->parents[i], unused);
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&resource->more_parents, &position));)
        release_parent(entry->value, unused);
    cb_table_clear(&resource->more_parents);
    PyMem_Free(resource);
}

/* A loop, because a chain of parents can be longer than the stack is deep. */
static void end_with_parents(cb_resource *first, report *to) {
    first->next = NULL;
    for (cb_resource *unused = first; unused;) {
        cb_resource *resource = unused;
        unused = resource->next;
        if (end(resource, to))
            free_resource(resource, &unused);
    }
}

__attribute__((noinline)) static bool release_last(cb_resource *resource,
                                                   cb_on_failure on_failure) {
    if (cb_callback_depth) { /* a callback must not call its library */
        cb_wait_in(&cb_until_next_call, resource);
        return true;
    }
    PyObject *type = NULL, *pending = NULL, *traceback = NULL;
    if (PyErr_Occurred())
        PyErr_Fetch(&type, &pending, &traceback);
    report failures = {on_failure, NULL};
    end_with_parents(resource, &failures);
    if (type)
        PyErr_Restore(type, pending, traceback);
    if (!failures.error)
        return true;
    PyErr_SetObject((PyObject *)Py_TYPE(failures.error), failures.error);
    Py_DECREF(failures.error);
    return false;
}

bool cb_release(cb_resource *resource, cb_on_failure on_failure) {
    return !resource || !take_last_reference(resource) || release_last(resource, on_failure);
}
