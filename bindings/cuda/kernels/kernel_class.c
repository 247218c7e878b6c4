/* cubind.safe.Kernel: the safe cuLaunchKernel with shorter arguments, in its arrays' context. */
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "core/support/system.h"
#include "cuda/kernels/kernels.h"
#include "cuda/queues/queues.h"

#include <structmember.h>

typedef struct {
    PyObject ob_base;
    PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);
    PyObject *function; /* a CUfunction or a CUkernel */
    CUcontext context;  /* of a CUfunction; a CUkernel runs in any */
    /* The last context in which it was seen to allow this much dynamic shared memory. */
    CUcontext shared_context;
    unsigned shared_limit;
} kernel;

/* The stable ABI names these from Python 3.12 on, but 3.11 has them too. */
#ifndef Py_TPFLAGS_HAVE_VECTORCALL
#define Py_TPFLAGS_HAVE_VECTORCALL (1UL << 11)
#define PY_VECTORCALL_ARGUMENTS_OFFSET ((size_t)1 << (8 * sizeof(size_t) - 1))
#endif

/* The arguments of cuLaunchKernel. */
enum {
    FUNCTION,
    GRID,
    BLOCK = GRID + 3,
    SHARED = BLOCK + 3,
    STREAM,
    PARAMS,
    EXTRA,
    ARGUMENT_COUNT
};

/* One call of a Kernel. */
typedef struct {
    PyObject *args[ARGUMENT_COUNT];
    PyObject *cluster;
    kernel *self;
    PyObject *const *values; /* args[PARAMS] has them only when a message needs them */
    size_t count;
    const cb_signature *signature; /* null until the driver has been asked */
} request;

static const request *request_of(const cb_call *call) {
    return (const request *)call->args;
}

/* A copy of cuLaunchKernel's description, so that errors and traces are the same. */
static cb_function launch_function;
static PyObject *zero, *one;

static bool is_library_kernel(const kernel *self) {
    return ((cb_handle *)self->function)->type == &cb_type_CUkernel;
}

/* The launch uses the first array's context. The others may be in a peer's memory. */
static CUcontext context_of_arrays(const cb_call *call, void **table, CUcontext current) {
    size_t count = request_of(call)->count;
    const cb_argument *arguments = cb_arguments_in(table, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = *arguments[i].given.bits;
        if (arguments[i].kind != CB_GIVEN_MEMORY || !arguments[i].is_on_device || !address)
            continue;
        const cb_memory_note *memory = call->memory;
        while (memory && memory->address != address)
            memory = memory->next;
        return cb_context_of_memory(address, memory ? memory->device : -1, current);
    }
    return NULL;
}

/* As in the CUDA runtime, a thread with no context uses the first device, which then stays open. */
static CUresult start_first_device(CUcontext *context) {
    *context = cb_primary_context(0);
    return *context ? CUDA_SUCCESS : CB_CALL_DRIVER(cuDevicePrimaryCtxRetain, context, 0);
}

/* Without the GIL. Null for the current one. */
static CUcontext choose_context(const kernel *self, const cb_call *call, CUstream stream,
                                void **table, CUcontext current) {
    if (self->context)
        return self->context;
    return cb_is_default_stream(stream) ? context_of_arrays(call, table, current)
                                        : cb_context_of_stream(stream);
}

static CUresult raise_shared_limit(const kernel *self, void *function, int bytes) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUresult status = is_library_kernel(self)
                          ? CB_CALL_DRIVER(cuKernelGetFunction, (CUfunction *)&function, function)
                          : CUDA_SUCCESS;
    int allowed = 0;
    if (status || (status = CB_CALL_DRIVER(cuFuncGetAttribute, &allowed, limit, function)))
        return status;
    return allowed >= bytes ? CUDA_SUCCESS
                            : CB_CALL_DRIVER(cuFuncSetAttribute, function, limit, bytes);
}

/* Without the GIL. If the device has too little, the launch fails and its error says so. Gives
 * whether it has relied on an earlier answer, which it does only if `may_remember`. */
