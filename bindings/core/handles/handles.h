/* A handle is an integer with a C type: an opaque pointer such as CUstream, a scalar such as
 * CUdeviceptr, or a function's address.
 *
 * A handle made with `_ptr` is a view: its value lies in someone else's memory. A handle can
 * have attachments, which are objects that stay alive until it is destroyed. */
#pragma once

#include "core/values/values.h"

typedef struct {
    PyObject ob_base;
    cb_state state;      /* changed with CB_ADD and CB_REPLACE */
    unsigned generation; /* cb_generation at the time that it was pinned */
    const cb_type *type;
    uint64_t value; /* of a view: the address of the value */
} cb_handle;

extern PyTypeObject *cb_handle_base;

bool cb_make_handle_base(void);
bool cb_make_handle_class(cb_type *type, const char *module);
bool cb_make_alias_metaclass(void);
bool cb_make_alias_class(cb_alias *alias, const char *module);

/* A cache of our own classes of handles, since a call asks about several objects. */
extern PyTypeObject *cb_handle_classes[256];
bool cb_is_handle_class(PyTypeObject *class);

static inline PyTypeObject **cb_place_of_class(const PyTypeObject *class) {
    return &cb_handle_classes[(uintptr_t) class * 0x9E3779B97F4A7C15U >> 56];
}

/* Null unless `object` is one of our handles. */
__attribute__((nonnull)) static inline cb_handle *cb_as_handle(PyObject *object) {
    PyTypeObject *class = Py_TYPE(object);
    bool is_handle = CB_READ(*cb_place_of_class(class)) == class ||
                     (class != &PyLong_Type && cb_is_handle_class(class));
    return is_handle ? (cb_handle *)object : NULL;
}

/* numbers.c: handles with CB_NUMBER, which compare and compute as ints. */
extern PyTypeObject *cb_number_base;
bool cb_make_number_base(void);

static inline bool cb_is_number(PyObject *object) {
    return PyObject_TypeCheck(object, cb_number_base);
}

static inline bool cb_is_view(const cb_handle *handle) {
    return CB_READ(handle->state) & CB_VIEW;
}

static inline bool cb_has_state(cb_handle *handle) {
    return handle->type->kind == CB_OPAQUE || !Py_IS_TYPE(&handle->ob_base, handle->type->python);
}

static inline void *cb_handle_slot(cb_handle *handle) {
    return cb_is_view(handle) ? (void *)handle->value : &handle->value;
}

static inline uint64_t cb_handle_value(cb_handle *handle) {
    return cb_read_bits(cb_handle_slot(handle), handle->type->size, handle->type->is_signed);
}

static inline PyObject *cb_new_handle(const cb_type *type, uint64_t value) {
    cb_handle *handle = PyObject_Malloc(sizeof *handle);
    if (!handle)
        return PyErr_NoMemory();
    handle->state = 0;
    handle->type = type;
    handle->value = value;
    return PyObject_Init((PyObject *)handle, type->python);
}

/* What Python gets for a value from CUDA: a handle, or for CB_AS_INT an int with a handle
 * inside. */
PyObject *cb_handle_for(const cb_type *type, uint64_t value);

/* A new reference to `object` if it is a handle, or to the handle inside a CB_AS_INT int.
 * Otherwise null, with no exception. */
cb_handle *cb_handle_in(const cb_type *type, PyObject *object);

/* Pins the handle unless it is a view, in exclusive use, dead or closed. */
static inline bool cb_try_pin(cb_handle *handle) {
    cb_state state = CB_READ(handle->state);
    if (!(state & CB_PINS))
        CB_WRITE(handle->generation, cb_generation);
    while (CB_LIKELY(!(state & ~(CB_PINS | CB_OWNER))))
        if (CB_REPLACE(handle->state, state, state + 1))
            return true;
    return false;
}

/* Pins the handle for the site's call, or has the site keep it for the value stored at `at`.
 * A dead handle stops the call with the invalid-handle status. */
bool cb_pin_or_keep_handle(const cb_site *site, PyObject *handle, void *at);

/* Reports why the handle could not be pinned, by an exception or a status. Returns false. */
bool cb_refuse_handle(const cb_site *site, const cb_handle *handle);

/* For a device pointer, of which the call touches `size` bytes if the usage says so. */
bool cb_store_memory(const cb_site *site, const cb_type *type, PyObject *object, size_t size,
                     unsigned usage, void *to);

static inline bool cb_store_handle(const cb_site *site, const cb_type *type, PyObject *object,
                                   void *to) {
    return cb_store_memory(site, type, object, 0, 0, to);
}

typedef enum {
    CB_ALONE,   /* no other call may use the handle meanwhile */
    CB_DESTROY, /* like CB_ALONE, and a success marks the handle dead */
    CB_CLEAR,   /* like CB_DESTROY, and a success also sets the handle to null */
} cb_exclusive_use;

uint64_t cb_in_exclusive(cb_call *call, int index, const cb_type *type, cb_exclusive_use use);

/* Keeps `object` alive until the handle with this value is destroyed through these bindings. */
bool cb_attach(const cb_type *type, uint64_t value, PyObject *object);
/* A new reference to the list of a handle's attachments. Null, with no exception, if it has
 * none. */
PyObject *cb_attached(const cb_type *type, uint64_t value);
/* Like cb_attached, but also removes the attachments from the handle. */
PyObject *cb_take_attached(const cb_type *type, uint64_t value);

/* The compiler's or linker's log as a str, or None if it cannot be had. Never raises. */
PyObject *cb_read_log(const cb_type *type, PyObject *handle);

/* For a handle that a failed call has made: returns its log in its place, and destroys it. */
void cb_return_log_and_destroy(cb_call *call, int position, const cb_type *type, uint64_t value,
                               const cb_function *destroy);

/* events.c */

/* Stores the handle of another library's event. Gives 1, or 0 for another object, or -1. */
int cb_store_event(const cb_site *site, PyObject *object, void *to);
/* Lets a graph's node keep such an event. */
bool cb_note_event(const cb_site *site, PyObject *event);
