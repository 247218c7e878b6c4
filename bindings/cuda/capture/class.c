/* cubind.safe.capture. It is in C so that no interrupt can come between two of its steps. */
#include "core/support/python.h"
#include "cuda/capture/capture.h"

typedef struct {
    PyObject ob_base;
    PyObject *driver;                             /* the module cubind.safe.driver */
    PyObject *given, *mode, *into, *dependencies; /* until it is entered */
    PyObject *origin; /* while it is open: a borrowed owner of the captured stream */
    PyObject *forks;  /* a dict from each open fork's value to its owner */
    PyObject *graph;
    uint64_t stream_identity;
    unsigned generation;
    bool adds_to_graph;
} capture;

static uint64_t value_of(PyObject *handle) {
    return ((cb_handle *)handle)->value;
}

/* Drops the result of a call, and gives whether the call succeeded. */
static bool succeeds(PyObject *result) {
    Py_XDECREF(result);
    return result;
}

/* One step of a clean-up that goes on after failures. The first failure is saved in `*first`, to
 * be raised, and later ones become its notes. */
static void attempt(PyObject *result, PyObject **first) {
    if (succeeds(result))
        return;
    if (*first)
        cb_note_second_failure(*first);
    else
        *first = cb_take_error();
}

static PyObject *close_owner(PyObject *owner) {
    return PyObject_CallMethod(owner, "close", NULL);
}

static void close_forks(capture *self, PyObject **first) {
    PyObject *forks = PyDict_Values(self->forks);
    attempt(Py_XNewRef(forks), first);
    for (Py_ssize_t i = forks ? PyList_Size(forks) : 0; i > 0; i--)
        attempt(close_owner(PyList_GetItem(forks, i - 1)), first);
    PyDict_Clear(self->forks);
    Py_XDECREF(forks);
}

static bool order(const capture *self, PyObject *earlier, PyObject *later);

/* An unjoined fork would fail the capture, and CUDA would then destroy its graph. */
static void join_forks(const capture *self, PyObject *origin) {
    PyObject *forks = PyDict_Values(self->forks);
    for (Py_ssize_t i = 0; forks && i < PyList_Size(forks); i++)
        if (!order(self, PyList_GetItem(forks, i), origin))
            cb_dismiss_error();
    cb_dismiss_error();
    Py_XDECREF(forks);
}

/* Ends the capture. Gives a new reference to `cause` if there is one, or else to the first
 * failure, or null. */
static PyObject *end(capture *self, PyObject *cause) {
    PyObject *origin = self->origin, *first = Py_XNewRef(cause);
    self->origin = NULL;
    if (!origin || self->generation != cb_generation) {
        Py_XDECREF(origin);
        return first;
    }
    if (self->adds_to_graph || cb_captures_ruined_graph(value_of(origin)))
        join_forks(self, origin);
    PyObject *graph = PyObject_CallMethod(self->driver, "cuStreamEndCapture", "O", origin);
    attempt(Py_XNewRef(graph), &first);
    close_forks(self, &first);
    attempt(close_owner(origin), &first);
    Py_DECREF(origin);
    if (first && graph)
        attempt(close_owner(graph), &first);
    self->graph = first ? NULL : Py_NewRef(graph);
    Py_XDECREF(graph);
    return first;
}

/* Ends the capture because of the current exception, which stays set. */
static PyObject *end_and_raise(capture *self) {
    PyObject *error = cb_take_error();
    cb_restore_error(end(self, error));
    Py_DECREF(error);
    return NULL;
}

static PyObject *raise_misuse(const char *message) {
    PyErr_SetString(PyExc_RuntimeError, message);
    return NULL;
}

/* The borrowed owner keeps the stream, so the capture can still end if the program closes it. */
static PyObject *borrow_stream(PyObject *given) {
    PyObject *class = (PyObject *)cb_type_CUstream.python;
    PyObject *handle = PyObject_TypeCheck(given, (PyTypeObject *)class)
                           ? Py_NewRef(given)
                           : PyObject_CallFunctionObjArgs(class, given, NULL);
    PyObject *args = handle ? PyTuple_Pack(2, handle, given) : NULL;
    PyObject *origin = args ? cb_borrow(NULL, args) : NULL;
    Py_XDECREF(args);
    Py_XDECREF(handle);
    return origin;
}

