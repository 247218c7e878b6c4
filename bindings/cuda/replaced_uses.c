/* A resource that an executable's node has lost must outlive the launches that are queued.
 *
 * Waiting for them costs about 12 us, which is wasted if the program still has the resource, as it
 * does when it swaps two buffers. So the update only gives the resource a "mark": an event behind
 * those launches. We wait for the mark when the resource is about to be destroyed.
 *
 * To get behind the launches, the executable is uploaded on a stream of its own, its "watcher".
 * The update must do that itself: executables are not thread-safe, and any thread may drop the
 * resource. */
#include "cuda/graphs.h"

static cb_resource *watcher_of(cb_resource *executable) {
    static _Atomic uint64_t count;
    cb_resource *watcher = CB_READ_SHARED(executable->watcher);
    if (watcher || !(watcher = cb_new_private_stream(executable->context)))
        return watcher;
    watcher->watcher_number = ++count;
    if (!cb_add_parent(executable, watcher))
        PyErr_Clear(); /* it leaks */
    CB_WRITE_SHARED(executable->watcher, watcher);
    return watcher;
}

static cb_resource *exchange_mark(cb_resource *resource, cb_resource *mark) {
    cb_lock_registry();
    cb_resource *earlier = resource->mark;
    resource->mark = mark;
    cb_unlock_registry();
    return earlier;
}

/* Takes over `mark`, which may be null. If memory runs out, the resource leaks. */
static void keep_for_mark(cb_resource *resource, cb_resource *mark) {
    if (mark && cb_is_in_force(mark)) {
        PyObject *owner =
            cb_new_owner(resource->kind->type, resource->value, cb_retain(resource), true);
        if (owner) {
            cb_keep_for_mark(mark, owner);
        } else {
            PyErr_Clear();
            cb_retain(resource);
        }
        Py_XDECREF(owner);
    }
    cb_release(mark, CB_WARN);
}

void cb_await_mark(cb_resource *resource) {
    keep_for_mark(resource, exchange_mark(resource, NULL));
}

/* Marks the launches of `executable`, which is null if the watcher is behind them already. */
static bool set_mark(cb_resource *resource, const cb_resource *watcher, CUgraphExec executable) {
    cb_resource *mark = exchange_mark(resource, NULL);
    if (mark && !cb_is_in_force(mark)) { /* pool memory outlives a reset, but its mark does not */
        cb_release(mark, CB_WARN);
        mark = NULL;
    }
    bool is_of_another = mark && mark->watcher_number != watcher->watcher_number;
    if (!mark && !(mark = cb_new_private_event(watcher->context)))
        return false;
    CUstream stream = (CUstream)watcher->value;
    CUevent event = (CUevent)mark->value;
    cb_visit visit = cb_begin_visit(watcher->context);
    /* Recording it again would forget another executable's launches, unless they have ended. */
    bool ok = (!is_of_another || !CB_CALL_DRIVER(cuEventQuery, event)) &&
              (!executable || !CB_CALL_DRIVER(cuGraphUpload, executable, stream)) &&
              !CB_CALL_DRIVER(cuEventRecord, event, stream);
    cb_end_visit(visit);
    if (ok)
        mark->watcher_number = watcher->watcher_number;
    keep_for_mark(resource, exchange_mark(resource, mark)); /* another thread may have set one */
    return ok;
}

/* Not worth it if the program has let go, since one wait then serves all the uses. A host buffer
 * has no resource, and the collector must see what keeps a resource with a shadow. A mark is in the
 * executable's context, which a resource of another context must not keep. */
static bool can_be_marked(PyObject *use, const cb_resource *executable) {
    const cb_owner *owner = cb_as_owner(use);
    const cb_resource *resource = owner ? owner->resource : NULL;
    return resource && CB_READ(resource->owner) && resource->destroyer && !resource->shadow &&
           resource->context && resource->context == executable->context;
}

static bool set_marks(cb_resource *executable, PyObject *uses) {
    for (Py_ssize_t i = 0; i < PyList_Size(uses); i++)
        if (!can_be_marked(PyList_GetItem(uses, i), executable))
            return false;
    const cb_resource *watcher = watcher_of(executable);
    bool ok = watcher;
    for (Py_ssize_t i = 0; ok && i < PyList_Size(uses); i++)
        ok = set_mark(((cb_owner *)PyList_GetItem(uses, i))->resource, watcher,
                      i ? NULL : (CUgraphExec)executable->value);
    return ok;
}

void cb_keep_replaced_uses(uint64_t executable, PyObject *uses) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    if (!owned || !set_marks(owned, uses))
        cb_keep_for_launches(executable, owned ? owned->context : NULL, uses, CB_AT_UPDATE);
    cb_release(owned, CB_WARN);
}
