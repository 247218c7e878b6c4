/* cubind.safe.Kernel: the safe cuLaunchKernel with shorter arguments, in its arrays' context. */
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/calls/wrapper.h"
#include "core/support/system.h"
#include "cuda/kernels/kernels.h"
#include "cuda/queues/queues.h"

#include <structmember.h>

typedef struct {
    PyObject ob_base;
    PyObject *function; /* a CUfunction or a CUkernel */
    CUcontext context;  /* of a CUfunction; a CUkernel runs in any */
    /* The last context in which it was seen to allow this much dynamic shared memory. */
    CUcontext shared_context;
    unsigned shared_limit;
} kernel;

/* The arguments of cuLaunchKernel, and then ours. */
enum {
    FUNCTION,
    GRID,
    BLOCK = GRID + 3,
    SHARED = BLOCK + 3,
    STREAM,
    PARAMS,
    EXTRA,
    CLUSTER,
    SELF,
    ARGUMENT_COUNT
};

/* A copy of cuLaunchKernel's description, so that errors and traces are the same. */
static cb_function launch_function;
static PyObject *zero, *one;

static bool is_library_kernel(const kernel *self) {
    return ((cb_handle *)self->function)->type == &cb_type_CUkernel;
}

/* Only its first array decides: the others may be in a peer's memory. */
static CUcontext context_of_arrays(const cb_call *call, void **table) {
    size_t count = (size_t)Py_SIZE(call->args[PARAMS]);
    const cb_argument *arguments = cb_arguments_in(table, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = *arguments[i].given.bits;
        if (arguments[i].kind != CB_GIVEN_MEMORY || !arguments[i].is_on_device || !address)
            continue;
        const cb_memory_note *memory = call->memory;
        while (memory && memory->address != address)
            memory = memory->next;
        return cb_context_of_memory(address, memory ? memory->device : -1);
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
                                void **table) {
    if (self->context)
        return self->context;
    bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    return is_default ? context_of_arrays(call, table) : cb_context_of_stream(stream);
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

/* Without the GIL. If the device has too little, the launch fails and its error says so. */
static void allow_shared_memory(kernel *self, void *function, CUcontext context, unsigned bytes) {
    static cb_os_mutex lock = CB_UNLOCKED; /* so that no thread lowers another's limit */
    cb_lock_os_mutex(&lock);
    if (context != self->shared_context || bytes > self->shared_limit) {
        int mode = cb_relax_capture_mode();
        if (bytes <= INT_MAX && !raise_shared_limit(self, function, (int)bytes)) {
            self->shared_context = context;
            self->shared_limit = bytes;
        }
        cb_restore_capture_mode(mode);
    }
    cb_unlock_os_mutex(&lock);
}

/* Gives borrowed references. */
static bool split_dimensions(const char *name, PyObject *given, PyObject **sizes) {
    bool is_tuple = !PyLong_CheckExact(given) && PyTuple_Check(given);
    Py_ssize_t count = is_tuple ? PyTuple_Size(given) : 1;
    if (count < 1 || count > 3) {
        PyErr_Format(PyExc_ValueError, "the %s has 1 to 3 dimensions, not %zd", name, count);
        return false;
    }
    for (Py_ssize_t i = 0; i < 3; i++)
        sizes[i] = i >= count ? one : is_tuple ? PyTuple_GetItem(given, i) : given;
    return true;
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

/* Without the GIL, in the launch's context. */
static CUresult launch_here(cb_call *call, const CUlaunchConfig *config, void *function,
                            void **table, void *entry) {
    cb_before_entry(call);
    CUresult status = config->numAttrs
                          ? ((__typeof__(cuLaunchKernelEx) *)entry)(config, function, table, NULL)
                          : ((__typeof__(cuLaunchKernel) *)entry)(
                                function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                config->blockDimX, config->blockDimY, config->blockDimZ,
                                config->sharedMemBytes, config->hStream, table, NULL);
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
    launch_context in = {.context =
                             choose_context((kernel *)call->args[SELF], call, stream, table)};
    CUcontext current = cb_current_context();
    if (!in.context && !(in.context = current))
        in.status = start_first_device(&in.context);
    if (!in.status && in.context != current)
        in.has_pushed = !(in.status = CB_CALL_DRIVER(cuCtxPushCurrent, in.context));
    return in;
}

/* The driver needs a context to describe a kernel, and with several GPUs the hook asks whether the
 * current context reaches the arrays. Otherwise it can wait until the GIL is released anyway. */
static bool needs_context_early(const cb_call *call) {
    const cb_owner *owner = cb_owner_with_state(&((cb_handle *)call->args[FUNCTION])->state);
    return !owner || !CB_READ(owner->signature) || (call->memory && cb_has_several_gpus());
}

static void check_and_launch(cb_call *call, cb_hook_run *run, const CUlaunchConfig *config,
                             void *function, void **table, void *entry) {
    bool is_early = needs_context_early(call);
    launch_context in = {0};
    if (is_early) {
        PyThreadState *thread = PyEval_SaveThread();
        in = enter_context(call, config->hStream, table);
        PyEval_RestoreThread(thread);
    }
    cb_require(call, (int)in.status);
    if (!call->stopped)
        cb_proceed(call, cb_check_launch(CB_ARGUMENT(call, PARAMS), FUNCTION, table,
                                         (size_t)Py_SIZE(call->args[PARAMS])));
    /* An empty array gives an empty grid, which CUDA would refuse. */
    bool has_work = config->gridDimX && config->gridDimY && config->gridDimZ;
    if (has_work && call->is_watched)
        cb_start_hook(call, run, &cb_hook_queues, NULL);
    has_work &= !call->stopped;
    PyThreadState *thread = PyEval_SaveThread();
    if (has_work && !is_early)
        in = enter_context(call, config->hStream, table);
    if (has_work && !in.status && config->sharedMemBytes)
        allow_shared_memory((kernel *)call->args[SELF], function, in.context,
                            config->sharedMemBytes);
    if (has_work && !in.status)
        in.status = launch_here(call, config, function, table, entry);
    if (in.has_pushed)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &in.context);
    PyEval_RestoreThread(thread);
    if (!call->stopped)
        cb_succeeded(call, (int)in.status);
}

static PyObject *launch(cb_mode mode, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    cb_call call;
    if (!cb_begin(&call, &launch_function, mode, args, nargs, keywords))
        return NULL;
    CUlaunchAttribute cluster;
    CUlaunchConfig config = {.attrs = &cluster, .numAttrs = args[CLUSTER] != Py_None};
    config.hStream =
        args[STREAM] == Py_None ? NULL : cb_in_handle(&call, STREAM, &cb_type_CUstream);
    cb_note_stream_argument(&call, STREAM, (void *)&config.hStream);
    void *function = cb_in_handle(&call, FUNCTION, ((cb_handle *)args[FUNCTION])->type);
    config.gridDimX = (unsigned)cb_in_integer(&call, GRID, &cb_uint32);
    config.gridDimY = (unsigned)cb_in_integer(&call, GRID + 1, &cb_uint32);
    config.gridDimZ = (unsigned)cb_in_integer(&call, GRID + 2, &cb_uint32);
    config.blockDimX = (unsigned)cb_in_integer(&call, BLOCK, &cb_uint32);
    config.blockDimY = (unsigned)cb_in_integer(&call, BLOCK + 1, &cb_uint32);
    config.blockDimZ = (unsigned)cb_in_integer(&call, BLOCK + 2, &cb_uint32);
    config.sharedMemBytes = (unsigned)cb_in_integer(&call, SHARED, &cb_uint32);
    void **table = cb_in_kernel_values(&call, PARAMS);
    if (config.numAttrs && !call.stopped)
        cb_proceed(&call, read_cluster(args[CLUSTER], &cluster));
    cb_hook_run run; /* must last until cb_finish */
    void *entry =
        cb_entry(&call, config.numAttrs ? &cb_function_cuLaunchKernelEx : &launch_function);
    if (entry)
        check_and_launch(&call, &run, &config, function, table, entry);
    return cb_finish(&call);
}

static bool read_keywords(PyObject *keywords, PyObject **args) {
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(keywords, &at, &name, &value);) {
        int index = !PyUnicode_CompareWithASCIIString(name, "stream")    ? STREAM
                    : !PyUnicode_CompareWithASCIIString(name, "shared")  ? SHARED
                    : !PyUnicode_CompareWithASCIIString(name, "cluster") ? CLUSTER
                                                                         : -1;
        if (index < 0) {
            PyErr_Format(PyExc_TypeError,
                         "a Kernel takes the keywords stream, shared and cluster, not %R", name);
            return false;
        }
        args[index] = value;
    }
    return true;
}

static PyObject *kernel_call(PyObject *self, PyObject *given, PyObject *keywords) {
    PyObject *args[ARGUMENT_COUNT] = {[FUNCTION] = ((kernel *)self)->function,
                                      [SHARED] = zero,
                                      [STREAM] = Py_None,
                                      [EXTRA] = Py_None,
                                      [CLUSTER] = Py_None,
                                      [SELF] = self};
    if (Py_SIZE(given) < 2)
        return PyErr_Format(PyExc_TypeError,
                            "a Kernel takes a grid, a block, and then the kernel's arguments");
    if (!split_dimensions("grid", cb_tuple_item(given, 0), &args[GRID]) ||
        !split_dimensions("block", cb_tuple_item(given, 1), &args[BLOCK]) ||
        (keywords && !read_keywords(keywords, args)) ||
        !(args[PARAMS] = PyTuple_GetSlice(given, 2, Py_SIZE(given))))
        return NULL;
    PyObject *result = launch(CB_SAFE_CALL, args, launch_function.parameter_count, NULL);
    Py_DECREF(args[PARAMS]);
    return result;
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
        {0}};
    zero = PyLong_FromLong(0);
    one = PyLong_FromLong(1);
    PyType_Slot slots[] = {{Py_tp_new, kernel_new},
                           {Py_tp_dealloc, kernel_dealloc},
                           {Py_tp_call, kernel_call},
                           {Py_tp_repr, kernel_repr},
                           {Py_tp_members, members},
                           {Py_tp_doc, doc},
                           {0}};
    PyType_Spec spec = {CB_PACKAGE ".safe.Kernel", sizeof(kernel), 0, Py_TPFLAGS_IMMUTABLETYPE,
                        slots};
    return zero && one ? PyType_FromSpec(&spec) : NULL;
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"kernel_class", kernel_class, METH_NOARGS, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
    launch_function = cb_function_cuLaunchKernel;
    launch_function.wrapper = launch;
}
