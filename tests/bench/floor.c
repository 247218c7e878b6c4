/* The least that a binding can do if it releases the GIL: read plain integers without checking
 * them, call the library, and return a new tuple. */
#undef Py_LIMITED_API
#include <Python.h>

#include <dlfcn.h>
#include <string.h>

#ifndef MAJOR
#define MAJOR "13"
#endif

enum {
    MOST_ARGUMENTS = 11
};

/* Every function here takes integers and pointers only, and ignores surplus arguments. */
typedef int (*Function)(size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t,
                        size_t, size_t);

#define INLINE static inline __attribute__((always_inline))

INLINE PyObject *call_for_status(Function function, PyObject *const *args, Py_ssize_t count) {
    size_t in[MOST_ARGUMENTS] = {0};
    for (Py_ssize_t i = 0; i < count; i++)
        in[i] = PyLong_AsSize_t(args[i]);

    PyThreadState *thread = PyEval_SaveThread();
    int status =
        function(in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7], in[8], in[9], in[10]);
    PyEval_RestoreThread(thread);

    PyObject *result = PyTuple_New(1);
    PyTuple_SET_ITEM(result, 0, PyLong_FromLong(status));
    return result;
}

INLINE PyObject *call_for_output(Function function, PyObject *const *args, Py_ssize_t count) {
    size_t first = count > 0 ? PyLong_AsSize_t(args[0]) : 0;
    size_t second = count > 1 ? PyLong_AsSize_t(args[1]) : 0;
    size_t output = 0;

    PyThreadState *thread = PyEval_SaveThread();
    int status = function((size_t)&output, first, second, 0, 0, 0, 0, 0, 0, 0, 0);
    PyEval_RestoreThread(thread);

    PyObject *result = PyTuple_New(2);
    PyTuple_SET_ITEM(result, 0, PyLong_FromLong(status));
    PyTuple_SET_ITEM(result, 1, PyLong_FromSize_t(output));
    return result;
}

#define FUNCTIONS(X)                                                                               \
    X(cuCtxGetCurrent, "", call_for_output)                                                        \
    X(cuCtxSetCurrent, "", call_for_status)                                                        \
    X(cuDeviceGetAttribute, "", call_for_output)                                                   \
    X(cuEventCreate, "", call_for_output)                                                          \
    X(cuEventDestroy, "_v2", call_for_status)                                                      \
    X(cuEventRecord, "", call_for_status)                                                          \
    X(cuLaunchKernel, "", call_for_status)                                                         \
    X(cuMemAllocAsync, "", call_for_output)                                                        \
    X(cuMemFreeAsync, "", call_for_status)                                                         \
    X(cuMemcpyHtoDAsync, "_v2", call_for_status)                                                   \
    X(cudaDeviceGetAttribute, "", call_for_output)                                                 \
    X(cudaEventCreateWithFlags, "", call_for_output)                                               \
    X(cudaEventDestroy, "", call_for_status)                                                       \
    X(cudaEventRecord, "", call_for_status)                                                        \
    X(cudaFreeAsync, "", call_for_status)                                                          \
    X(cudaGetDevice, "", call_for_output)                                                          \
    X(cudaGetLastError, "", call_for_status)                                                       \
    X(cudaMallocAsync, "", call_for_output)                                                        \
    X(cudaMemcpyAsync, "", call_for_status)                                                        \
    X(cudaMemsetAsync, "", call_for_status)                                                        \
    X(cudaSetDevice, "", call_for_status)                                                          \
    X(cudaStreamSynchronize, "", call_for_status)

static Function find(const char *symbol) {
    const char *library = strncmp(symbol, "cuda", 4) ? "libcuda.so.1" : "libcudart.so." MAJOR;
    return (Function)dlsym(dlopen(library, RTLD_NOW), symbol);
}

#define WRAPPER(name, suffix, call)                                                                \
    static PyObject *name(PyObject *module, PyObject *const *args, Py_ssize_t count) {             \
        (void)module;                                                                              \
        static Function function;                                                                  \
        if (function == NULL)                                                                      \
            function = find(#name suffix);                                                         \
        return call(function, args, count);                                                        \
    }
FUNCTIONS(WRAPPER)

/* Asks DLPack's C table about each tensor, which any binding that takes tensors has to do. */
static PyObject *describe(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    static const struct {
        void *earlier_members[5];
        int (*describe)(PyObject *tensor, void *description);
    } * table;
    if (table == NULL) {
        PyObject *capsule = PyObject_GetAttrString(args[0], "__dlpack_c_exchange_api__");
        if (!capsule || !(table = PyCapsule_GetPointer(capsule, "dlpack_exchange_api")))
            return NULL;
    }
    size_t description[6];
    for (Py_ssize_t i = 0; i < count; i++)
        if (table->describe(args[i], description))
            return NULL;
    return Py_NewRef(Py_None);
}

#define METHOD(name, suffix, call) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL},
static PyMethodDef methods[] = {FUNCTIONS(METHOD) METHOD(describe, , ){0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "floor", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit_floor(void) {
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module != NULL)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
