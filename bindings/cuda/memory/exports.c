/* Handing device or host memory to another library, by DLPack or the CUDA array interface.
 *
 * The consumer's work follows all that is queued on the memory. The consumer may then use any
 * stream, so the free follows all streams of its context. */
#include "core/arrays/arrays.h"
#include "core/callbacks/callbacks.h"
#include "cuda/memory/memory.h"

#include <stdlib.h>

/* The queues of all streams: in the memory's context, and in the consumer's. Either may be null. */
typedef struct {
    cb_queue *queues[2];
} consumer;

/* Without the GIL. A default stream is that of a context on the memory's device. */
static CUcontext context_of_consumer(const cb_owner *memory, CUstream stream) {
    if (stream > CU_STREAM_PER_THREAD)
        return cb_context_of_stream(stream);
    CUcontext current = cb_current_context(), own = cb_cuda(memory->resource)->context;
    return own && own == current ? own : cb_context_of_memory(memory->handle.value, -1, current);
}

/* Work that was given only the memory's address has left no stamp, but belongs on its home. */
static void follow_home(cb_resource *resource, CUstream stream) {
    const cb_ordered_memory *own = cb_ordered(resource);
    cb_queue *home = own ? own->home : NULL;
    if (!home || home->has_ended || home->stream == stream ||
        !(cb_cuda(resource)->is_exposed || own->capture_id) || resource->may_have_lost_stream)
        return;
    bool is_of_another_thread = home->kind == CB_THREAD_STREAM && home->id != cb_this_thread();
    CUstream earlier = is_of_another_thread ? CU_STREAM_LEGACY : home->stream;
    cb_order_streams(earlier, home->context, stream, NULL);
}

/* A null stream stands for the host. False with MemoryError. */
static bool hand_over(const cb_owner *memory, bool waits, CUstream stream, consumer *to) {
    cb_resource *resource = memory->resource;
    *to = (consumer){0};
    if (!resource || resource->generation != cb_generation)
        return true;
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext context = context_of_consumer(memory, stream), own = cb_cuda(resource)->context;
    cb_visit visit = cb_begin_visit(context);
    if (waits)
        follow_home(resource, stream);
    cb_end_visit(visit);
    PyEval_RestoreThread(thread);
    bool ok = !waits || cb_follow_work_on(resource, stream, context);
    if (ok)
        *to = (consumer){
            {cb_queue_of_context(context), own == context ? NULL : cb_queue_of_context(own)}};
    return ok;
}

static void stamp_for(const consumer *user, cb_resource *resource) {
    for (size_t i = 0; i < CB_COUNT(user->queues); i++)
        if (user->queues[i])
            cb_stamp_all(&resource, 1, (cb_stamp){user->queues[i], CB_UNTIL_RELEASE});
}

static void release_consumer(const consumer *user) {
    for (size_t i = 0; i < CB_COUNT(user->queues); i++)
        cb_release_queue(user->queues[i]);
}

/* The consumer gets plain bytes, which must not include a borrowed array's gaps. -1 with an
 * exception. */
static Py_ssize_t size_to_export(const cb_owner *memory) {
    const cb_layout *layout = memory->array ? &memory->array->layout : NULL;
    if (!layout || !layout->runs.step || layout->size <= layout->runs.end)
        return cb_size_of_memory(memory);
    PyErr_SetString(PyExc_BufferError, "the array is not contiguous; hand over the array itself");
    return -1;
}

/* Some consumers ignore the stream that the interface names, and some refuse one. So the host
 * waits, and it names none. */
static PyObject *give_interface(cb_owner *memory, void *Py_UNUSED(data)) {
    Py_ssize_t size = size_to_export(memory);
    consumer user;
    if (size < 0 || !cb_keep_until_collected(memory) || !hand_over(memory, true, NULL, &user))
        return NULL;
    stamp_for(&user, memory->resource);
    release_consumer(&user);
    return Py_BuildValue("{s(n)sss(KO)sOsOsi}", "shape", size, "typestr", "|u1", "data",
                         (unsigned long long)(size ? memory->handle.value : 0),
                         memory->is_read_only ? Py_True : Py_False, "strides", Py_None, "stream",
                         Py_None, "version", 3);
}

PyObject *cb_memory_interface(PyObject *self, void *Py_UNUSED(closure)) {
    return cb_call_pinned(self, give_interface, NULL);
}

typedef struct {
    int type, id;
} dlpack_device;

/* Managed and mapped memory count as the GPU's, and pinned memory as the CPU's, because some
 * frameworks refuse DLPack's own types for them. */
