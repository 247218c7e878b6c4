/* Letting go of a resource: when it is destroyed, in what order, and who hears of a failure. */
#include "core/callbacks/callbacks.h"
#include "core/hooks.h"
#include "core/support/python.h"
#include "safe/resources.h"

#include <stdlib.h>
#include <string.h>

int cb_safe_attention;

/* Under the registry's lock. It counts in cb_safe_attention while it is not empty. */
static cb_resource *held_back;

void cb_enqueue(cb_resource **queue, cb_resource *resource) {
    if (queue == &held_back && !held_back)
        CB_ADD(cb_safe_attention, 1);
    resource->next_held_back = *queue;
    *queue = resource;
}

/* Takes the last use, so a resource is in one queue at most. It can be found again meanwhile. */
static void hold_back(cb_resource *resource, uint64_t capture_id) {
    if (resource->key)
        cb_register(resource, resource->key);
    if (capture_id && cb_hold_back_in_capture(capture_id, resource))
        return;
    cb_lock_registry();
    cb_enqueue(&held_back, resource);
    cb_unlock_registry();
}

/* The first failure of an explicit close, with later ones as its notes. */
typedef struct {
    cb_on_failure on_failure;
    PyObject *error;
} report;

static void add_to_report(report *to, const cb_resource *resource, const cb_failure *failure) {
    PyObject *tell =
        cb_import("_failures", to->on_failure == CB_RAISE ? "close_error" : "warn_of_drop");
    PyObject *error =
        tell ? PyObject_CallFunction(
                   tell, "NsNO", cb_enum_member(failure->library->status, failure->status),
                   failure->function, cb_new_handle(resource->kind->type, resource->value),
                   to->error ? to->error : Py_None)
             : NULL;
    if (!error && tell)
        PyErr_WriteUnraisable(tell); /* a warning that a filter has made an error */
    PyErr_Clear();
    Py_XDECREF(tell);
    if (!to->error && error != Py_None)
        to->error = error;
    else
        Py_XDECREF(error);
}

/* Lets go, unless this is the last use: then nobody can find the resource any more. */
static bool take_last_use(cb_resource *resource) {
    cb_lock_registry();
    bool is_last = resource->references == 1;
    uint64_t key = resource->key;
    if (is_last)
        cb_unregister(resource);
    else
        resource->references--;
    resource->key = key; /* in case it is held back */
    cb_unlock_registry();
    return is_last;
}

static cb_ending plan_ending(const cb_resource *resource) {
    const cb_destroyer *destroyer = resource->destroyer;
    cb_ending ending = {0};
    if (!destroyer)
        return ending;
    ending.entry = CB_READ_SHARED(destroyer->function->cache->entry);
    if (!ending.entry && !(ending.entry = cb_resolve(destroyer->function)))
        PyErr_WriteUnraisable(NULL);
    memcpy(ending.arguments, resource->arguments, sizeof ending.arguments);
    if (resource->capture_id && destroyer->stream != CB_NONE)
        ending.arguments[destroyer->stream] =
            cb_stream_for_free(resource, ending.arguments[destroyer->stream]);
    return ending;
}

static void destroy(const cb_resource *resource, cb_outcome *outcome) {
    cb_ending ending = plan_ending(resource);
    PyObject *attached =
        ending.entry ? cb_take_attached(resource->kind->type, resource->value) : NULL;
    outcome->is_destroyed = ending.entry || !resource->destroyer;
    PyThreadState *thread = PyEval_SaveThread();
    if (resource->import)
        cb_leave_import(resource, &ending, outcome);
    else if (ending.entry)
        cb_destroy(resource, &ending, outcome);
    PyEval_RestoreThread(thread);
    if (outcome->is_destroyed) /* or else CUDA may still call them */
        Py_XDECREF(attached);
}

/* For a resource with no other use. False if it must wait for a capture. */
static bool end(cb_resource *resource, report *to) {
    cb_outcome outcome = {.is_destroyed = true};
    if ((resource->destroyer || resource->import) && resource->generation == cb_generation)
        destroy(resource, &outcome);
    if (outcome.must_wait) {
        hold_back(resource, outcome.waits_for);
        return false;
    }
    for (size_t i = 0; i < CB_COUNT(outcome.failures); i++)
        if (outcome.failures[i].function)
            add_to_report(to, resource, &outcome.failures[i]);
    /* What has survived its destroy may still reach Python's memory. */
    if (outcome.is_destroyed)
        Py_XDECREF(resource->keep);
    Py_XDECREF(resource->notes);
    return true;
}

static void let_go_of_relative(cb_resource *relative, cb_resource **unused) {
    if (relative && take_last_use(relative)) {
        relative->next = *unused;
        *unused = relative;
    }
}

/* A loop, because a chain of parents can be longer than the stack is deep. */
static void end_with_relatives(cb_resource *unused, report *to) {
    for (unused->next = NULL; unused;) {
        cb_resource *resource = unused;
        unused = resource->next;
        if (!end(resource, to))
            continue;
        for (int i = 0; i < resource->parent_count; i++)
            let_go_of_relative(resource->parents[i], &unused);
        for (size_t i = 0; i < resource->holdings.capacity; i++)
            let_go_of_relative(resource->holdings.slots[i], &unused);
        free(resource->holdings.slots);
        free(resource);
    }
}

bool cb_release(cb_resource *resource, cb_on_failure on_failure) {
    if (!resource || !take_last_use(resource))
        return true;
    if (cb_callback_depth) {
        hold_back(resource, 0);
        return true;
    }
    PyObject *type = NULL, *pending = NULL, *traceback = NULL;
    if (PyErr_Occurred())
        PyErr_Fetch(&type, &pending, &traceback);
    report failures = {on_failure, NULL};
    end_with_relatives(resource, &failures);
    if (type)
        PyErr_Restore(type, pending, traceback);
    if (!failures.error)
        return true;
    PyErr_SetObject((PyObject *)Py_TYPE(failures.error), failures.error);
    Py_DECREF(failures.error);
    return false;
}

void cb_retry(cb_resource **queue) {
    cb_lock_registry();
    cb_resource *newest = *queue, *oldest = NULL;
    *queue = NULL;
    if (queue == &held_back && newest)
        CB_SUBTRACT(cb_safe_attention, 1);
    for (cb_resource *next; newest; oldest = newest, newest = next) {
        next = newest->next_held_back;
        newest->next_held_back = oldest;
    }
    cb_unlock_registry();
    while (oldest) {
        cb_resource *resource = oldest;
        oldest = resource->next_held_back;
        cb_release(resource, CB_WARN);
    }
}

void cb_retry_held_back(void) {
    if (!cb_callback_depth)
        cb_retry(&held_back);
}
