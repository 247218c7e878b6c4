#include "core/values/buffers.h"

#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/support/python.h"

bool cb_is_address(PyObject *object) {
    if (object == Py_None || PyLong_Check(object))
        return true;
    const cb_handle *handle = cb_as_handle(object);
    if (handle)
        return !(CB_READ(handle->state) & CB_OWNER && cb_hooks.is_buffer(object));
    /* A NumPy integer and a 0-d array both have a buffer and __index__. Only the array has
     * __len__. */
    if (cb_has_slot(object, Py_sq_length) || cb_has_slot(object, Py_mp_length))
        return false;
    return cb_has_slot(object, Py_nb_index) ||
           (cb_has_slot(object, Py_nb_int) && !cb_has_slot(object, Py_nb_float));
}

static bool store_address(const cb_site *site, PyObject *object, void *to) {
    if (object == Py_None) {
        cb_write_bits(to, sizeof(void *), 0);
        return true;
    }
    cb_handle *handle = cb_as_handle(object);
    if (!handle)
        return cb_store_integer(site, &cb_address, object, to) && cb_note_foreign(site, object) &&
               (CB_IS_CUBIND || !site->keeps || cb_site_keep(site, to, object));
    if (!(handle->type->traits & (CB_ARRAY_PROTOCOL | CB_NUMBER | CB_HOST_ADDRESS)))
        return cb_raise_type(site, "an address or a buffer", object);
    cb_write_bits(to, sizeof(void *), cb_handle_value(handle));
    return cb_pin_or_keep_handle(site, object, to);
}

static void release_buffer(cb_call *Py_UNUSED(call), void *payload) {
    PyBuffer_Release(payload);
}

/* Whether a format of the struct module has one of `codes` outside the :names: of its fields. */
static bool has_code(const char *format, const char *codes) {
    for (bool is_name = false; format && *format; format++) {
        is_name ^= *format == ':';
        if (!is_name && strchr(codes, *format))
            return true;
    }
    return false;
}

static const char *reason_to_refuse(const Py_buffer *view, unsigned usage, bool fills_bytes) {
    if (usage & CB_WRITTEN && view->readonly && !fills_bytes)
        return "CUDA writes to this buffer, but it is read-only";
    if (usage & CB_WRITTEN && has_code(view->format, "O"))
        return "CUDA writes to this buffer, but it holds Python objects";
    const char *non_address_codes = sizeof(long) < sizeof(void *) ? "efdgiIhH?OlL" : "efdgiIhH?O";
    if (usage & CB_ADDRESSES && view->len &&
        (view->len % (Py_ssize_t)sizeof(void *) ||
         (view->format && !strchr(view->format, '&') && has_code(view->format, non_address_codes))))
        return "a buffer here must hold 8-byte addresses, not values";
    return NULL;
}

static bool get_buffer(const cb_site *site, PyObject *object, unsigned usage, Py_buffer *view) {
    bool wants_format = usage & (CB_WRITTEN | CB_ADDRESSES);
    /* PyBUF_INDIRECT tells a HostMemory that we hold on to the buffer. */
    int flags = PyBUF_INDIRECT | (wants_format ? PyBUF_FORMAT : 0);
    int failed = PyObject_GetBuffer(object, view, flags | PyBUF_ANY_CONTIGUOUS);
    if (failed && wants_format) {
        PyErr_Clear(); /* NumPy has no format for its dates and times */
        failed = PyObject_GetBuffer(object, view, PyBUF_ANY_CONTIGUOUS);
    }
    if (failed) {
        view->obj = NULL;
        return cb_reraise(site);
    }
    bool fills_bytes =
        usage & CB_FILLS_BYTES && PyBytes_Check(object) && site->call && !cb_is_safe(site->call);
    const char *reason = wants_format ? reason_to_refuse(view, usage, fills_bytes) : NULL;
    if (!reason)
        return true;
    PyBuffer_Release(view);
    return cb_raise(site, PyExc_TypeError, "%s", reason);
}

static Py_ssize_t lock_for_call(const cb_site *site, PyObject *object, unsigned usage, void *to) {
    Py_buffer *view = cb_defer(site->call, release_buffer, sizeof *view);
    if (!view || !get_buffer(site, object, usage, view))
        return -1;
    void *address = view->buf;
    /* Give CUDA scratch memory where a write would do harm: the interpreter shares every bytes
     * object of length 0 or 1, and nvJitLink writes a NUL into a log of size 0. */
    bool must_not_be_written = view->readonly ? view->len <= 1 : !view->len && usage & CB_TEXT;
    if (usage & CB_WRITTEN && must_not_be_written && !(address = cb_scratch(site->call, 2, 1, 1)))
        return -1;
    memcpy(to, &address, sizeof address);
    return view->len;
}

static void release_lock(PyObject *capsule) {
    Py_buffer *view = PyCapsule_GetPointer(capsule, NULL);
    PyBuffer_Release(view);
    PyMem_Free(view);
}

bool cb_is_buffer_lock(PyObject *object) {
    return PyMemoryView_Check(object) ||
           (PyCapsule_CheckExact(object) && PyCapsule_GetDestructor(object) == release_lock);
}

/* The lock is a memoryview, which the collector can traverse. For items that have no format,
 * such as NumPy's dates, it is a capsule. */