static bool allow_shared_memory(kernel *self, void *function, unsigned bytes, bool may_remember) {
    static cb_os_mutex lock = CB_UNLOCKED; /* so that no thread lowers another's limit */
    CUcontext context = cb_current_context();
    cb_lock_os_mutex(&lock);
    bool is_known = may_remember && context == self->shared_context && bytes <= self->shared_limit;
    if (!is_known) {
        int mode = cb_relax_capture_mode();
        bool is_allowed = bytes <= INT_MAX && !raise_shared_limit(self, function, (int)bytes);
        self->shared_context = is_allowed ? context : NULL;
        self->shared_limit = bytes;
        cb_restore_capture_mode(mode);
    }
    cb_unlock_os_mutex(&lock);
    return is_known;
}

static bool split_tuple(const char *name, PyObject *given, PyObject **sizes) {
    Py_ssize_t count = PyTuple_Size(given);
    if (count < 1 || count > 3) {
        PyErr_Format(PyExc_ValueError, "the %s has 1 to 3 dimensions, not %zd", name, count);
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        sizes[i] = PyTuple_GetItem(given, i);
    return true;
}

/* Gives borrowed references. */
static inline bool split_dimensions(const char *name, PyObject *given, PyObject **sizes) {
    sizes[0] = given;
    sizes[1] = sizes[2] = one;
    return PyLong_CheckExact(given) || !PyTuple_Check(given) || split_tuple(name, given, sizes);
}

static inline unsigned in_size(cb_call *call, int index) {
    return call->args[index] == one ? 1 : (unsigned)cb_in_integer(call, index, &cb_uint32);
}

static bool read_cluster(PyObject *given, CUlaunchAttribute *attribute) {
    PyObject *sizes[3];
    *attribute = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    unsigned *to[] = {&attribute->value.clusterDim.x, &attribute->value.clusterDim.y,
                      &attribute->value.clusterDim.z};
    const cb_site site = {.container = &(cb_type){.name = "Kernel"},
                          .member = &(cb_member){.name = "cluster"}};
    bool ok = split_dimensions("cluster", given, sizes);
    for (int i = 0; ok && i < 3; i++)
        ok = cb_store_integer(&site, &cb_uint32, sizes[i], to[i]);
    return ok;
}

static inline CUresult call_entry(const CUlaunchConfig *config, void *function, void **table,
                                  void *entry) {
    if (config->numAttrs)
        return ((__typeof__(cuLaunchKernelEx) *)entry)(config, function, table, NULL);
    return ((__typeof__(cuLaunchKernel) *)entry)(
        function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
        config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, table, NULL);
}

/* Without the GIL, in the launch's context. */
static CUresult launch_here(cb_call *call, const CUlaunchConfig *config, void *function,
                            void **table, void *entry) {
    kernel *self = request_of(call)->self;
    unsigned shared = config->sharedMemBytes;
    bool has_remembered = shared && allow_shared_memory(self, function, shared, true);
    cb_before_entry(call);
    CUresult status = call_entry(config, function, table, entry);
    if (status == CUDA_ERROR_INVALID_VALUE && has_remembered) { /* a reset lowers the limit */
        allow_shared_memory(self, function, shared, false);
        status = call_entry(config, function, table, entry);
    }
    cb_after_entry(call, (int)status);
    return status;
}

typedef struct {
    CUcontext context;
    CUresult status;
    bool has_pushed;
} launch_context;

/* Without the GIL. */
static launch_context enter_context(const cb_call *call, CUstream stream, void **table) {
    CUcontext current = cb_current_context();
    launch_context in = {.context =
                             choose_context(request_of(call)->self, call, stream, table, current)};
    if (!in.context && !(in.context = current))
        in.status = start_first_device(&in.context);
    if (!in.status && in.context != current)
        in.has_pushed = !(in.status = CB_CALL_DRIVER(cuCtxPushCurrent, in.context));
    return in;
}

/* Without the GIL, which `thread` has released. Gives whether the launch may go on. */
static inline bool start_hook_if_captured(cb_call *call, cb_hook_run *run, CUstream stream,
                                          PyThreadState *thread) {
    if (CB_LIKELY(!cb_is_capturing(cb_explicit_stream((uintptr_t)stream)))) {
        cb_is_in_foreign_capture = false;
        return true;
    }
    PyEval_RestoreThread(thread);
    cb_start_hook(call, run, &cb_hook_queues, NULL);
    PyEval_SaveThread();
    return !call->stopped;
}

static void check_and_launch(cb_call *call, cb_hook_run *run, const CUlaunchConfig *config,
                             void *function, void **table, void *entry) {
    bool is_checked = request_of(call)->signature;
    bool may_skip_hook =
        is_checked && cb_is_frameworks_own_launch(call, !request_of(call)->self->context);
    /* The driver needs a context to describe a kernel, and with several GPUs the hook asks whether
     * the current context reaches the arrays. Otherwise the GIL is released only once. */
    bool is_early = !is_checked || (!may_skip_hook && call->memory && cb_has_several_gpus());
    launch_context in = {0};
    if (is_early)
        CB_WITHOUT_GIL(in = enter_context(call, config->hStream, table));
    cb_require(call, (int)in.status);
    if (!is_checked && !call->stopped)
        cb_proceed(call, cb_check_launch(CB_ARGUMENT(call, PARAMS), FUNCTION, table,
                                         request_of(call)->count));
    /* An empty array gives an empty grid, which CUDA would refuse. */
    bool has_work = config->gridDimX && config->gridDimY && config->gridDimZ;
    if (has_work && call->is_watched && !may_skip_hook)
        cb_start_hook(call, run, &cb_hook_queues, NULL);
    has_work &= !call->stopped;
    PyThreadState *thread = PyEval_SaveThread();
    /* The driver itself takes a library's kernel to the context of a stream that has one. */
    bool needs_context = !is_library_kernel(request_of(call)->self) ||
                         cb_is_default_stream(config->hStream) || config->sharedMemBytes;
    if (has_work && !is_early && needs_context)
        in = enter_context(call, config->hStream, table);
    if (has_work && !in.status && may_skip_hook)
        has_work = start_hook_if_captured(call, run, config->hStream, thread);
    if (has_work && !in.status)
        in.status = launch_here(call, config, function, table, entry);
    if (in.has_pushed)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &in.context);
    PyEval_RestoreThread(thread);
    if (!call->stopped)
        cb_succeeded(call, (int)in.status);
}

