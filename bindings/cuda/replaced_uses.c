/* An owner that an executable's node has lost must outlive the launches that are queued.
 *
 * Waiting for them costs about 12 us, which is wasted if the program still has the owner, as it
 * does when it swaps two buffers. So the update only marks the end of those launches on a stream,
 * the executable's "watcher", which takes a spare reference to the resource. We wait for the
 * watcher once nothing else keeps one of its resources.
 *
 * The mark cannot be left until then too: it is a call on the executable, which another thread may
 * be using by that time. */
#include "cuda/graphs.h"

extern const cb_owner_type owners_of_CUstream;

/* From an executable's resource to the owner of its watcher. Under the registry's lock. */
static cb_table watchers;

/* Steals `watcher`, which has left the table. */
static void wait_for_watcher(cb_owner *watcher) {
    cb_resource *stream = watcher->resource;
    cb_need_spare_parents(stream);
    if (stream->destroyer && stream->generation == cb_generation) /* else a reset or a fork */
        cb_keep_for_stream((CUstream)stream->value, stream->context, (PyObject *)watcher,
                           CB_UPDATE_PATIENCE_NS);
    Py_DECREF((PyObject *)watcher);
}

void cb_end_watcher(const cb_resource *executable) {
    cb_lock_registry();
    cb_owner *watcher = cb_table_remove(&watchers, (uintptr_t)executable);
    cb_unlock_registry();
    if (watcher)
        wait_for_watcher(watcher);
}

void cb_end_all_watchers(void) {
    cb_lock_registry();
    cb_table ended = watchers;
    watchers = (cb_table){0};
    cb_unlock_registry();
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&ended, &position));)
        wait_for_watcher(entry->value);
    cb_table_clear(&ended);
}

/* An owner gives the stream the same care as the program's own, in a reset or a fork. */
static PyObject *new_watcher(CUcontext context) {
    CUstream value = NULL;
    cb_visit visit = cb_begin_visit(context);
    CUresult status = CB_CALL_DRIVER(cuStreamCreate, &value, CU_STREAM_NON_BLOCKING);
    cb_end_visit(visit);
    cb_resource *stream = status ? NULL : cb_new_resource(&owners_of_CUstream, (uintptr_t)value);
    if (!stream)
        return NULL;
    stream->destroyer = owners_of_CUstream.destroyer;
    stream->arguments[0] = stream->value;
    cb_link_to_context(stream, context); /* cannot fail for a first parent */
    cb_register(stream, stream->value);
    return cb_new_owner(&cb_type_CUstream, stream->value, stream, false);
}

/* A new reference, or null with no exception. */
static cb_owner *watcher_of(const cb_resource *executable) {
    cb_lock_registry();
    PyObject *watcher = Py_XNewRef((PyObject *)cb_table_get(&watchers, (uintptr_t)executable));
    cb_unlock_registry();
    if (watcher)
        return (cb_owner *)watcher;
    if (!(watcher = new_watcher(executable->context))) {
        PyErr_Clear();
        return NULL;
    }
    cb_lock_registry();
    if (!cb_table_get(&watchers, (uintptr_t)executable) &&
        cb_table_put(&watchers, (uintptr_t)executable, watcher))
        Py_INCREF(watcher);
    cb_unlock_registry();
    return (cb_owner *)watcher;
}

static bool give_to_watcher(const cb_resource *executable, PyObject *uses) {
    cb_owner *watcher = watcher_of(executable);
    if (!watcher)
        return false;
    cb_visit visit = cb_begin_visit(executable->context);
    bool ok = !CB_CALL_DRIVER(cuGraphUpload, (CUgraphExec)executable->value,
                              (CUstream)watcher->handle.value);
    cb_end_visit(visit);
    cb_lock_registry();
    /* Another thread may have ended the watcher before our mark. */
    ok &= cb_table_get(&watchers, (uintptr_t)executable) == watcher;
    for (Py_ssize_t i = 0; ok && i < PyList_Size(uses); i++)
        ok =
            cb_add_spare_parent(watcher->resource, ((cb_owner *)PyList_GetItem(uses, i))->resource);
    cb_unlock_registry();
    Py_DECREF((PyObject *)watcher);
    return ok;
}

/* We cannot learn when the program drops a Python object, and a spare reference would keep the
 * collector from finding a cycle through a shadow. */
static bool can_be_spare(PyObject *uses) {
    for (Py_ssize_t i = 0; i < PyList_Size(uses); i++) {
        const cb_owner *owner = cb_as_owner(PyList_GetItem(uses, i));
        if (!owner || owner->resource->shadow)
            return false;
    }
    return true;
}

void cb_keep_replaced_uses(uint64_t executable, PyObject *uses) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    if (!owned || !can_be_spare(uses) || !give_to_watcher(owned, uses))
        cb_keep_for_launches(executable, owned ? owned->context : NULL, uses,
                             CB_UPDATE_PATIENCE_NS);
    cb_release(owned, CB_WARN);
}
