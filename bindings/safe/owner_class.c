/* The Python classes of owners: for each handle class, a subclass that is also an Owner. */
#include "core/calls/errors.h"
#include "core/hooks.h"
#include "core/support/python.h"
#include "safe/owners.h"

#include <stdio.h>

PyTypeObject *cb_owner_base;
struct cb_array_members cb_array_members, cb_host_members;

/* Only its owner class is public, because a host address without an owner is an int. */
cb_type cb_host_memory = {"HostMemory", .kind = CB_SCALAR, .traits = CB_HOST_ADDRESS,
                          CB_RANGE(uintptr_t)};

static cb_owner *require_owner(PyObject *self) {
    cb_owner *owner = cb_as_owner(self);
    if (!owner)
        PyErr_Format(PyExc_TypeError, "%R was not made by cubind.safe", self);
    return owner;
}

static bool is_closed(const cb_owner *owner) {
    return CB_READ(owner->handle.state) & CB_CLOSED;
}

static void *raise_closed(const cb_owner *owner) {
    return PyErr_Format(cb_exception("ClosedError"), "the %s is closed", owner->handle.type->name);
}

static PyObject *owner_close(PyObject *self, PyObject *Py_UNUSED(none)) {
    cb_owner *owner = require_owner(self);
    if (!owner || !cb_close(owner, CB_RAISE))
        return NULL;
    cb_let_layers_work(NULL);
    return Py_NewRef(Py_None);
}

static PyObject *owner_enter(PyObject *self, PyObject *Py_UNUSED(none)) {
    cb_owner *owner = require_owner(self);
    return !owner ? NULL : is_closed(owner) ? raise_closed(owner) : Py_NewRef(self);
}

static PyObject *owner_exit(PyObject *self, PyObject *const *args, Py_ssize_t nargs) {
    if (nargs != 3)
        return PyErr_Format(PyExc_TypeError, "__exit__() takes 3 arguments (%zd given)", nargs);
    PyObject *result = owner_close(self, NULL);
    if (result || args[1] == Py_None)
        return result;
    cb_note_second_failure(args[1]);
    return Py_NewRef(Py_None);
}

static PyObject *owner_detach(PyObject *self, PyObject *Py_UNUSED(none)) {
    cb_owner *owner = require_owner(self);
    if (!owner)
        return NULL;
    const cb_type *type = owner->handle.type;
    if (!cb_try_pin(&owner->handle)) {
        cb_refuse_handle(&(cb_site){.container = type}, &owner->handle);
        return NULL;
    }
    PyObject *plain = type == &cb_host_memory ? PyLong_FromUnsignedLongLong(owner->handle.value)
                                              : cb_handle_for(type, owner->handle.value);
    cb_expose(owner);
    if (plain && owner->is_borrowed) {
        cb_close(owner, CB_WARN);
    } else if (plain) {
        /* Leak these on purpose: we will not learn when the library is done with them. */
        Py_XINCREF(owner->resource->stream_watch ? NULL : owner->resource->keep);
        Py_XINCREF(CB_READ(owner->resource->held));
        cb_disown(owner);
    }
    cb_unpin(&owner->handle.state);
    return plain;
}

static PyObject *owner_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *reduce = cb_import("_ipc", "reduce_owner");
    PyObject *reduced = reduce ? PyObject_CallFunctionObjArgs(reduce, self, NULL) : NULL;
    Py_XDECREF(reduce);
    return reduced;
}

static PyObject *owner_is_closed(PyObject *self, void *Py_UNUSED(closure)) {
    cb_owner *owner = require_owner(self);
    return owner ? PyBool_FromLong(is_closed(owner)) : NULL;
}

bool cb_make_owner_base(void) {
    static PyMethodDef methods[] = {
        {"close", owner_close, METH_NOARGS,
         "close($self, /)\n--\n\nCloses at once. The resource is destroyed when nothing needs it "
         "any more."},
        {"detach", owner_detach, METH_NOARGS,
         "detach($self, /)\n--\n\nCloses without destroying, and gives the plain handle."},
        {"__enter__", owner_enter, METH_NOARGS, NULL},
        {"__exit__", (PyCFunction)(void (*)(void))owner_exit, METH_FASTCALL, NULL},
        {0}};
    static PyGetSetDef getters[] = {{.name = "is_closed", .get = owner_is_closed}, {0}};
    static char doc[] = "A handle that keeps a CUDA resource alive until it is closed or dropped.";
    PyType_Slot slots[] = {
        {Py_tp_methods, methods}, {Py_tp_getset, getters}, {Py_tp_doc, doc}, {0}};
    PyType_Spec spec = {CB_PACKAGE ".safe.Owner", .slots = slots,
                        .flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE |
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION};
    return (cb_owner_base = (PyTypeObject *)PyType_FromSpec(&spec));
}

/* Other libraries read a handle through int() or getPtr(), so both refuse a closed owner. */
static bool expose_if_open(cb_owner *owner) {
    if (is_closed(owner))
        return raise_closed(owner);
    cb_expose(owner);
    return true;
}

static PyObject *owner_int(PyObject *self) {
    cb_owner *owner = (cb_owner *)self;
    return expose_if_open(owner)
               ? cb_int_from_bits(owner->handle.value, owner->handle.type->is_signed)
               : NULL;
}