PyObject *cb_new_buffer_lock(PyObject *object) {
    if (PyCapsule_CheckExact(object) && cb_is_buffer_lock(object))
        return Py_NewRef(object);
    PyObject *lock = PyMemoryView_FromObject(object);
    if (lock)
        return lock;
    PyErr_Clear();
    Py_buffer *view = PyMem_Calloc(1, sizeof *view);
    if (!view)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(object, view, PyBUF_ANY_CONTIGUOUS) == 0 &&
        !(lock = PyCapsule_New(view, NULL, release_lock)))
        PyBuffer_Release(view);
    if (!lock)
        PyMem_Free(view);
    return lock;
}

static Py_ssize_t lock_for_keeps(const cb_site *site, PyObject *object, unsigned usage, void *to) {
    Py_buffer view;
    if (!get_buffer(site, object, usage, &view))
        return -1;
    memcpy(to, &view.buf, sizeof view.buf);
    PyObject *lock = cb_new_buffer_lock(object);
    bool kept = lock ? cb_keeps_add(site->keeps, to, object, lock) : cb_reraise(site);
    Py_XDECREF(lock);
    PyBuffer_Release(&view);
    return kept ? view.len : -1;
}

Py_ssize_t cb_lock_buffer(const cb_site *site, PyObject *object, unsigned usage, void *to) {
    return (site->keeps ? lock_for_keeps : lock_for_call)(site, object, usage, to);
}

cb_locked cb_what_is_locked(PyObject *lock) {
    Py_buffer buffer;
    if (PyCapsule_CheckExact(lock)) {
        buffer = *(Py_buffer *)PyCapsule_GetPointer(lock, NULL);
    } else if (PyObject_GetBuffer(lock, &buffer, PyBUF_FULL_RO) == 0) {
        PyBuffer_Release(&buffer);
    } else {
        PyErr_Clear();
        return (cb_locked){0};
    }
    return (cb_locked){buffer.buf, (size_t)buffer.len, buffer.readonly};
}

static bool is_ctypes_pointer(PyObject *object) {
    return cb_is_ctypes(object, "c_void_p") || cb_is_ctypes(object, "c_char_p") ||
           cb_is_ctypes(object, "_Pointer");
}

/* A size may count the NUL that follows the text, as C code's does. */
static bool store_text(const cb_site *site, PyObject *text, size_t size, void *to) {
    Py_ssize_t length = PyBytes_Check(text) ? PyBytes_Size(text) : 0;
    const char *bytes =
        PyBytes_Check(text) ? PyBytes_AsString(text) : PyUnicode_AsUTF8AndSize(text, &length);
    if (!bytes)
        return cb_reraise(site);
    memcpy(to, (const void *)&bytes, sizeof bytes);
    return size <= (size_t)length + 1 ? cb_site_keep(site, to, text)
                                      : cb_raise_short(site, "byte", (size_t)length, size);
}

static bool is_handle(PyObject *object) {
    return !cb_is_builtin_buffer(object) && cb_as_handle(object);
}

static bool use_host_memory(const cb_site *site, PyObject *object, unsigned usage) {
    if (is_handle(object))
        return cb_pin_or_keep_handle(site, object, NULL);
    /* CUDA copies kernel arguments during the call, so their table need not be kept. */
    return usage & CB_ADDRESSES || cb_note_buffer(site->call, object);
}

static bool store_host_buffer(const cb_site *site, PyObject *object, size_t size, unsigned usage,
                              void *to) {
    Py_ssize_t length = cb_lock_buffer(site, object, usage, to);
    if (length < 0 || (!site->keeps && !use_host_memory(site, object, usage)))
        return false;
    if (usage & CB_DEVICE_ONLY && !cb_hooks.is_pinned((uintptr_t)cb_read_pointer(to)))
        return cb_raise(site, PyExc_TypeError,
                        "the buffer is on the CPU, but must be on the GPU or pinned");
    if ((size_t)length < size)
        return cb_raise_short(site, "byte", (size_t)length, size);
    /* Plain bytes have no type of item and one dimension, so they agree with anything. */
    return PyBytes_CheckExact(object) || PyByteArray_CheckExact(object) || is_handle(object) ||
           cb_check_copy_end(site, object, NULL, size, usage);
}

bool cb_store_buffer(const cb_site *site, PyObject *object, size_t size, unsigned usage, void *to) {
    if (PyLong_CheckExact(object))
        return cb_store_integer(site, &cb_address, object, to);
    if (usage & CB_TEXT && !(usage & CB_WRITTEN) &&
        (PyBytes_Check(object) || PyUnicode_Check(object)))
        return store_text(site, object, size, to);
    if (cb_is_builtin_buffer(object))
        return store_host_buffer(site, object, size, usage, to);
    bool is_address = cb_is_address(object);
    /* Trying the array protocols is slow, so skip them unless GPU arrays are allowed or nothing
     * else fits. */
    bool may_be_array = usage & CB_ON_DEVICE ||
                        (!is_address && !(usage & CB_ADDRESSES) && !PyObject_CheckBuffer(object));
    int found = may_be_array && object != Py_None && !cb_as_handle(object)
                    ? cb_store_array(site, object, size, usage, to)
                    : 0;
    if (found)
        return found > 0;
    if (is_address)
        return store_address(site, object, to) && (!(usage & CB_TOUCHED) || !cb_as_handle(object) ||
                                                   cb_check_owner(site, object, size, usage));
    if (!PyObject_CheckBuffer(object))
        return cb_raise_type(site, "an address or a buffer", object);
    if (usage & CB_UNSIZED && is_ctypes_pointer(object))
        return cb_raise(site, PyExc_TypeError,
                        "a ctypes pointer would be taken as the 8 bytes that hold it; pass its "
                        ".value, or ctypes.addressof() for those bytes");
    return store_host_buffer(site, object, size, usage, to);
}
