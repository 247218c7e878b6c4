/* Handles as arguments: what is accepted in a handle's place, and pins. */
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/last_error.h"
#include "core/calls/memory_notes.h"
#include "core/handles/handles.h"
#include "core/support/python.h"
#include "core/support/twins.h"
#include "core/values/buffers.h"

bool cb_refuse_handle(const cb_site *site, const cb_handle *handle) {
    cb_state state = CB_READ(handle->state);
    const char *name = handle->type->name;
    if (state & CB_CLOSED)
        return cb_raise(site, cb_exception("ClosedError"), "the %s is closed", name);
    if (!(state & CB_DEAD))
        return cb_raise(site, PyExc_RuntimeError, "the %s is in use by a running call", name);
    site->call->status = site->call->function->library->invalid_handle;
    cb_set_last_error(site->call->function->library, site->call->status);
    if (!site->call->status)
        cb_raise(site, cb_exception("ClosedError"), "the %s has been destroyed", name);
    return false;
}

bool cb_pin_or_keep_handle(const cb_site *site, PyObject *object, void *at) {
    cb_handle *handle = (cb_handle *)object;
    if (cb_is_view(handle) || !cb_has_state(handle))
        return true;
    if (site->keeps)
        return !at || handle->type->size != 8 || cb_keeps_add(site->keeps, at, object, NULL);
    if (!site->call)
        return !(CB_READ(handle->state) & CB_CLOSED) || cb_refuse_handle(site, handle);
    if (!cb_has_room_to_hold(site->call))
        return false;
    if (!cb_try_pin(handle))
        return cb_refuse_handle(site, handle);
    cb_hold_for_call(site->call, Py_NewRef(object), &handle->state);
    return true;
}

static bool fits(const cb_type *given, const cb_type *wanted) {
    if (given == wanted || given == wanted->accepts)
        return true;
    return given->kind == CB_SCALAR && wanted->kind == CB_SCALAR &&
           (given->traits | wanted->traits) & (CB_NUMBER | CB_HOST_ADDRESS);
}

/* Steals `pair`, which is the (version, stream) of __cuda_stream__. */
static bool store_stream_in(const cb_site *site, PyObject *object, PyObject *pair, void *to) {
    PyObject *version = pair ? PySequence_GetItem(pair, 0) : NULL;
    PyObject *item = version ? PySequence_GetItem(pair, 1) : NULL;
    if (item && (!PyLong_Check(version) || PyObject_IsTrue(version))) {
        PyErr_Format(PyExc_TypeError, "its __cuda_stream__ has version %R, but only 0 is known",
                     version);
        Py_CLEAR(item);
    }
    Py_XDECREF(version);
    Py_XDECREF(pair);
    if (!item && PyErr_ExceptionMatches(PyExc_LookupError)) {
        PyErr_Clear();
        return cb_raise(site, PyExc_TypeError, "the object's CUDA protocol gives no address");
    }
    if (!item)
        return cb_reraise(site);
    PyObject *address = cb_as_handle(item) ? PyNumber_Index(item) : Py_NewRef(item);
    bool stored = address && cb_store_integer(site, &cb_address, address, to);
    Py_XDECREF(address);
    Py_DECREF(item);
    return stored && cb_site_keep(site, to, object);
}

static int store_stream(const cb_site *site, PyObject *object, void *to) {
    PyObject *protocol = cb_optional_attribute(object, "__cuda_stream__");
    if (!protocol)
        return PyErr_Occurred() ? -1 : 0;
    /* Early versions of the protocol made it a property. */
    PyObject *pair = PyTuple_Check(protocol) ? Py_NewRef(protocol) : PyObject_CallNoArgs(protocol);
    Py_DECREF(protocol);
    return store_stream_in(site, object, pair, to) ? 1 : -1;
}

static bool store_number(const cb_site *site, const cb_type *type, PyObject *object, void *to) {
    bool has_index = cb_has_slot(object, Py_nb_index);
    bool is_real = !has_index && cb_has_slot(object, Py_nb_float);
    if ((!has_index && !cb_has_slot(object, Py_nb_int)) || (is_real && type->kind != CB_SCALAR))
        return cb_raise_type(site, type->name, object);
    return cb_store_integer(site, type, object, to) &&
           (type->size != 8 || !site->keeps || cb_site_keep(site, to, object));
}

/* Each package that cubind-gen makes has its own copy of the core, and so its own class Handle. */
static bool is_other_kind_of_handle(PyObject *object, const cb_type *type) {
    PyTypeObject *class = Py_TYPE(object);
    if (PyType_GetSlot(class, Py_nb_int) != PyType_GetSlot(class, Py_nb_index))
        return false;
    bool is_handle = false, is_same = false;
    for (; class && !is_same; class = PyType_GetSlot(class, Py_tp_base)) {
        PyObject *name = PyType_GetName(class);
        const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
        is_same = text && cb_type_is_called(type, text);
        is_handle |= text && !strcmp(text, "Handle") && PyObject_HasAttrString(object, "getPtr");
        Py_XDECREF(name);
        PyErr_Clear();
    }
    return is_handle && !is_same;
}

