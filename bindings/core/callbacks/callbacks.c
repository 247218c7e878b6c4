/* Registering callables under tokens. */
#include "core/callbacks/callbacks.h"

#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/support/python.h"
#include "core/values/buffers.h"

/* Maps each token to its callback's capsule. Dictionary operations are atomic in every build. */
static PyObject *registry;
static uintptr_t last_token = (uintptr_t)1 << 62; /* far from any number that a user passes */

static void free_callback(PyObject *capsule) {
    cb_callback *callback = PyCapsule_GetPointer(capsule, NULL);
    cb_report_unclaimed_failure(callback);
    cb_dismiss_witness(callback);
    Py_XDECREF(callback->callable);
    Py_XDECREF(callback->data);
    Py_XDECREF(callback->leases);
    PyMem_Free(callback);
}

cb_callback *cb_find_callback(void *token) {
    PyObject *key = CB_READ(registry) ? PyLong_FromVoidPtr(token) : NULL;
    PyObject *capsule = key ? PyObject_GetItem(registry, key) : NULL;
    Py_XDECREF(key);
    if (!capsule)
        PyErr_Clear();
    return capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
}

void cb_end_callback(void *token) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *key = PyLong_FromVoidPtr(token);
    if (key)
        PyDict_DelItem(registry, key); /* it may have ended already */
    Py_XDECREF(key);
    PyErr_Restore(type, error, traceback);
}

static void end_lease(PyObject *lease) {
    cb_end_callback(PyCapsule_GetPointer(lease, NULL));
}

static cb_callback *new_callback(PyObject *callable, PyObject *data) {
    cb_callback *callback = PyMem_Calloc(1, sizeof *callback);
    if (!callback)
        return (cb_callback *)PyErr_NoMemory();
    if (!(callback->capsule = PyCapsule_New(callback, NULL, free_callback))) {
        PyMem_Free(callback);
        return NULL;
    }
    callback->callable = Py_NewRef(callable);
    callback->data = Py_NewRef(data);
    return callback;
}

static void unbind(cb_call *Py_UNUSED(call), void *payload) {
    cb_bound_callback *bound = payload;
    cb_thread_token = bound->outer_token;
    Py_XDECREF(bound->lease);
    if (bound->callback)
        Py_DECREF(bound->callback->capsule);
}

static bool register_callback(cb_bound_callback *bound) {
    if (!CB_READ(registry) && !cb_publish(&registry, PyDict_New()))
        return false;
    if (!(bound->callback->leases = PyList_New(0)) ||
        !(bound->lease = PyCapsule_New(bound->token, NULL, end_lease)))
        return false;
    PyObject *key = PyLong_FromVoidPtr(bound->token);
    bool registered = key && PyDict_SetItem(registry, key, bound->callback->capsule) == 0;
    Py_XDECREF(key);
    return registered;
}

static bool read_native(const cb_site *site, const cb_site *data_site, cb_callback *callback) {
    void *cell;
    if (cb_lock_buffer(site, callback->callable, 0, &cell) < 0)
        return false;
    if (!(callback->native = cb_read_pointer(cell)))
        return cb_raise(site, PyExc_ValueError, "the ctypes function is null");
    return cb_store(data_site, &cb_address, callback->data, &callback->native_context);
}

static bool bind(const cb_site *site, const cb_site *data_site, const cb_type *type,
                 PyObject *callable, PyObject *data) {
    cb_bound_callback *bound = cb_defer(site->call, unbind, sizeof *bound);
    if (!bound)
        return false;
    bound->trampoline = (void *)type->trampoline;
    bound->outer_token = cb_thread_token;
    cb_bound_callback *sibling = site->call->callback;
    bound->context = sibling ? sibling->context : (void *)CB_ADD(last_token, UINT8_MAX + 1);
    bound->token = (void *)((uintptr_t)bound->context + type->token_offset);
    if (!(bound->callback = new_callback(callable, data)) ||
        (cb_is_ctypes(callable, "_CFuncPtr") && !read_native(site, data_site, bound->callback)) ||
        !register_callback(bound))
        return false;
    cb_thread_token = bound->context;
    bound->next = sibling ? sibling->next : bound;
    if (sibling)
        sibling->next = bound;
    site->call->callback = bound;
    site->call->is_watched = true;
    return true;
}

static bool store_address(const cb_site *site, const cb_type *type, PyObject *object, void *to) {
    /* A C function would get the context that its siblings need. */
    if (type->traits & CB_SHARES_CONTEXT && object != Py_None)
        return cb_raise_type(site, "a callable or None", object);
    if (!cb_is_address(object))
        return cb_raise_type(site, "a callable or a function's address", object);
    return cb_store_handle(site, type, object, to);
}

cb_callback_argument cb_in_callback(cb_call *call, int index, int context_index,
                                    const cb_type *type, bool once) {
    cb_callback_argument argument = {0};
    if (call->stopped)
        return argument;
    const cb_site *site = CB_ARGUMENT(call, index);
    const cb_site *data_site = CB_ARGUMENT(call, context_index < 0 ? index : context_index);
    PyObject *object = call->args[index];
    PyObject *data = context_index < 0 ? Py_None : call->args[context_index];
    if (!PyCallable_Check(object)) {
        cb_proceed(call, store_address(site, type, object, &argument.function) &&
                             (type->traits & CB_SHARES_CONTEXT ||
                              cb_store(data_site, &cb_address, data, &argument.context)));
    } else if (cb_proceed(call, bind(site, data_site, type, object, data))) {
        call->callback->callback->once = once;
        argument = (cb_callback_argument){(void *)type->trampoline, call->callback->context,
                                          call->callback};
    }
    return argument;
}

bool cb_store_callback_member(const cb_site *site, const cb_type *type, PyObject *object,
                              void *to) {
    if (!PyCallable_Check(object)) {
        /* This site has no keeps, so that whatever a callback member keeps is a callable. */
        return store_address(&(cb_site){.container = site->container, .member = site->member}, type,
                             object, to);
    }
    memcpy(to, &type->trampoline, sizeof type->trampoline);
    return cb_site_keep(site, to, object);
}

/* The object is an address for a C function and plain data for a callable, and the callback
 * member may be assigned later. So keep the object, and store its address if it has one. Its
 * buffer is not locked yet, because a callable is free to resize its data. */
bool cb_store_context_member(const cb_site *site, PyObject *object, void *to) {
    cb_keeps temporary = {0};
    cb_site trial = {.container = site->container, .member = site->member, .keeps = &temporary};
    if (!cb_store(&trial, &cb_address, object, to)) {
        if (!PyErr_ExceptionMatches(PyExc_Exception))
            return false;
        PyErr_Clear();
        cb_write_bits(to, sizeof(void *), 0);
    }
    cb_keeps_clear(&temporary);
    return cb_site_keep(site, to, object);
}

bool cb_bind_callback_members(const cb_site *site, const cb_type *type, PyObject *callable,
                              PyObject *data, void *function_at, void *context_at) {
    if (!callable)
        return !data || type->traits & CB_SHARES_CONTEXT ||
               cb_store(site, &cb_address, data, context_at);
    if (!bind(site, site, type, callable, data ? data : Py_None))
        return false;
    memcpy(function_at, &type->trampoline, sizeof type->trampoline);
    memcpy(context_at, &site->call->callback->context, sizeof(void *));
    return true;
}