static dlpack_device device_of(const cb_owner *memory) {
    return memory->handle.type == &cb_host_memory
               ? (dlpack_device){CB_DL_CPU, 0}
               : (dlpack_device){CB_DL_CUDA, cb_allocation_at(memory->handle.value).device};
}

static PyObject *give_device(cb_owner *memory, void *Py_UNUSED(data)) {
    dlpack_device device = device_of(memory);
    return Py_BuildValue("ii", device.type, device.id);
}

PyObject *cb_memory_dlpack_device(PyObject *self, PyObject *Py_UNUSED(none)) {
    return cb_call_pinned(self, give_device, NULL);
}

typedef struct {
    cb_dl_managed versioned;
    cb_dl_legacy legacy;
    int64_t size, stride;
    PyObject *part;
    consumer user;
} export;

/* A thread that Python does not know may be inside a CUDA callback, so there the free is left to
 * a later call. */
static void end_export(export *ended, bool was_consumed) {
    bool is_python_thread = Py_IsInitialized() && PyGILState_GetThisThreadState();
    PyGILState_STATE gil;
    if (cb_enter_python(&gil)) {
        cb_callback_depth -= is_python_thread;
        if (was_consumed)
            stamp_for(&ended->user, ((cb_owner *)ended->part)->resource);
        Py_DECREF(ended->part);
        release_consumer(&ended->user);
        cb_callback_depth += is_python_thread;
        cb_leave_python(gil);
    }
    free(ended);
}

static void delete_versioned(cb_dl_managed *self) {
    end_export(self->manager, true);
}

static void delete_legacy(cb_dl_legacy *self) {
    end_export(self->manager, true);
}

/* A consumer renames the capsule, and then calls the deleter itself. */
static void drop_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        end_export(((cb_dl_managed *)PyCapsule_GetPointer(capsule, "dltensor_versioned"))->manager,
                   false);
    else if (PyCapsule_IsValid(capsule, "dltensor"))
        end_export(((cb_dl_legacy *)PyCapsule_GetPointer(capsule, "dltensor"))->manager, false);
}

typedef struct {
    long long stream; /* -1 for none */
    bool is_versioned;
    dlpack_device device; /* what the consumer asks for; type 0 for no preference */
} dlpack_request;

static PyObject *give_capsule(cb_owner *memory, void *data) {
    const dlpack_request *wanted = data;
    Py_ssize_t size = size_to_export(memory);
    if (size < 0)
        return NULL;
    dlpack_device device = device_of(memory);
    bool on_host = device.type == CB_DL_CPU;
    if (wanted->device.type &&
        (wanted->device.type != device.type || wanted->device.id != device.id))
        return PyErr_Format(PyExc_BufferError, "the memory is on %s %d, and is not copied",
                            on_host ? "CPU" : "GPU", device.id);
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
                           .device_type = device.type,
                           .device_id = device.id,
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
                    part,
                    {{0}}};
    bool waits = wanted->stream != -1;
    if (!hand_over(memory, waits, waits && !on_host ? (CUstream)wanted->stream : NULL,
                   &own->user)) {
        end_export(own, false);
        return NULL;
    }
    if (waits)
        stamp_for(&own->user, memory->resource);
    PyObject *capsule = wanted->is_versioned
                            ? PyCapsule_New(&own->versioned, "dltensor_versioned", drop_capsule)
                            : PyCapsule_New(&own->legacy, "dltensor", drop_capsule);
    if (!capsule)
        end_export(own, false);
    return capsule;
}

PyObject *cb_memory_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    int major = 0, minor;
    dlpack_request wanted = {0};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OOOO:__dlpack__", names, &stream, &version,
                                     &device, &copy) ||
        (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)) ||
        (device != Py_None && !PyArg_Parse(device, "(ii)", &wanted.device.type, &wanted.device.id)))
        return NULL;
    if (copy == Py_True)
        return PyErr_Format(PyExc_BufferError, "the memory is shared, and never copied");
    wanted.is_versioned = major >= CB_DLPACK_MAJOR;
    wanted.stream = stream == Py_None ? 0 : PyLong_AsLongLong(stream);
    if (wanted.stream < -1)
        PyErr_Format(PyExc_ValueError, "%R is no stream", stream);
    wanted.stream = wanted.stream ? wanted.stream : (intptr_t)CU_STREAM_LEGACY;
    return PyErr_Occurred() ? NULL : cb_call_pinned(self, give_capsule, &wanted);
}