static PyObject *owner_get_ptr(PyObject *self, PyObject *Py_UNUSED(none)) {
    cb_owner *owner = (cb_owner *)self;
    return expose_if_open(owner) ? PyLong_FromVoidPtr(&owner->handle.value) : NULL;
}

/* The finalizer is what stops the collector from clearing the resource's objects, and it runs
 * only once. After that, the shadow must stay hidden. */
static int owner_traverse(PyObject *self, visitproc visit, void *arg) {
    const cb_owner *owner = (cb_owner *)self;
    Py_VISIT(Py_TYPE(self));
    if (owner->resource && owner->has_shadow && !PyObject_GC_IsFinalized(self))
        Py_VISIT(owner->resource->shadow);
    return 0;
}

static void owner_dealloc(PyObject *self) {
    PyTypeObject *class = Py_TYPE(self);
    cb_owner *owner = (cb_owner *)self;
    PyObject_GC_UnTrack(self);
    if (owner->resource && owner->may_be_discarded)
        cb_warn_if_discarded(owner);
    if (owner->resource)
        cb_drop(owner);
    Py_XDECREF(owner->exported);
    PyMem_Free(owner->array);
    PyObject_GC_Del(self);
    Py_DECREF(class);
}

/* An exported buffer pins the owner, as a running call does. */
static int host_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    cb_owner *owner = (cb_owner *)self;
    view->obj = NULL;
    size_t size = owner->handle.value ? owner->size : 0;
    if (size == CB_UNKNOWN_SIZE && !is_closed(owner)) {
        PyErr_SetString(PyExc_BufferError, "the size of this HostMemory is not known");
        return -1;
    }
    if (!cb_try_pin(&owner->handle)) {
        raise_closed(owner);
        return -1;
    }
    void *bytes = size ? (void *)owner->handle.value : self;
    /* numpy.ndarray and torch.frombuffer release the buffer at once, and keep only the object. A
     * memoryview and our own calls hold on to it, and differ from those by PyBUF_INDIRECT. */
    int result =
        (flags & PyBUF_INDIRECT) == PyBUF_INDIRECT || cb_keep_until_collected(owner)
            ? PyBuffer_FillInfo(view, self, bytes, (Py_ssize_t)size, owner->is_read_only, flags)
            : -1;
    if (result < 0)
        cb_unpin(&owner->handle.state);
    return result;
}

static void host_release_buffer(PyObject *self, Py_buffer *Py_UNUSED(view)) {
    cb_unpin(&((cb_owner *)self)->handle.state);
}

/* `more` may be null. */
static PyMethodDef *methods_for(const struct cb_array_members *more) {
    enum {
        OWN = 2,
        MOST = 8
    };
    static PyMethodDef methods[3][MOST] = {
        {{"getPtr", owner_get_ptr, METH_NOARGS,
          "getPtr($self, /)\n--\n\nThe address of the slot that holds the value."},
         {"__reduce__", owner_reduce, METH_NOARGS, NULL}}};
    PyMethodDef *all = methods[!more ? 0 : more == &cb_array_members ? 1 : 2];
    for (int i = 0; more && (i < OWN || more->methods[i - OWN].ml_name); i++)
        all[i] = i < OWN ? methods[0][i] : more->methods[i - OWN];
    return all;
}

bool cb_make_owner_class(cb_type *type, const char *module) {
    bool is_host = type == &cb_host_memory;
    const struct cb_array_members *more = is_host ? &cb_host_members : &cb_array_members;
    if (!more->methods || !(is_host || type->traits & CB_ARRAY_PROTOCOL))
        more = NULL;
    if (is_host && !cb_make_handle_class(type, CB_PACKAGE "._native"))
        return false;
    char name[256] = CB_PACKAGE ".safe.HostMemory";
    if (!is_host)
        snprintf(name, sizeof name, "%s.Owned%s", module, type->c_name);
    char doc[256] = "Host memory that CUDA knows, as an Owner, an address and a buffer.";
    if (!is_host)
        snprintf(doc, sizeof doc, "A %s that is also an Owner.", type->c_name);
    PyType_Slot slots[12] = {{Py_tp_doc, doc},
                             {Py_tp_dealloc, owner_dealloc},
                             {Py_tp_traverse, owner_traverse},
                             {Py_tp_finalize, cb_finalize_owner},
                             {Py_nb_int, owner_int},
                             {Py_nb_index, owner_int},
                             {Py_tp_methods, methods_for(more)}};
    PyType_Slot *next = slots;
    while (next->slot)
        next++;
    if (more) {
        *next++ = (PyType_Slot){Py_tp_getset, more->getters};
        *next++ = (PyType_Slot){Py_mp_subscript, more->subscript};
    }
    if (is_host) {
        *next++ = (PyType_Slot){Py_bf_getbuffer, host_get_buffer};
        *next = (PyType_Slot){Py_bf_releasebuffer, host_release_buffer};
    }
    PyType_Spec spec = {
        name, sizeof(cb_owner), 0,
        Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    PyObject *bases = PyTuple_Pack(2, type->python, cb_owner_base);
    type->owner_class = bases ? (PyTypeObject *)PyType_FromSpecWithBases(&spec, bases) : NULL;
    Py_XDECREF(bases);
    if (type->owner_class)
        cb_make_immortal((PyObject *)type->owner_class);
    return type->owner_class;
}
