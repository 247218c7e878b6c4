/* Owners of device memory as arrays of bytes, for other libraries and for slicing. */
#include "core/arrays/arrays.h"
#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "cuda/lifetimes.h"

#include <stdlib.h>

/* Calls `action` with the owner pinned. */
static PyObject *call_pinned(PyObject *self, PyObject *(*action)(cb_owner *memory, void *data),
                             void *data) {
    cb_owner *memory = (cb_owner *)self;
    if (!cb_try_pin(&memory->handle)) {
        cb_refuse_handle(&(cb_site){.container = memory->handle.type}, &memory->handle);
        return NULL;
    }
    PyObject *result = action(memory, data);
    cb_unpin(&memory->handle.state);
    return result;
}

typedef struct {
    CUdeviceptr start;
    size_t size;
    unsigned memory_type;
    int device;
} allocation;

/* Zeroes, for an address that is not backed by memory. */
static allocation allocation_at(uint64_t address) {
    allocation found = {0};
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *places[] = {&found.start, &found.size, &found.memory_type, &found.device};
    PyThreadState *thread = PyEval_SaveThread();
    if (!address ||
        CB_CALL_DRIVER(cuPointerGetAttributes, CB_COUNT(names), names, places, address) ||
        !found.memory_type) {
        found = (allocation){0};
        if (cb_current_context())
            (void)CB_CALL_DRIVER(cuCtxGetDevice, &found.device);
    }
    PyEval_RestoreThread(thread);
    return found;
}

size_t cb_measure_memory(const cb_type *type, uint64_t address) {
    allocation around = type == &cb_type_CUdeviceptr ? allocation_at(address) : (allocation){0};
    return address - around.start < around.size ? around.start + around.size - address
                                                : CB_UNKNOWN_SIZE;
}

/* Memory that was borrowed by its address reaches to the end of its allocation. -1 with an
 * exception. */
static Py_ssize_t size_of(const cb_owner *memory) {
    uint64_t address = memory->handle.value;
    if (memory->size != CB_UNKNOWN_SIZE || !address)
        return address ? (Py_ssize_t)memory->size : 0;
    size_t size = cb_measure_memory(memory->handle.type, address);
    if (size != CB_UNKNOWN_SIZE)
        return (Py_ssize_t)size;
    PyErr_Format(PyExc_BufferError, "the size of %R is not known", (const PyObject *)memory);
    return -1;
}

static PyObject *give_size(cb_owner *memory, void *Py_UNUSED(data)) {
    Py_ssize_t size = size_of(memory);
    return size < 0 ? NULL : PyLong_FromSsize_t(size);
}

static PyObject *memory_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return call_pinned(self, give_size, NULL);
}