static bool is_host_array(const cb_site *site, PyObject *object, unsigned usage) {
    Py_buffer view;
    if (!(site->call || site->keeps) || !PyObject_CheckBuffer(object) || cb_is_address(object))
        return false;
    if (PyBytes_Check(object) && !(site->call && cb_is_safe(site->call)))
        return false; /* more likely a mistake than memory, as in cuda.bindings */
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) < 0) {
        cb_dismiss_error(); /* its items have no format, so they are no integers */
        return true;
    }
    cb_array array = {.address = (uintptr_t)view.buf,
                      .layout.size = (size_t)view.len,
                      .on_host = true,
                      .may_be_pinned = site->call && cb_is_safe(site->call)};
    array.is_one_integer = view.len == view.itemsize && cb_has_slot(object, Py_nb_int) &&
                           cb_item_of_format(view.format, (size_t)view.itemsize).code <= CB_DL_UINT;
    bool is_array = view.ndim > 0;
    PyBuffer_Release(&view);
    return is_array && !cb_stands_for_number(site, &array, usage);
}

/* A device pointer that is CB_ON_DEVICE is a unified address, so pageable memory will do too. */
static int store_array(const cb_site *site, PyObject *object, size_t size, unsigned usage,
                       void *to) {
    usage |= site->member ? site->member->usage & CB_ON_DEVICE : 0;
    usage |= CB_OR_NUMBER | (usage & CB_ON_DEVICE ? 0 : CB_DEVICE_ONLY);
    int found = cb_store_array(site, object, size, usage, to);
    if (found || !is_host_array(site, object, usage))
        return found;
    return cb_store_buffer(site, object, size, usage, to) ? 1 : -1;
}

static bool store_foreign(const cb_site *site, const cb_type *type, PyObject *object, size_t size,
                          unsigned usage, void *to) {
    /* A twin is a number, and asking it for the protocols would take ten times as long. */
    const cb_twin *twin = cb_twin_of(Py_TYPE(object), type);
    if (twin && twin->to_int)
        return store_number(site, type, object, to);
    int found = type->traits & CB_STREAM_PROTOCOL  ? store_stream(site, object, to)
                : type->traits & CB_EVENT_PROTOCOL ? cb_store_event(site, object, to)
                : type->traits & CB_ARRAY_PROTOCOL && type->size == sizeof(void *)
                    ? store_array(site, object, size, usage, to)
                    : 0;
    if (!found && type->kind == CB_OPAQUE && is_other_kind_of_handle(object, type))
        return cb_raise_type(site, type->name, object);
    return found ? found > 0 : store_number(site, type, object, to);
}

/* A user's package has its own copy of the core, so cubind's handles are foreign objects to it.
 * _foreign.py checks such a handle, and borrows it for the call. */
static bool store_from_cubind(const cb_site *site, const cb_type *type, PyObject *object,
                              size_t size, unsigned usage, void *to) {
    PyObject *take = cb_import("_foreign", "take");
    PyObject *taken = take ? PyObject_CallFunction(take, "Os", object, type->cubind_class) : NULL;
    Py_XDECREF(take);
    if (!taken)
        return cb_reraise(site);
    bool stored = (taken == object || usage & CB_TOUCHED
                       ? store_foreign(site, type, taken, size, usage, to)
                       : store_number(site, type, taken, to) &&
                             (type->traits & CB_STREAM_PROTOCOL || cb_note_foreign(site, taken))) &&
                  (!site->call || cb_keep_for_call(site->call, taken));
    Py_DECREF(taken);
    return stored;
}

static bool store_ours(const cb_site *site, const cb_type *type, cb_handle *handle, void *to) {
    PyObject *object = (PyObject *)handle;
    if (!fits(handle->type, type))
        return cb_raise_type(site, type->name, object);
    if (handle->type != type && type->kind == CB_SCALAR)
        return cb_store_integer(site, type, object, to);
    /* A call pins first: the value of an unpinned handle can be cleared by another thread. */
    if (!site->keeps && !cb_pin_or_keep_handle(site, object, NULL))
        return false;
    cb_write_bits(to, type->size, cb_handle_value(handle));
    return !site->keeps || cb_pin_or_keep_handle(site, object, to);
}

bool cb_store_memory(const cb_site *site, const cb_type *type, PyObject *object, size_t size,
                     unsigned usage, void *to) {
    /* A struct's keep tells the stream 0 from None, which leaves the choice to the call. */
    if (PyLong_CheckExact(object))
        return cb_store_integer(site, type, object, to) &&
               (!site->keeps || !(type->traits & CB_STREAM_PROTOCOL) || cb_read_pointer(to) ||
                cb_site_keep(site, to, object));
    if (object == Py_None) {
        cb_write_bits(to, type->size, 0);
        return true;
    }
    cb_handle *handle = cb_handle_in(type, object);
    if (!handle)
        return (type->cubind_class ? store_from_cubind : store_foreign)(site, type, object, size,
                                                                        usage, to);
    bool stored = store_ours(site, type, handle, to) &&
                  (!(usage & CB_TOUCHED) || cb_check_owner(site, (PyObject *)handle, size, usage));
    Py_DECREF(handle);
    return stored;
}
