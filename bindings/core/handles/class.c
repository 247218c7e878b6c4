/* The Python classes of handles. */
#include "core/handles/handles.h"
#include "core/loading/library.h"
#include "core/support/python.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

PyTypeObject *cb_handle_base;

/* An int cannot have C fields, so an IntHandle has a real handle, with the state, in this
 * attribute. */
#define HANDLE_ATTRIBUTE CB_NAME("_handle")
static PyObject *int_handle_class;

static bool initial_value(const cb_site *site, PyObject *given, uint64_t *value) {
    cb_handle *other = cb_as_handle(given);
    PyObject *source = other ? PyNumber_Index(given) : Py_NewRef(given);
    bool stored = source && cb_store_handle(site, site->container, source, value);
    Py_XDECREF(source);
    return stored;
}

static bool initialize(cb_handle *handle, PyObject *given, PyObject *pointer) {
    const cb_type *type = handle->type;
    cb_site site = {.container = type};
    uint64_t value = 0, slot = 0;
    if (!initial_value(&site, given, &value) ||
        (pointer && !cb_store_integer(&site, &cb_address, pointer, &slot)))
        return false;
    if (!slot && cb_is_view(handle))
        return true;
    handle->state |= slot ? CB_VIEW : 0;
    handle->value = slot ? slot : value;
    if (slot && value && type->kind == CB_SCALAR)
        cb_write_bits((void *)slot, type->size, value);
    return true;
}

static bool initialize_from(cb_handle *handle, PyObject *args, PyObject *keywords) {
    static char *names[] = {"init_value", "_ptr", NULL};
    PyObject *given = Py_None, *pointer = NULL;
    if (!keywords && PyTuple_Size(args) == 1)
        given = PyTuple_GetItem(args, 0);
    else if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO", names, &given, &pointer))
        return false;
    return initialize(handle, given, pointer);
}

/* A subclass need not call our __init__, so its first argument is tried as the value here. */
static bool initialize_subclass(cb_handle *handle, PyObject *args, PyObject *keywords) {
    PyObject *given = PyTuple_Size(args) ? PyTuple_GetItem(args, 0)
                      : keywords         ? PyDict_GetItemString(keywords, "init_value")
                                         : NULL;
    PyObject *pointer = keywords ? PyDict_GetItemString(keywords, "_ptr") : NULL;
    if (!initialize(handle, given ? given : Py_None, pointer) &&
        PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    return !PyErr_Occurred();
}

static PyObject *handle_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    const cb_type *type = cb_type_of_class(class);
    if (!type)
        return PyErr_Format(PyExc_TypeError, "cannot create %R", class);
    cb_handle *handle = (cb_handle *)PyType_GenericAlloc(class, 0);
    if (!handle)
        return NULL;
    handle->type = type;
    if (!(cb_overrides_init(class, type) ? initialize_subclass : initialize_from)(handle, args,
                                                                                  keywords))
        Py_CLEAR(handle);
    return (PyObject *)handle;
}

static int handle_init(PyObject *self, PyObject *args, PyObject *keywords) {
    cb_handle *handle = (cb_handle *)self;
    bool has_work = cb_overrides_init(Py_TYPE(self), handle->type) &&
                    (PyTuple_Size(args) || (keywords && PyDict_Size(keywords)));
    return !has_work || initialize_from(handle, args, keywords) ? 0 : -1;
}

static void handle_dealloc(PyObject *self) {
    PyTypeObject *class = Py_TYPE(self);
    if (CB_LIKELY(class == ((cb_handle *)self)->type->python))
        PyObject_Free(self);
    else
        ((freefunc)PyType_GetSlot(class, Py_tp_free))(self);
    Py_DECREF(class);
}

static PyObject *handle_int(PyObject *self) {
    cb_handle *handle = (cb_handle *)self;
    return cb_int_from_bits(cb_handle_value(handle), handle->type->is_signed);
}

static PyObject *handle_repr(PyObject *self) {
    cb_handle *handle = (cb_handle *)self;
    const cb_type *type = handle->type;
    char number[24];
    snprintf(number, sizeof number,
             type->kind != CB_SCALAR ? "0x%" PRIx64
             : type->is_signed       ? "%" PRId64
                                     : "%" PRIu64,
             cb_handle_value(handle));
    return PyUnicode_FromFormat("<%s %s>", type->name, number);
}

