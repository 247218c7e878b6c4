/* Owners that stand for another library's array on a GPU, and keep it alive. */
#include "core/arrays/arrays.h"
#include "core/support/bridge.h"
#include "cuda/memory/memory.h"

/* borrow_array(array) -> owner | None */
static PyObject *borrow_array(PyObject *Py_UNUSED(self), PyObject *object) {
    cb_array array;
    int found = cb_read_array(object, &(cb_array_request){.needs_facts = true}, &array);
    if (found <= 0)
        return found ? NULL : Py_NewRef(Py_None);
    PyObject *keep = !cb_find_on_device(&array)
                         ? PyErr_Format(PyExc_TypeError, "the array is not on a GPU")
                     : array.capsule ? Py_BuildValue("ON", object, cb_keep_export(array.capsule))
                                     : Py_NewRef(object);
    extern const cb_owner_type owners_of_CUdeviceptr;
    cb_resource *ours = keep ? cb_retain_by_value(&cb_type_CUdeviceptr, array.address) : NULL;
    cb_owner *memory =
        keep ? (cb_owner *)cb_new_borrower(&owners_of_CUdeviceptr, array.address, ours, keep)
             : NULL;
    if (memory)
        memory->resource->array = object;
    if (memory && !cb_describe_owner(memory, &array))
        Py_CLEAR(memory);
    Py_XDECREF(keep);
    cb_end_export(array.capsule);
    return (PyObject *)memory;
}

/* A status module's call may come before cubind.safe has made the classes of owners. */
static PyObject *borrow_for_call(PyObject *array) {
    if (!cb_type_CUdeviceptr.owner_class) {
        PyObject *class = cb_import("safe.driver", "OwnedCUdeviceptr");
        if (!class)
            return NULL;
        Py_DECREF(class);
    }
    return borrow_array(NULL, array);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"borrow_array", borrow_array, METH_O, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
    cb_resource_hooks.borrow_array = borrow_for_call;
}