static PyObject *tuple_of(PyObject *const *items, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++)
        cb_fill_tuple(tuple, (Py_ssize_t)i, Py_NewRef(items[i]));
    return tuple;
}

/* A trace and the explanation of a failure show the arguments. */
__attribute__((cold, noinline)) static PyObject *finish_with_params(cb_call *call) {
    request shown = *request_of(call);
    PyObject *error = cb_take_error(), *params = tuple_of(shown.values, shown.count);
    cb_dismiss_error();
    cb_restore_error(error);
    shown.args[PARAMS] = params ? params : Py_None;
    call->args = shown.args;
    PyObject *result = cb_finish(call);
    Py_XDECREF(params);
    return result;
}

/* `args` are those of a request. */
static PyObject *launch(cb_mode mode, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    cb_call call;
    if (!cb_begin(&call, &launch_function, mode, args, nargs, keywords))
        return NULL;
    const request *asked = request_of(&call);
    CUlaunchAttribute cluster;
    CUlaunchConfig config = {.attrs = &cluster, .numAttrs = asked->cluster != Py_None};
    config.hStream =
        args[STREAM] == Py_None ? NULL : cb_in_handle(&call, STREAM, &cb_type_CUstream);
    cb_note_stream_argument(&call, STREAM, (void *)&config.hStream);
    void *function = cb_in_handle(&call, FUNCTION, ((cb_handle *)args[FUNCTION])->type);
    config.gridDimX = in_size(&call, GRID);
    config.gridDimY = in_size(&call, GRID + 1);
    config.gridDimZ = in_size(&call, GRID + 2);
    config.blockDimX = in_size(&call, BLOCK);
    config.blockDimY = in_size(&call, BLOCK + 1);
    config.blockDimZ = in_size(&call, BLOCK + 2);
    config.sharedMemBytes = args[SHARED] == zero ? 0 : in_size(&call, SHARED);
    void **table =
        cb_in_kernel_values(&call, PARAMS, asked->values, asked->count, asked->signature);
    if (config.numAttrs && !call.stopped)
        cb_proceed(&call, read_cluster(asked->cluster, &cluster));
    cb_hook_run run; /* must last until cb_finish */
    void *entry =
        cb_entry(&call, config.numAttrs ? &cb_function_cuLaunchKernelEx : &launch_function);
    if (entry)
        check_and_launch(&call, &run, &config, function, table, entry);
    return CB_LIKELY(call.succeeded && !(cb_deferred_work & CB_TRACING))
               ? cb_finish(&call)
               : finish_with_params(&call);
}