static PyObject *begin(const capture *self, PyObject *origin) {
    if (self->into == Py_None)
        return PyObject_CallMethod(self->driver, "cuStreamBeginCapture", "OO", origin, self->mode);
    return PyObject_CallMethod(self->driver, "cuStreamBeginCaptureToGraph", "OOOOO", origin,
                               self->into, self->dependencies, Py_None, self->mode);
}

static PyObject *capture_enter(PyObject *object, PyObject *Py_UNUSED(none)) {
    capture *self = (capture *)object;
    PyObject *given = self->given;
    if (!given)
        return raise_misuse("a capture can be entered only once");
    self->given = NULL;
    PyObject *origin = borrow_stream(given);
    Py_DECREF(given);
    if (origin && !succeeds(begin(self, origin)))
        Py_CLEAR(origin);
    Py_CLEAR(self->into);
    Py_CLEAR(self->dependencies);
    if (!(self->origin = origin))
        return NULL;
    self->generation = cb_generation;
    self->stream_identity = cb_identify_stream(value_of(origin));
    return Py_NewRef(object);
}

static PyObject *capture_exit(PyObject *object, PyObject *args) {
    PyObject *type, *cause, *traceback;
    if (!PyArg_ParseTuple(args, "OOO:__exit__", &type, &cause, &traceback))
        return NULL;
    PyObject *first = end((capture *)object, cause == Py_None ? NULL : cause);
    if (first && first != cause) {
        cb_restore_error(first);
        return NULL;
    }
    Py_XDECREF(first);
    return Py_NewRef(Py_None);
}

static bool order(const capture *self, PyObject *earlier, PyObject *later) {
    PyObject *event =
        PyObject_CallMethod(self->driver, "cuEventCreate", "i", CU_EVENT_DISABLE_TIMING);
    if (!event)
        return false;
    unsigned long long number = value_of(event); /* not the owner, which the graph would keep */
    PyObject *first = NULL;
    attempt(PyObject_CallMethod(self->driver, "cuEventRecord", "KO", number, earlier), &first);
    if (!first)
        attempt(PyObject_CallMethod(self->driver, "cuStreamWaitEvent", "OKi", later, number, 0),
                &first);
    attempt(close_owner(event), &first);
    Py_DECREF(event);
    cb_restore_error(first);
    return !first;
}

static PyObject *capture_fork(PyObject *object, PyObject *Py_UNUSED(none)) {
    capture *self = (capture *)object;
    PyObject *origin = Py_XNewRef(self->origin);
    if (!origin)
        return raise_misuse("the capture is not open");
    PyObject *fork =
        PyObject_CallMethod(self->driver, "cuStreamCreate", "i", CU_STREAM_NON_BLOCKING);
    PyObject *key = fork ? PyNumber_Index(fork) : NULL;
    if (!key || PyDict_SetItem(self->forks, key, fork) < 0 || !order(self, origin, fork))
        Py_CLEAR(fork);
    Py_XDECREF(key);
    Py_DECREF(origin);
    return fork ? fork : end_and_raise(self);
}

static bool join(const capture *self, PyObject *origin, PyObject *fork) {
    PyObject *key = PyNumber_Long(fork); /* refuses a closed one */
    PyObject *own =
        key && !PyLong_Check(fork) ? Py_XNewRef(PyDict_GetItem(self->forks, key)) : NULL;
    if (key && !own)
        PyErr_Format(PyExc_ValueError, "%R is not an open fork of this capture", fork);
    bool joined = own && order(self, own, origin) && PyDict_DelItem(self->forks, key) == 0 &&
                  succeeds(close_owner(own));
    Py_XDECREF(own);
    Py_XDECREF(key);
    return joined;
}

static PyObject *capture_join(PyObject *object, PyObject *forks) {
    capture *self = (capture *)object;
    PyObject *origin = Py_XNewRef(self->origin);
    if (!origin)
        return raise_misuse("the capture is not open");
    bool joined = true;
    for (Py_ssize_t i = 0; joined && i < PyTuple_Size(forks); i++)
        joined = join(self, origin, PyTuple_GetItem(forks, i));
    if (joined && !PyDict_Size(self->forks))
        cb_capture_joined(value_of(origin));
    Py_DECREF(origin);
    return joined ? Py_NewRef(Py_None) : end_and_raise(self);
}