static bool is_called_in_any_library(const cb_type *type, const char *name) {
    for (cb_library *const *library = cb_libraries; *library; library++)
        for (const cb_alias *alias = (*library)->aliases; alias->name; alias++)
            if (alias->type == type && !strcmp(alias->name, name))
                return true;
    return cb_type_is_called(type, name);
}

/* Whether `object` is another package's handle of `type`, judged by the name of its class. */
static bool is_foreign_handle(PyObject *object, const cb_type *type) {
    if (!cb_has_slot(object, Py_nb_int) || PyLong_Check(object) ||
        !PyObject_HasAttrString(object, "getPtr"))
        return false;
    bool found = false;
    for (PyTypeObject *class = Py_TYPE(object); class && !found;
         class = PyType_GetSlot(class, Py_tp_base)) {
        PyObject *name = PyType_GetName(class);
        const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
        found = text && is_called_in_any_library(type, text);
        Py_XDECREF(name);
        PyErr_Clear();
    }
    return found;
}

static PyObject *compare_as_ints(PyObject *self, PyObject *object, int operation) {
    PyObject *ours = handle_int(self), *theirs = ours ? PyNumber_Long(object) : NULL;
    PyObject *result = theirs ? PyObject_RichCompare(ours, theirs, operation) : NULL;
    Py_XDECREF(ours);
    Py_XDECREF(theirs);
    return result;
}

static PyObject *handle_compare(PyObject *self, PyObject *object, int operation) {
    cb_handle *handle = (cb_handle *)self, *other = cb_as_handle(object);
    if (operation != Py_EQ && operation != Py_NE)
        return Py_NewRef(Py_NotImplemented);
    if (!other)
        return is_foreign_handle(object, handle->type) ? compare_as_ints(self, object, operation)
                                                       : Py_NewRef(Py_NotImplemented);
    bool same = handle->type == other->type && cb_handle_value(handle) == cb_handle_value(other);
    return PyBool_FromLong(same == (operation == Py_EQ));
}

/* The hash is the address, as in cuda.bindings, whose handles compare equal to ours. */
static Py_hash_t handle_hash(PyObject *self) {
    Py_hash_t hash = (Py_hash_t)cb_handle_value((cb_handle *)self);
    return hash == -1 ? -2 : hash;
}

static PyObject *handle_get_ptr(PyObject *self, PyObject *Py_UNUSED(none)) {
    cb_handle *handle = (cb_handle *)self;
    cb_state dead = CB_DEAD; /* C code may be about to put a new handle in the slot */
    (void)CB_REPLACE(handle->state, dead, 0);
    return PyLong_FromVoidPtr(cb_handle_slot(handle));
}

/* A copy of an opaque handle or an owner would not know when the original is destroyed or
 * closed, so the object itself is returned. */
static PyObject *handle_copy(PyObject *self, PyObject *Py_UNUSED(memo)) {
    cb_handle *handle = (cb_handle *)self;
    if (cb_is_view(handle) || !cb_has_state(handle))
        return cb_new_handle(handle->type, cb_handle_value(handle));
    return Py_NewRef(self);
}

static PyObject *handle_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    const cb_type *type = ((cb_handle *)self)->type;
    if (!(type->traits & CB_PORTABLE))
        return PyErr_Format(PyExc_TypeError, "cannot pickle a %s: it is valid only in this process",
                            type->name);
    return Py_BuildValue("O(N)", type->python, handle_int(self));
}

bool cb_make_handle_base(void) {
    static PyMethodDef methods[] = {
        {"getPtr", handle_get_ptr, METH_NOARGS,
         "getPtr($self, /)\n--\n\nThe address of the slot that holds the value."},
        {"__copy__", handle_copy, METH_NOARGS, NULL},
        {"__deepcopy__", handle_copy, METH_O, NULL},
        {"__reduce__", handle_reduce, METH_NOARGS, NULL},
        {0}};
    PyType_Slot slots[] = {{Py_tp_new, handle_new},         {Py_tp_init, handle_init},
                           {Py_tp_dealloc, handle_dealloc}, {Py_tp_repr, handle_repr},
                           {Py_tp_hash, handle_hash},       {Py_tp_richcompare, handle_compare},
                           {Py_nb_int, handle_int},         {Py_nb_index, handle_int},
                           {Py_tp_methods, methods},        {0}};
    PyType_Spec spec = {CB_PACKAGE "._native.Handle", sizeof(cb_handle), 0,
                        Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots};
    return (cb_handle_base = (PyTypeObject *)PyType_FromSpec(&spec)) && cb_make_number_base();
}

