/* Kernel arguments as a flat tuple of self-typed values, checked against the kernel. */
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "core/values/lists.h"
#include "cuda/driver.h"
#include "cuda/kernel_params.h"
#include "cuda/signatures.h"
#include "safe/owners.h"

#include <stdlib.h>

typedef cb_signature signature;

static void free_signature(cb_call *Py_UNUSED(call), void *payload) {
    free(*(signature **)payload);
}

/* Null if it cannot be told. */
static const signature *signature_of(cb_call *call, int index) {
    PyObject *object = call->args[index];
    cb_handle *handle = Py_IS_TYPE(object, cb_type_CUfunction.owner_class) ? (cb_handle *)object
                                                                           : cb_as_handle(object);
    cb_owner *owner = handle ? cb_owner_with_state(&handle->state) : NULL;
    signature *found = owner ? CB_READ(owner->signature) : NULL;
    if (found)
        return found;
    uint64_t kernel = call->values[index];
    if (!kernel || !cb_entry(call, call->function))
        return NULL;
    signature **passing = cb_defer(call, free_signature, sizeof(signature *)), *none = NULL;
    if (!cb_proceed(call, passing))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const cb_library *library = call->function->library;
    found = handle || library == &cb_library_driver
                ? cb_read_signature((void *)kernel, handle && handle->type == &cb_type_CUkernel)
                : cb_read_signature_of_stub(library, (void *)kernel);
    PyEval_RestoreThread(thread);
    if (!owner || !found || !CB_REPLACE(owner->signature, none, found))
        *passing = found;
    return found;
}

static Py_ssize_t store_argument(const cb_site *site, PyObject *value, uint64_t *cell,
                                 void **argument) {
    *argument = cell;
    if (Py_IS_TYPE(value, cb_type_CUdeviceptr.owner_class) &&
        cb_pin_argument(site->call, (cb_handle *)value)) {
        *cell = ((cb_handle *)value)->value;
        return sizeof(CUdeviceptr);
    }
    if (value == Py_None)
        return sizeof(void *);
    bool may_be_array =
        (!PyObject_CheckBuffer(value) || PySequence_Check(value)) && !cb_as_handle(value);
    int found = may_be_array ? cb_store_gpu_array(site, value, cell) : 0;
    if (found)
        return found > 0 ? (Py_ssize_t)sizeof(void *) : -1;
    return cb_store_self_typed(site, value, cell, argument);
}

/* A size of 0 is one that is not known. */
static bool check_sizes(const cb_site *site, const signature *kernel, const size_t *sizes,
                        size_t count) {
    if (count != kernel->count)
        return cb_raise(site, PyExc_TypeError, "the kernel takes %zu arguments, not %zu",
                        kernel->count, count);
    for (size_t i = 0; i < count; i++)
        if (sizes[i] && sizes[i] != kernel->sizes[i])
            return cb_raise(site, PyExc_TypeError,
                            "item %zu has %zu bytes, but the kernel's parameter has %zu", i,
                            sizes[i], kernel->sizes[i]);
    return true;
}

/* The values come first, so that a closed one is refused before the driver is asked anything. */
static bool store_values(const cb_site *site, PyObject *values, int kernel, void *to) {
    size_t count = (size_t)Py_SIZE(values);
    cb_site inner;
    void **arguments = (void **)cb_site_room(site, NULL, count, 3 * sizeof(void *), to, &inner);
    if (!arguments)
        return false;
    uint64_t *cells = (uint64_t *)(arguments + count);
    size_t *sizes = (size_t *)(cells + count);
    for (size_t i = 0; i < count; i++) {
        Py_ssize_t size = store_argument(&inner, PyTuple_GetItem(values, (Py_ssize_t)i), &cells[i],
                                         &arguments[i]);
        if (size < 0)
            return false;
        sizes[i] = (size_t)size;
    }
    const signature *known = kernel < 0 ? NULL : signature_of(site->call, kernel);
    return known ? check_sizes(site, known, sizes, count) : !site->call->stopped;
}

bool cb_store_flat_params(const cb_site *site, PyObject *values, int kernel, void *to) {
    if (PyTuple_CheckExact(values))
        return store_values(site, values, kernel, to);
    /* A list may change during the call, and pinned items must outlive it. */
    PyObject *tuple = PySequence_Tuple(values);
    bool stored =
        tuple && cb_keep_for_call(site->call, tuple) && store_values(site, tuple, kernel, to);
    Py_XDECREF(tuple);
    return stored;
}
