/* Collecting a cycle that runs through a resource: an object has a graph, whose callback is a
 * method of that object.
 *
 * A resource is not a Python object, so a shadow object stands in for it before the collector.
 * The resource and each of its owners have a reference to the shadow. Owners that are found to
 * be garbage close only when the collection is over, so that every finalizer of the cycle can
 * still use them.
 *
 * Most resources keep no object, and can be in no cycle. Their shadow and their owner are not
 * tracked until that changes, so that a collection spends no time on them. */
#include "core/callbacks/callbacks.h"
#include "core/support/python.h"
#include "safe/owners.h"

typedef struct cb_shadow {
    PyObject ob_base;
    cb_resource *resource; /* null once the resource has ended */
    PyObject *witnesses;   /* null, or a set with a witness for each callback that it keeps */
    Py_ssize_t prune_at;
} shadow;

static PyTypeObject *shadow_class;
static PyObject *garbage_owners, *after_collection, *gc_callbacks;

static int shadow_traverse(PyObject *self, visitproc visit, void *arg) {
    const cb_resource *resource = ((shadow *)self)->resource;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((shadow *)self)->witnesses);
    /* If only owners refer to the resource, it is garbage when they are. */
    if (resource && resource->references + 1 == (size_t)Py_REFCNT(self)) {
        Py_VISIT(self);
        Py_VISIT(resource->keep);
    }
    return 0;
}

/* If the stream's object is garbage too, its finalizer may destroy the stream. */
static void shadow_finalize(PyObject *self) {
    cb_resource *resource = ((shadow *)self)->resource;
    if (!resource || !resource->stream_watch)
        return;
    PyObject *stream = resource->stream_watch == Py_None
                           ? Py_NewRef(Py_None)
                           : PyObject_CallNoArgs(resource->stream_watch);
    resource->may_have_lost_stream |= stream == Py_None;
    Py_XDECREF(stream);
}

static void shadow_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((shadow *)self)->witnesses);
    PyObject_GC_Del(self);
    Py_DECREF(shadow_class);
}

bool cb_make_shadow(cb_resource *resource) {
    shadow *made = resource->shadow = PyObject_GC_New(shadow, shadow_class);
    if (!made)
        return false;
    made->resource = resource;
    made->witnesses = NULL;
    made->prune_at = 0;
    if (cb_may_be_in_cycle(resource))
        PyObject_GC_Track(made);
    return true;
}

/* Without the GIL, tracking an owner later could race with its deallocation. */
bool cb_may_be_in_cycle(const cb_resource *resource) {
    return !CB_HAS_GIL || resource->keep || resource->shadow->witnesses;
}

static void track(PyObject *object) {
    if (Py_REFCNT(object) && !PyObject_GC_IsTracked(object))
        PyObject_GC_Track(object);
}

void cb_track_for_cycles(const cb_resource *resource) {
    if (!CB_HAS_GIL || !resource->shadow)
        return;
    track(&resource->shadow->ob_base);
    if (resource->owner && resource->owner->has_shadow)
        track((PyObject *)resource->owner);
}

static bool has_witnesses(const cb_resource *resource) {
    PyObject *witnesses = CB_READ(resource->shadow->witnesses);
    return witnesses && PySet_Size(witnesses);
}

void cb_end_shadow(cb_resource *resource) {
    shadow *ended = resource->shadow;
    resource->shadow = NULL;
    if (ended)
        ended->resource = NULL;
    Py_XDECREF((PyObject *)ended);
}

bool cb_keep_stream_object(cb_resource *resource, PyObject *stream) {
    resource->keep = Py_NewRef(stream);
    /* Give the weak reference a dummy callback, so that the GC clears it before finalizers run. */
    resource->stream_watch = PyWeakref_NewRef(stream, (PyObject *)&PyBool_Type);
    if (!resource->stream_watch && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        resource->stream_watch = Py_NewRef(Py_None);
    }
    return resource->stream_watch;
}

static bool prune(shadow *self) {
    PyObject *all = PySequence_List(self->witnesses);
    for (Py_ssize_t i = 0; all && i < PyList_Size(all); i++)
        if (!cb_witness_has_callback(PyList_GetItem(all, i)))
            PySet_Discard(self->witnesses, PyList_GetItem(all, i));
    CB_WRITE(self->prune_at, 2 * PySet_Size(self->witnesses));
    Py_XDECREF(all);
    return all;
}

static bool add_witness(shadow *self, PyObject *witness) {
    if (witness && !CB_READ(self->witnesses)) {
        if (!cb_publish(&self->witnesses, PySet_New(NULL)))
            return false;
        cb_track_for_cycles(self->resource);
    }
    return witness && PySet_Add(self->witnesses, witness) == 0 &&
           (PySet_Size(self->witnesses) <= CB_READ(self->prune_at) || prune(self));
}

bool cb_show_callback(const cb_resource *resource, const cb_call *call) {
    return !resource || !resource->shadow || !call->callback ||
           add_witness(resource->shadow, cb_witness_of(call->callback->callback));
}

bool cb_show_callbacks_of(const cb_resource *resource, const cb_resource *other) {
    if (!resource || !resource->shadow || !other || !other->shadow || resource == other ||
        !has_witnesses(other))
        return true;
    PyObject *all = PySequence_List(other->shadow->witnesses);
    bool added = all;
    for (Py_ssize_t i = 0; added && i < PyList_Size(all); i++)
        added = add_witness(resource->shadow, PyList_GetItem(all, i));
    Py_XDECREF(all);
    return added;
}

static PyObject *close_garbage(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(args)) {
    for (Py_ssize_t i = 0; i < PyList_Size(garbage_owners); i++)
        cb_drop((cb_owner *)PyList_GetItem(garbage_owners, i));
    PyList_SetSlice(garbage_owners, 0, PY_SSIZE_T_MAX, NULL);
    cb_let_layers_work(NULL);
    PyObject *removed = PyObject_CallMethod(gc_callbacks, "remove", "O", after_collection);
    if (!removed)
        cb_dismiss_error();
    return removed ? removed : Py_NewRef(Py_None);
}

/* Only one collection runs at a time, so the list needs no lock. */
void cb_finalize_owner(PyObject *self) {
    const cb_resource *resource = ((cb_owner *)self)->resource;
    if (!resource || (!resource->keep && !has_witnesses(resource)))
        return;
    PyObject *pending = cb_take_error();
    if (!PyList_Size(garbage_owners))
        (void)PyList_Append(gc_callbacks, after_collection);
    cb_dismiss_error();
    /* The list resurrects the owner, so the collector does not clear what the resource still
     * needs. */
    if (PyList_Append(garbage_owners, self) < 0)
        Py_INCREF(self);
    cb_dismiss_error();
    cb_restore_error(pending);
}

bool cb_set_up_cycles(void) {
    static PyMethodDef definition = {"close_garbage", close_garbage, METH_VARARGS, NULL};
    PyType_Slot slots[] = {{Py_tp_traverse, shadow_traverse},
                           {Py_tp_finalize, shadow_finalize},
                           {Py_tp_dealloc, shadow_dealloc},
                           {0}};
    PyType_Spec spec = {CB_PACKAGE "._native.Shadow", sizeof(shadow), 0,
                        Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return (shadow_class = (PyTypeObject *)PyType_FromSpec(&spec)) &&
           (garbage_owners = PyList_New(0)) && (gc_callbacks = cb_import("gc", "callbacks")) &&
           (after_collection = PyCFunction_New(&definition, NULL));
}