static PyObject *give_part(cb_owner *memory, void *slice) {
    Py_ssize_t size = size_of(memory), start, stop, step;
    if (size < 0 || PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return NULL;
    if (step != 1)
        return PyErr_Format(PyExc_ValueError, "a part of device memory has no step");
    size = PySlice_AdjustIndices(size, &start, &stop, step);
    cb_owner *part = (cb_owner *)cb_new_part(memory, memory->handle.type,
                                             memory->handle.value + (uint64_t)start);
    if (part)
        part->size = (size_t)size;
    return (PyObject *)part;
}

static PyObject *memory_subscript(PyObject *self, PyObject *key) {
    if (!PySlice_Check(key))
        return PyErr_Format(PyExc_TypeError, "device memory takes a slice of bytes, as in [16:32]");
    return call_pinned(self, give_part, key);
}

/* The stream that the memory was allocated on, which a consumer must wait for. May be null. */
static CUstream stream_of(const cb_owner *memory) {
    const cb_resource *resource = memory->resource;
    cb_lock_registry();
    const cb_destroyer *destroyer = resource ? resource->destroyer : NULL;
    CUstream stream = destroyer && destroyer->stream != CB_NONE
                          ? cb_explicit_stream(resource->arguments[destroyer->stream])
                          : NULL;
    cb_unlock_registry();
    bool is_of_another_thread =
        stream == CU_STREAM_PER_THREAD && resource->thread != cb_this_thread();
    return is_of_another_thread ? CU_STREAM_LEGACY : stream;
}

static PyObject *give_interface(cb_owner *memory, void *Py_UNUSED(data)) {
    Py_ssize_t size = size_of(memory);
    /* A consumer keeps only this owner and cannot tell us when it is done, so the memory must
     * outlive a close(). */
    if (size < 0 || (!CB_READ(memory->exported) &&
                     !cb_publish(&memory->exported,
                                 cb_new_part(memory, memory->handle.type, memory->handle.value))))
        return NULL;
    CUstream stream = stream_of(memory);
    return Py_BuildValue("{s(n)sss(KO)sOsNsi}", "shape", size, "typestr", "|u1", "data",
                         (unsigned long long)(size ? memory->handle.value : 0),
                         memory->is_read_only ? Py_True : Py_False, "strides", Py_None, "stream",
                         stream ? PyLong_FromVoidPtr(stream) : Py_NewRef(Py_None), "version", 3);
}

static PyObject *memory_interface(PyObject *self, void *Py_UNUSED(closure)) {
    return call_pinned(self, give_interface, NULL);
}

/* Managed and mapped memory count as the GPU's too, because some frameworks take nothing else. */
static PyObject *give_device(cb_owner *memory, void *Py_UNUSED(data)) {
    return Py_BuildValue("ii", CB_DL_CUDA, allocation_at(memory->handle.value).device);
}

static PyObject *memory_dlpack_device(PyObject *self, PyObject *Py_UNUSED(none)) {
    return call_pinned(self, give_device, NULL);
}

typedef struct {
    cb_dl_managed versioned;
    cb_dl_legacy legacy;
    int64_t size, stride;
    PyObject *part;
} export;

/* A thread that Python does not know may be inside a CUDA callback, so there the free is left to
 * a later call. */
static void end_export(export *ended) {
    bool is_python_thread = Py_IsInitialized() && PyGILState_GetThisThreadState();
    PyGILState_STATE gil;
    if (cb_enter_python(&gil)) {
        cb_callback_depth -= is_python_thread;
        Py_DECREF(ended->part);
        cb_callback_depth += is_python_thread;
        cb_leave_python(gil);
    }
    free(ended);
}

static void delete_versioned(cb_dl_managed *self) {
    end_export(self->manager);
}

static void delete_legacy(cb_dl_legacy *self) {
    end_export(self->manager);
}

/* A consumer renames the capsule, and then calls the deleter itself. */
static void drop_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        delete_versioned(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    else if (PyCapsule_IsValid(capsule, "dltensor"))
        delete_legacy(PyCapsule_GetPointer(capsule, "dltensor"));
}

typedef struct {
    long long stream; /* -1 for none */
    bool is_versioned;
    int device_type, device; /* what the consumer asks for; type 0 for no preference */
} dlpack_request;

static void make_consumer_wait(const cb_owner *memory, long long consumer) {
    CUstream stream = stream_of(memory);
    if (!stream || consumer == -1 || stream == (CUstream)consumer)
        return;
    memory->resource->may_have_lost_stream = true; /* so the free waits for the consumer too */
    PyThreadState *thread = PyEval_SaveThread();
    cb_order_streams(stream, (CUstream)consumer);
    PyEval_RestoreThread(thread);
}

static PyObject *give_capsule(cb_owner *memory, void *data) {
    const dlpack_request *wanted = data;
    Py_ssize_t size = size_of(memory);
    if (size < 0)
        return NULL;
    int device = allocation_at(memory->handle.value).device;
    if (wanted->device_type && (wanted->device_type != CB_DL_CUDA || wanted->device != device))
        return PyErr_Format(PyExc_BufferError, "the memory is on GPU %d, and is not copied",
                            device);
    if (memory->is_read_only && !wanted->is_versioned)
        return PyErr_Format(PyExc_BufferError,
                            "only DLPack 1.0 and later can mark it as read-only");
    export *own = malloc(sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    PyObject *part = cb_new_part(memory, memory->handle.type, memory->handle.value);
    if (!part) {
        free(own);
        return NULL;
    }
    cb_dl_tensor tensor = {.data = size ? (void *)memory->handle.value : NULL,
                           .device_type = CB_DL_CUDA,
                           .device_id = device,
                           .ndim = 1,
                           .code = CB_DL_UINT,
                           .bits = 8,
                           .lanes = 1,
                           .shape = &own->size,
                           .strides = &own->stride};
    *own = (export){{CB_DLPACK_MAJOR, 0, own, delete_versioned,
                     memory->is_read_only ? CB_DL_READ_ONLY : 0, tensor},
                    {tensor, own, delete_legacy},
                    size,
                    1,
                    part};
    make_consumer_wait(memory, wanted->stream);
    PyObject *capsule = wanted->is_versioned
                            ? PyCapsule_New(&own->versioned, "dltensor_versioned", drop_capsule)
                            : PyCapsule_New(&own->legacy, "dltensor", drop_capsule);
    if (!capsule)
        end_export(own);
    return capsule;
}

static PyObject *memory_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    int major = 0, minor;
    dlpack_request wanted = {0};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OOOO:__dlpack__", names, &stream, &version,
                                     &device, &copy) ||
        (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)) ||
        (device != Py_None && !PyArg_Parse(device, "(ii)", &wanted.device_type, &wanted.device)))
        return NULL;
    if (copy == Py_True)
        return PyErr_Format(PyExc_BufferError, "device memory is shared, and never copied");
    wanted.is_versioned = major >= CB_DLPACK_MAJOR;
    wanted.stream = stream == Py_None ? 0 : PyLong_AsLongLong(stream);
    if (wanted.stream < -1)
        PyErr_Format(PyExc_ValueError, "%R is no stream", stream);
    wanted.stream = wanted.stream ? wanted.stream : (intptr_t)CU_STREAM_LEGACY;
    return PyErr_Occurred() ? NULL : call_pinned(self, give_capsule, &wanted);
}

