/* Which memory a GPU can reach. */
#include "core/calls/memory_notes.h"
#include "cuda/queues/queues.h"

typedef struct {
    CUdeviceptr address; /* for kernels of the current context; 0 if they cannot reach it */
    unsigned memory_type;
    int device;
} gpu_view;

/* Without the GIL. */
static gpu_view view_of(uint64_t address) {
    gpu_view view = {.device = -1};
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *places[] = {&view.address, &view.memory_type, &view.device};
    return CB_CALL_DRIVER(cuPointerGetAttributes, CB_COUNT(names), names, places, address)
               ? (gpu_view){.device = -1}
               : view;
}

/* A thread with no context learns the memory's type, but not the GPU's address for it. */
static bool is_pinned(uint64_t address) {
    PyThreadState *thread = PyEval_SaveThread();
    gpu_view view = view_of(address);
    PyEval_RestoreThread(thread);
    return view.address ? view.address == address : view.memory_type == CU_MEMORYTYPE_HOST;
}

bool cb_has_several_gpus(void) {
    static _Atomic int count;
    if (!count) {
        int found = 0;
        PyThreadState *thread = PyEval_SaveThread();
        if (!CB_CALL_DRIVER(cuDeviceGetCount, &found))
            count = found;
        PyEval_RestoreThread(thread);
    }
    return count > 1;
}

/* Without the GIL. Gives the array's device if the current context cannot reach it, or else -1. */
static int device_out_of_reach(const cb_memory_note *memory, CUdevice current) {
    if (!memory->must_be_reachable || !memory->address || memory->device == current)
        return -1;
    gpu_view view = view_of(memory->address);
    int device = memory->device < 0 ? view.device : memory->device;
    return view.address || device == current || device < 0 ? -1 : device;
}

bool cb_check_reach(const cb_call *call, CUstream stream) {
    bool is_in_doubt = false;
    for (const cb_memory_note *memory = call->memory; memory && !is_in_doubt; memory = memory->next)
        is_in_doubt = !memory->is_on_own_stream && memory->must_be_reachable &&
                      (memory->device > 0 || cb_has_several_gpus());
    if (!is_in_doubt)
        return true;
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext context = cb_context_of_stream(stream);
    bool is_foreign = context && context != cb_current_context();
    cb_visit visit = is_foreign ? cb_begin_visit(context) : (cb_visit){0};
    CUdevice device = -1, other = -1;
    if (context && !visit.status && !CB_CALL_DRIVER(cuCtxGetDevice, &device))
        for (const cb_memory_note *memory = call->memory; memory && other < 0;
             memory = memory->next)
            other = device_out_of_reach(memory, device);
    if (is_foreign)
        cb_end_visit(visit);
    PyEval_RestoreThread(thread);
    if (other >= 0)
        PyErr_Format(PyExc_ValueError,
                     "%s(): an array is on GPU %d, which work on GPU %d cannot reach; move the "
                     "array, or enable peer access",
                     cb_called_name(call), other, device);
    return other < 0;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.is_pinned = is_pinned;
}