static bool read_keywords(PyObject *names, PyObject *const *values, request *to) {
    for (Py_ssize_t i = 0; i < Py_SIZE(names); i++) {
        PyObject *name = cb_tuple_item(names, i);
        PyObject **place = !PyUnicode_CompareWithASCIIString(name, "stream")    ? &to->args[STREAM]
                           : !PyUnicode_CompareWithASCIIString(name, "shared")  ? &to->args[SHARED]
                           : !PyUnicode_CompareWithASCIIString(name, "cluster") ? &to->cluster
                                                                                : NULL;
        if (!place) {
            PyErr_Format(PyExc_TypeError,
                         "a Kernel takes the keywords stream, shared and cluster, not %R", name);
            return false;
        }
        *place = values[i];
    }
    return true;
}

static PyObject *kernel_vectorcall(PyObject *self, PyObject *const *given, size_t count,
                                   PyObject *keywords) {
    count &= ~PY_VECTORCALL_ARGUMENTS_OFFSET;
    if (count < 2)
        return PyErr_Format(PyExc_TypeError,
                            "a Kernel takes a grid, a block, and then the kernel's arguments");
    request asked;
    asked.self = (kernel *)self;
    asked.values = given + 2;
    asked.count = count - 2;
    asked.args[FUNCTION] = asked.self->function;
    asked.signature = cb_known_signature(asked.self->function);
    asked.args[SHARED] = zero;
    asked.args[STREAM] = asked.args[PARAMS] = asked.args[EXTRA] = asked.cluster = Py_None;
    if (!split_dimensions("grid", given[0], &asked.args[GRID]) ||
        !split_dimensions("block", given[1], &asked.args[BLOCK]) ||
        (keywords && !read_keywords(keywords, given + count, &asked)))
        return NULL;
    return launch(CB_SAFE_CALL, asked.args, ARGUMENT_COUNT, NULL);
}

/* For kernel.__call__(). Python 3.11's stable ABI lacks PyVectorcall_Call. */
static PyObject *kernel_call(PyObject *self, PyObject *given, PyObject *keywords) {
    static PyMethodDef method = {"Kernel", (PyCFunction)(void (*)(void))kernel_vectorcall,
                                 METH_FASTCALL | METH_KEYWORDS, NULL};
    PyObject *bound = PyCFunction_New(&method, self);
    PyObject *result = bound ? PyObject_Call(bound, given, keywords) : NULL;
    Py_XDECREF(bound);
    return result;
}

/* It cannot change, so a copy of a model may share it, as it does a function. */
static PyObject *kernel_copy(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    return Py_NewRef(self);
}