static PyObject *stream_protocol(PyObject *self, PyObject *Py_UNUSED(none)) {
    enum {
        PER_THREAD_STREAM = 2
    };
    PyObject *value = PyNumber_Index(self); /* refuses a closed owner */
    if (value && cb_per_thread_streams && PyObject_Not(value)) {
        Py_DECREF(value);
        value = PyLong_FromLong(PER_THREAD_STREAM);
    }
    return value ? Py_BuildValue("iN", 0, value) : NULL;
}

static int is_not_null(PyObject *self) {
    return cb_handle_value((cb_handle *)self) != 0;
}

bool cb_make_handle_class(cb_type *type, const char *module) {
    if (type->traits & CB_AS_INT && !int_handle_class &&
        !(int_handle_class = cb_import("_int_handle", "IntHandle")))
        return false;
    static PyMethodDef stream_methods[] = {{"__cuda_stream__", stream_protocol, METH_NOARGS, NULL},
                                           {0}};
    char doc[CB_DOC_ROOM];
    cb_write_class_doc(doc, type->name, "(init_value=0, _ptr=0)", type->c_name);
    PyType_Slot slots[] = {{Py_tp_dealloc, handle_dealloc}, {Py_tp_doc, doc}, {0}, {0}, {0}},
                *more = &slots[2];
    if (type->traits & CB_STREAM_PROTOCOL)
        *more++ = (PyType_Slot){Py_tp_methods, stream_methods};
    /* cubind's own handles are always true, as those of cuda.bindings are. */
    if (!CB_IS_CUBIND && type->kind != CB_SCALAR)
        *more = (PyType_Slot){Py_nb_bool, is_not_null};
    PyType_Spec spec = {.flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, .slots = slots};
    /* A host address converts like a number, but has no value once its owner is closed. */
    bool is_number = type->traits & CB_NUMBER && type->traits & CB_PORTABLE;
    return cb_make_class(type, module, &spec, is_number ? cb_number_base : cb_handle_base);
}

PyTypeObject *cb_handle_classes[256];

/* A program's subclass is mutable, and may be freed. */
__attribute__((noinline)) bool cb_is_handle_class(PyTypeObject *class) {
    if (!PyType_IsSubtype(class, cb_handle_base))
        return false;
    if (PyType_GetFlags(class) & Py_TPFLAGS_IMMUTABLETYPE)
        CB_WRITE(*cb_place_of_class(class), class);
    return true;
}

PyObject *cb_handle_for(const cb_type *type, uint64_t value) {
    if (type->traits & CB_NEVER_DESTROYED)
        return cb_int_from_bits(value, false);
    PyObject *handle = cb_new_handle(type, value);
    if (CB_LIKELY(!(type->traits & CB_AS_INT)) || !handle)
        return handle;
    PyObject *name = HANDLE_ATTRIBUTE;
    PyObject *number = name ? PyObject_CallFunctionObjArgs(int_handle_class, handle, NULL) : NULL;
    if (number && PyObject_SetAttr(number, name, handle) < 0)
        Py_CLEAR(number);
    Py_DECREF(handle);
    return number;
}

cb_handle *cb_handle_in(const cb_type *type, PyObject *object) {
    bool carries = type->traits & CB_AS_INT && Py_IS_TYPE(object, (PyTypeObject *)int_handle_class);
    PyObject *name = carries ? HANDLE_ATTRIBUTE : NULL;
    PyObject *found = name ? PyObject_GetAttr(object, name) : Py_NewRef(object);
    if (carries && (!name || !found))
        cb_dismiss_error();
    if (found && !cb_as_handle(found))
        Py_CLEAR(found);
    return (cb_handle *)found;
}
