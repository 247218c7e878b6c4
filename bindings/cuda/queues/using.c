/* cubind.safe.using: work that another library queues, treated like a call of our own. */
#include "core/arrays/arrays.h"
#include "core/calls/memory_notes.h"
#include "core/calls/wrapper.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "cuda/queues/queues.h"

/* The call lasts from __enter__ to __exit__. */
typedef struct {
    PyObject ob_base;
    PyObject *given; /* a tuple of the stream and what the work uses */
    PyObject *args[2];
    void *stream;
    cb_hook_run run;
    cb_call *call;
} using;

/* A dummy. Any entry that is not null stops cb_entry from resolving it. */
static const cb_function function = {.name = "using",
                                     .c_name = "using",
                                     .parameters = "stream objects",
                                     .parameter_count = 2,
                                     .traits = CB_QUEUES,
                                     .library = &cb_library_driver,
                                     .cache = &(cb_function_cache){.entry = &cb_library_driver}};

static bool add_object(using *self, PyObject *object);

static bool add_items(using *self, PyObject *items, Py_ssize_t first) {
    if (Py_EnterRecursiveCall(" in using()"))
        return false;
    PyObject *copy = PySequence_Tuple(items);
    cb_memory_note *note = copy ? cb_note_memory(self->call, copy) : NULL;
    bool ok = note;
    if (ok) /* it only has to last as long as the block */
        note->must_be_kept = false;
    for (Py_ssize_t i = first; ok && i < PyTuple_Size(copy); i++)
        ok = add_object(self, PyTuple_GetItem(copy, i));
    Py_XDECREF(copy);
    Py_LeaveRecursiveCall();
    return ok;
}

static bool add_object(using *self, PyObject *object) {
    cb_call *call = self->call;
    const cb_site *site = CB_ARGUMENT(call, 1);
    if (cb_as_handle(object))
        return cb_pin_or_keep_handle(site, object, NULL);
    if (object == Py_None || PyLong_Check(object))
        return true;
    if (PyTuple_Check(object) || PyList_Check(object))
        return add_items(self, object, 0);
    self->args[1] = object;
    if (cb_as_struct(object))
        return cb_in_struct(call, 1, cb_as_struct(object)->type) && cb_note_memory(call, object);
    uint64_t address;
    int found = cb_store_array(site, object, 0, CB_ON_DEVICE, &address);
    if (found)
        return found > 0;
    return PyObject_CheckBuffer(object) ? cb_note_buffer(call, object)
                                        : cb_note_memory(call, object) != NULL;
}

static PyObject *finish(using *self) {
    cb_call *call = self->call;
    self->call = NULL;
    if (!call->stopped) {
        cb_submission *work = self->run.data;
        work->may_add_many_nodes = true;
        /* The stream may have joined a capture since, or left one. */
        cb_release_queue_of(work);
        work->capture.is_capturing = false;
        CB_WITHOUT_GIL(cb_after_entry(call, 0));
        cb_succeeded(call, 0);
    }
    PyObject *result = cb_finish(call);
    PyMem_Free(call);
    return result;
}

static PyObject *using_enter(PyObject *object, PyObject *Py_UNUSED(none)) {
    using *self = (using *)object;
    if (self->call)
        return PyErr_Format(PyExc_RuntimeError, "this block is open already");
    cb_call *call = self->call = PyMem_Malloc(sizeof *call);
    if (!call)
        return PyErr_NoMemory();
    self->args[0] = PyTuple_GetItem(self->given, 0);
    self->args[1] = self->given;
    cb_begin(call, &function, CB_SAFE_CALL, self->args, 2, NULL);
    self->stream = cb_in_handle(call, 0, &cb_type_CUstream);
    cb_note_stream_argument(call, 0, (void *)&self->stream);
    if (!call->stopped)
        cb_proceed(call, add_items(self, self->given, 1));
    cb_start_hook(call, &self->run, &cb_hook_queues, NULL);
    if (!call->stopped && cb_as_owner(self->args[0]))
        cb_expose((cb_owner *)self->args[0]);
    PyObject *stream = call->stopped ? NULL : PyLong_FromVoidPtr(self->stream);
    if (!cb_proceed(call, stream))
        return finish(self);
    CB_WITHOUT_GIL(cb_before_entry(call));
    return stream;
}

/* A block that raised may have queued work too. */
static PyObject *using_exit(PyObject *self, PyObject *Py_UNUSED(exception)) {
    return ((using *)self)->call ? finish((using *)self) : Py_NewRef(Py_None);
}

static PyObject *using_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    if (!PyTuple_Size(args) || (keywords && PyDict_Size(keywords)))
        return PyErr_Format(PyExc_TypeError, "using() takes a stream, then what its work uses");
    using *self = (using *)PyType_GenericAlloc(class, 0);
    if (self)
        self->given = Py_NewRef(args);
    return (PyObject *)self;
}

static void using_dealloc(PyObject *self) {
    PyTypeObject *class = Py_TYPE(self);
    PyObject *pending = cb_take_error();
    Py_XDECREF(using_exit(self, NULL));
    cb_dismiss_error();
    cb_restore_error(pending);
    Py_DECREF(((using *)self)->given);
    PyObject_Free(self);
    Py_DECREF(class);
}

/* using_class() -> type */
static PyObject *using_class(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    static PyMethodDef methods[] = {{"__enter__", using_enter, METH_NOARGS, NULL},
                                    {"__exit__", using_exit, METH_VARARGS, NULL},
                                    {0}};
    static char doc[] = "using(stream, /, *objects)\n--\n\nA block in which another library queues "
                        "work on the stream. That work keeps the objects and is ordered by them, "
                        "as cubind's own is. It gives the stream's number.";
    PyType_Slot slots[] = {{Py_tp_new, using_new},
                           {Py_tp_dealloc, using_dealloc},
                           {Py_tp_methods, methods},
                           {Py_tp_doc, doc},
                           {0}};
    PyType_Spec spec = {CB_PACKAGE ".safe.using", sizeof(using), 0, Py_TPFLAGS_IMMUTABLETYPE,
                        slots};
    return PyType_FromSpec(&spec);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"using_class", using_class, METH_NOARGS, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