/* A function of a library, or a plain handle, is taken to be of the current context. */
static CUcontext context_of_function(PyObject *function) {
    const cb_owner *owner = cb_as_owner(function);
    cb_resource *image = owner ? owner->resource : NULL;
    if (image && image->destroyer && image->kind->type == &cb_type_CUmodule)
        return cb_cuda(image)->context;
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext context = cb_current_context();
    PyEval_RestoreThread(thread);
    return context;
}

static PyObject *kernel_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:Kernel", (char *[]){"", NULL}, &function))
        return NULL;
    const cb_site site = {.container = &(cb_type){.name = "Kernel"}};
    const cb_handle *handle = cb_as_handle(function);
    uint64_t value = 0;
    if (!cb_store_handle(&site, &cb_type_CUfunction, function, &value))
        return NULL;
    if (!value)
        return PyErr_Format(PyExc_ValueError, "Kernel(): the function is null");
    kernel *self = (kernel *)PyType_GenericAlloc(class, 0);
    if (!self)
        return NULL;
    self->vectorcall = kernel_vectorcall;
    self->function = handle ? Py_NewRef(function) : cb_new_handle(&cb_type_CUfunction, value);
    if (!self->function)
        Py_CLEAR(self);
    else if (handle && !is_library_kernel(self))
        self->context = context_of_function(function);
    return (PyObject *)self;
}

static void kernel_dealloc(PyObject *self) {
    PyTypeObject *class = Py_TYPE(self);
    Py_XDECREF(((kernel *)self)->function);
    PyObject_Free(self);
    Py_DECREF(class);
}

static PyObject *kernel_repr(PyObject *object) {
    const kernel *self = (kernel *)object;
    cb_handle *handle = (cb_handle *)self->function;
    if (!cb_try_pin(handle))
        return PyUnicode_FromFormat("<Kernel of %R>", self->function);
    PyThreadState *thread = PyEval_SaveThread();
    cb_kernel_origin origin = cb_read_origin((void *)handle->value, is_library_kernel(self));
    PyEval_RestoreThread(thread);
    PyObject *found = cb_describe_kernel(origin, cb_as_owner(self->function));
    PyObject *text = !found ? NULL
                     : found != Py_None
                         ? PyUnicode_FromFormat("<Kernel %U>", PyTuple_GetItem(found, 0))
                     : origin.symbol ? PyUnicode_FromFormat("<Kernel %s(...)>", origin.symbol)
                                     : PyUnicode_FromFormat("<Kernel of %R>", self->function);
    Py_XDECREF(found);
    cb_unpin(&handle->state);
    return text;
}

/* kernel_class() -> type */
static PyObject *kernel_class(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    static char doc[] =
        "Kernel(function, /)\n--\n\nA CUfunction or a CUkernel that is launched by calling it:\n\n"
        "    kernel(grid, block, *arguments, stream=None, shared=0, cluster=None)\n\n"
        "Without a stream, it runs on its arrays' device and their library's current stream.";
    static PyMemberDef members[] = {
        {"function", T_OBJECT, offsetof(kernel, function), READONLY, "The CUfunction or CUkernel."},
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(kernel, vectorcall), READONLY, NULL},
        {0}};
    static PyMethodDef methods[] = {{"__copy__", kernel_copy, METH_NOARGS, NULL},
                                    {"__deepcopy__", kernel_copy, METH_O, NULL},
                                    {0}};
    zero = PyLong_FromLong(0);
    one = PyLong_FromLong(1);
    PyType_Slot slots[] = {{Py_tp_new, kernel_new},   {Py_tp_dealloc, kernel_dealloc},
                           {Py_tp_call, kernel_call}, {Py_tp_repr, kernel_repr},
                           {Py_tp_members, members},  {Py_tp_methods, methods},
                           {Py_tp_doc, doc},          {0}};
    PyType_Spec spec = {CB_PACKAGE ".safe.Kernel", sizeof(kernel), 0,
                        Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots};
    return zero && one ? PyType_FromSpec(&spec) : NULL;
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"kernel_class", kernel_class, METH_NOARGS, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
    launch_function = cb_function_cuLaunchKernel;
    launch_function.wrapper = launch;
}
