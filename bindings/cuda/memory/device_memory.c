/* Owners of device and host memory as arrays of bytes, with a size and slices. */
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/values/buffers.h"
#include "cuda/memory/memory.h"

PyObject *cb_call_pinned(PyObject *self, PyObject *(*action)(cb_owner *memory, void *data),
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

cb_allocation cb_allocation_at(uint64_t address) {
    cb_allocation found = {0};
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *places[] = {&found.start, &found.size, &found.memory_type, &found.device};
    PyThreadState *thread = PyEval_SaveThread();
    if (!address ||
        CB_CALL_DRIVER(cuPointerGetAttributes, CB_COUNT(names), names, places, address) ||
        !found.memory_type) {
        found = (cb_allocation){0};
        if (cb_current_context())
            (void)CB_CALL_DRIVER(cuCtxGetDevice, &found.device);
    }
    PyEval_RestoreThread(thread);
    return found;
}

size_t cb_measure_memory(uint64_t address) {
    cb_allocation around = cb_allocation_at(address);
    return address - around.start < around.size ? around.start + around.size - address
                                                : CB_UNKNOWN_SIZE;
}

bool cb_has_size_to_check(const cb_call *call, int index) {
    PyObject *object = call->args[index];
    for (const cb_memory_note *memory = call->memory; memory; memory = memory->next)
        if (memory->object == object)
            return true;
    return cb_as_owner(object) || (cb_is_safe(call) && !cb_is_address(object));
}

/* Memory that was borrowed by its address reaches to the end of its allocation. */
Py_ssize_t cb_size_of_memory(const cb_owner *memory) {
    uint64_t address = memory->handle.value;
    if (memory->size != CB_UNKNOWN_SIZE || !address)
        return address ? (Py_ssize_t)memory->size : 0;
    size_t size = cb_measure_memory(address);
    if (size != CB_UNKNOWN_SIZE)
        return (Py_ssize_t)size;
    PyErr_Format(PyExc_BufferError, "the size of %R is not known", (const PyObject *)memory);
    return -1;
}

static PyObject *give_size(cb_owner *memory, void *Py_UNUSED(data)) {
    Py_ssize_t size = cb_size_of_memory(memory);
    return size < 0 ? NULL : PyLong_FromSsize_t(size);
}

static PyObject *memory_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return cb_call_pinned(self, give_size, NULL);
}

static PyObject *give_part(cb_owner *memory, void *slice) {
    Py_ssize_t size = cb_size_of_memory(memory), start, stop, step;
    if (size < 0 || PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return NULL;
    if (step != 1)
        return PyErr_Format(PyExc_ValueError, "a part of memory has no step");
    size = PySlice_AdjustIndices(size, &start, &stop, step);
    cb_array array = memory->array ? *memory->array : (cb_array){0};
    if (array.layout.runs.step && (size_t)start >= array.layout.runs.end)
        return PyErr_Format(PyExc_ValueError,
                            "the array is not contiguous: it has a gap after %zu bytes",
                            array.layout.runs.end);
    array.address += (uint64_t)start;
    array.layout = cb_layout_of_part(array.layout, (size_t)start, (size_t)size);
    cb_owner *part = (cb_owner *)cb_new_part(memory, memory->handle.type,
                                             memory->handle.value + (uint64_t)start);
    if (part)
        part->size = (size_t)size;
    if (part && memory->array && !cb_describe_owner(part, &array))
        Py_CLEAR(part);
    return (PyObject *)part;
}

static PyObject *memory_subscript(PyObject *self, PyObject *key) {
    if (!PySlice_Check(key))
        return PyErr_Format(PyExc_TypeError, "memory takes a slice of bytes, as in [16:32]");
    return cb_call_pinned(self, give_part, key);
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
               ? cb_call_pinned(memory, give_whole, NULL)
               : Py_NewRef(Py_None);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {
        {"__dlpack__", (PyCFunction)(void (*)(void))cb_memory_dlpack, METH_VARARGS | METH_KEYWORDS,
         "__dlpack__($self, /, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"},
        {"__dlpack_device__", cb_memory_dlpack_device, METH_NOARGS, NULL},
        {0}};
    static PyGetSetDef getters[] = {
        {.name = "__cuda_array_interface__", .get = cb_memory_interface},
        {.name = "nbytes", .get = memory_nbytes, .doc = "Its size in bytes."},
        {0}};
    cb_array_members = (struct cb_array_members){methods, getters, memory_subscript};
    /* With the array interface, libraries would take host memory for the GPU's. */
    cb_host_members = (struct cb_array_members){methods, getters + 1, memory_subscript};

    static PyMethodDef functions[] = {{"whole_of", whole_of, METH_O, NULL}, {0}};
    static cb_method_list list = {.methods = functions};
    cb_register_methods(&list);
}