static PyObject *capture_graph(PyObject *object, void *Py_UNUSED(closure)) {
    const capture *self = (capture *)object;
    if (self->graph)
        return Py_NewRef(self->graph);
    return PyErr_Format(PyExc_RuntimeError, "there is no graph: the capture %s",
                        self->given    ? "has not begun; use it in `with`"
                        : self->origin ? "is still open"
                                       : "has not ended well");
}

/* _prepare(driver, stream, mode, graph, dependencies) */
static PyObject *capture_prepare(PyObject *object, PyObject *args) {
    capture *self = (capture *)object;
    if (self->forks)
        return raise_misuse("a capture can be entered only once");
    PyObject *driver, *given, *mode, *into, *dependencies;
    if (!PyArg_ParseTuple(args, "OOOOO", &driver, &given, &mode, &into, &dependencies) ||
        !(self->forks = PyDict_New()))
        return NULL;
    self->driver = Py_NewRef(driver);
    self->given = Py_NewRef(given);
    self->mode = Py_NewRef(mode);
    self->into = Py_NewRef(into);
    self->adds_to_graph = into != Py_None;
    self->dependencies = Py_NewRef(dependencies);
    return Py_NewRef(Py_None);
}

static void capture_finalize(PyObject *object) {
    capture *self = (capture *)object;
    if (!self->origin)
        return;
    PyObject *pending = cb_take_error();
    /* On another thread, the per-thread stream is another stream. */
    bool can_end = self->stream_identity == cb_identify_stream(value_of(self->origin));
    PyObject *failure = can_end ? end(self, NULL) : NULL;
    PyObject *warn = failure || !can_end ? cb_import("_failures", "warn_of_open_capture") : NULL;
    if (warn && !succeeds(PyObject_CallFunctionObjArgs(warn, failure, NULL)))
        cb_report_error(warn);
    cb_dismiss_error();
    Py_XDECREF(warn);
    Py_XDECREF(failure);
    cb_restore_error(pending);
}

#define EACH_MEMBER(action, self)                                                                  \
    action((self)->driver);                                                                        \
    action((self)->given);                                                                         \
    action((self)->mode);                                                                          \
    action((self)->into);                                                                          \
    action((self)->dependencies);                                                                  \
    action((self)->origin);                                                                        \
    action((self)->forks);                                                                         \
    action((self)->graph)

static int capture_traverse(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(object));
    EACH_MEMBER(Py_VISIT, (capture *)object);
    return 0;
}

/* The subclass in _capture.py has run the finalizer. */
static void capture_dealloc(PyObject *object) {
    PyTypeObject *class = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    EACH_MEMBER(Py_XDECREF, (capture *)object);
    ((freefunc)PyType_GetSlot(class, Py_tp_free))(object);
    Py_DECREF(class);
}

/* capture_base() -> type */
static PyObject *capture_base(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    static PyMethodDef methods[] = {
        {"_prepare", capture_prepare, METH_VARARGS, NULL},
        {"__enter__", capture_enter, METH_NOARGS, NULL},
        {"__exit__", capture_exit, METH_VARARGS, NULL},
        {"fork", capture_fork, METH_NOARGS,
         "fork($self, /)\n--\n\nA new stream whose work follows what has been captured so far. It "
         "must be joined."},
        {"join", capture_join, METH_VARARGS,
         "join($self, /, *forks)\n--\n\nMakes later work follow that of the forks, and closes "
         "them."},
        {0}};
    static PyGetSetDef getters[] = {{.name = "graph",
                                     .get = capture_graph,
                                     .doc = "The result, once the block has ended well."},
                                    {0}};
    PyType_Slot slots[] = {{Py_tp_new, PyType_GenericNew},
                           {Py_tp_methods, methods},
                           {Py_tp_getset, getters},
                           {Py_tp_finalize, capture_finalize},
                           {Py_tp_traverse, capture_traverse},
                           {Py_tp_dealloc, capture_dealloc},
                           {0}};
    PyType_Spec spec = {CB_PACKAGE "._native.Capture", sizeof(capture), 0,
                        Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
    return PyType_FromSpec(&spec);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"capture_base", capture_base, METH_NOARGS, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