/* borrow_array(array) -> owner | None */
static PyObject *borrow_array(PyObject *Py_UNUSED(self), PyObject *object) {
    cb_array array;
    int found = cb_read_array(object, &(cb_array_request){.needs_facts = true}, &array);
    if (found <= 0)
        return found ? NULL : Py_NewRef(Py_None);
    PyObject *keep = !array.on_device ? PyErr_Format(PyExc_TypeError, "the array is not on a GPU")
                     : array.capsule  ? Py_BuildValue("ON", object, cb_keep_export(array.capsule))
                                      : Py_NewRef(object);
    extern const cb_owner_type owners_of_CUdeviceptr;
    cb_resource *ours = keep ? cb_retain_by_value(&cb_type_CUdeviceptr, array.address) : NULL;
    cb_owner *memory =
        keep ? (cb_owner *)cb_new_borrower(&owners_of_CUdeviceptr, array.address, ours, keep)
             : NULL;
    if (memory) {
        memory->size = array.layout.size;
        memory->is_read_only = array.is_read_only;
    }
    if (memory && array.layout.runs.step) {
        if ((memory->layout = PyMem_Malloc(sizeof array.layout)))
            *memory->layout = array.layout;
        else {
            Py_CLEAR(memory);
            PyErr_NoMemory();
        }
    }
    Py_XDECREF(keep);
    cb_end_export(array.capsule);
    return (PyObject *)memory;
}

/* whole_of(memory) -> the address of the allocation that it is a part of, or None */
static PyObject *give_whole(cb_owner *memory, void *Py_UNUSED(data)) {
    const cb_resource *whole = memory->resource;
    return memory->is_borrowed && whole && whole->kind->type == memory->handle.type &&
                   whole->destroyer
               ? PyLong_FromUnsignedLongLong(whole->value)
               : Py_NewRef(Py_None);
}

static PyObject *whole_of(PyObject *Py_UNUSED(self), PyObject *memory) {
    return Py_IS_TYPE(memory, cb_type_CUdeviceptr.owner_class)
               ? call_pinned(memory, give_whole, NULL)
               : Py_NewRef(Py_None);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {
        {"__dlpack__", (PyCFunction)(void (*)(void))memory_dlpack, METH_VARARGS | METH_KEYWORDS,
         "__dlpack__($self, /, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"},
        {"__dlpack_device__", memory_dlpack_device, METH_NOARGS, NULL},
        {0}};
    static PyGetSetDef getters[] = {
        {.name = "nbytes", .get = memory_nbytes, .doc = "Its size in bytes."},
        {.name = "__cuda_array_interface__", .get = memory_interface},
        {0}};
    cb_array_members = (struct cb_array_members){methods, getters, memory_subscript};

    static PyMethodDef functions[] = {
        {"borrow_array", borrow_array, METH_O, NULL}, {"whole_of", whole_of, METH_O, NULL}, {0}};
    static cb_method_list list = {.methods = functions};
    cb_register_methods(&list);
}
