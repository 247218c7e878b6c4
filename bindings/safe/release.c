/* Letting go of a resource: when it is destroyed, in what order, and who hears of a failure. */
#include "runtime/callbacks.h"
#include "runtime/errors.h"
#include "runtime/python.h"
#include "runtime/safe_hooks.h"
#include "safe/resources.h"

#include <stdlib.h>

int cb_safe_attention;

/* Under the registry's lock. It counts in cb_safe_attention while it is not empty. */
static cb_resource *held_back;

void cb_enqueue(cb_resource **queue, cb_resource *resource) {
    if (resource->held_back_uses++)
        return;
    if (queue == &held_back && !held_back)
        CB_ADD(cb_safe_attention, 1);
    resource->next_held_back = *queue;
    *queue = resource;
}

static void hold_back(cb_resource *resource, uint64_t capture_id) {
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
        cb_import("cubind._failures", to->on_failure == CB_RAISE ? "close_error" : "warn_of_drop");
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
    bool is_last = resource->users == 1;
    if (is_last)
        cb_unregister(resource);
    else
        resource->users--;
    cb_unlock_registry();
    return is_last;
}

static bool needs_destroying(const cb_resource *resource) {
    return resource->destroyer && !resource->is_abandoned && resource->generation == cb_generation;
}

/* With a shared resource, the last use, the registry and the destroy change under one lock, so an
 * import either finds it open or comes after the destroy. */
static bool destroy_shared(cb_resource *resource, void *entry, cb_outcome *outcome) {
    PyThreadState *thread = PyEval_SaveThread();
    cb_lock_imports();
    bool is_last = take_last_use(resource);
    if (is_last && entry && needs_destroying(resource))
        *outcome = cb_destroy(resource, entry);
    if (outcome->must_wait)
        cb_register(resource, resource->key);
    cb_unlock_imports();
    PyEval_RestoreThread(thread);
    return is_last;
}

static void *destroy_entry(const cb_resource *resource) {
    cb_lock_registry();
    const cb_destroyer *destroyer = resource->destroyer;
    cb_unlock_registry();
    void *entry = destroyer ? CB_READ_SHARED(destroyer->function->cache->entry) : NULL;
    if (destroyer && !entry && !(entry = cb_resolve(destroyer->function)))
        PyErr_WriteUnraisable(NULL);
    return entry;
}

static void destroy_alone(cb_resource *resource, cb_outcome *outcome) {
    void *entry = destroy_entry(resource);
    PyObject *attached = cb_take_attached(resource->kind->type, resource->value);
    PyThreadState *thread = PyEval_SaveThread();
    *outcome = entry ? cb_destroy(resource, entry) : (cb_outcome){0};
    PyEval_RestoreThread(thread);
    if (outcome->must_wait)
        cb_register(resource, resource->key);
    if (outcome->is_destroyed) /* or else CUDA may still call them */
        Py_XDECREF(attached);
}

static void release(cb_resource *resource, report *to);

static void let_go_of_relatives(cb_resource *resource, bool is_destroyed, report *to) {
    /* What has survived its destroy may still reach Python's memory. */
    if (is_destroyed)
        Py_XDECREF(resource->keep);
    Py_XDECREF(resource->notes);
    for (size_t i = 0; i < resource->holdings.capacity; i++)
        release(resource->holdings.slots[i], to);
    for (int i = resource->parent_count; i > 0; i--)
        release(resource->parents[i - 1], to);
    free(resource->holdings.slots);
    free(resource);
}

static void release(cb_resource *resource, report *to) {
    if (!resource)
        return;
    if (cb_callback_depth) {
        hold_back(resource, 0);
        return;
    }
    cb_outcome outcome = {.is_destroyed = true};
    if (resource->is_shared ? !destroy_shared(resource, destroy_entry(resource), &outcome)
                            : !take_last_use(resource))
        return;
    if (!resource->is_shared && needs_destroying(resource))
        destroy_alone(resource, &outcome);
    if (outcome.must_wait) {
        hold_back(resource, outcome.waits_for);
        return;
    }
    for (size_t i = 0; i < CB_COUNT(outcome.failures); i++)
        if (outcome.failures[i].function)
            add_to_report(to, resource, &outcome.failures[i]);
    let_go_of_relatives(resource, outcome.is_destroyed, to);
}

bool cb_release_resource(cb_resource *resource, cb_on_failure on_failure) {
    if (!resource)
        return true;
    PyObject *type, *pending, *traceback;
    PyErr_Fetch(&type, &pending, &traceback);
    report failures = {on_failure, NULL};
    release(resource, &failures);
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
        cb_lock_registry();
        oldest = resource->next_held_back;
        resource->users -= resource->held_back_uses - 1;
        resource->held_back_uses = 0;
        cb_unlock_registry();
        cb_release_resource(resource, CB_WARN);
    }
}

void cb_retry_held_back(void) {
    if (!cb_callback_depth)
        cb_retry(&held_back);
}
