/* Calls that destroy a handle or need it alone. */
#include "core/handles/handles.h"
#include "core/hooks.h"

typedef struct {
    cb_handle *handle; /* null if the argument is a plain number or a view */
    cb_handle *view;
    cb_exclusive_use use;
    const cb_type *type;
    uint64_t value;
    PyObject *attached;
} exclusive_record;

static void restore_attachments(const exclusive_record *record) {
    for (Py_ssize_t i = 0; i < PyList_Size(record->attached); i++)
        if (!cb_attach(record->type, record->value, PyList_GetItem(record->attached, i))) {
            PyErr_Clear();
            Py_INCREF(record->attached); /* CUDA may still use them */
        }
}

static void end_exclusive_use(cb_call *call, void *payload) {
    exclusive_record *record = payload;
    bool destroyed = call->succeeded && record->use != CB_ALONE;
    cb_state dead_flag = destroyed ? CB_DEAD : 0;
    cb_handle *handle = record->handle ? record->handle : record->view;
    if (handle && destroyed && record->use == CB_CLEAR)
        cb_write_bits(cb_handle_slot(handle), record->type->size, 0);
    if (record->handle && destroyed && CB_READ(handle->state) & CB_OWNER) {
        cb_hooks.destroyed(&handle->state);
        dead_flag = 0;
    }
    if (record->handle &&
        CB_ADD(handle->state, (cb_state)(dead_flag - CB_EXCLUSIVE)) == (CB_OWNER | CB_CLOSED))
        cb_hooks.closed_and_unpinned(&handle->state);
    if (record->attached && !destroyed)
        restore_attachments(record);
    Py_XDECREF(record->attached);
    Py_XDECREF((PyObject *)handle);
}

static bool begin_exclusive_use(const cb_site *site, PyObject *object, exclusive_record *record) {
    cb_handle *handle = Py_IS_TYPE(object, record->type->python)
                            ? (cb_handle *)Py_NewRef(object)
                            : cb_handle_in(record->type, object);
    if (!handle || handle->type != record->type) {
        Py_XDECREF((PyObject *)handle);
        return cb_store_handle(site, record->type, object, &record->value);
    }
    cb_state state = CB_READ(handle->state), unused = state & CB_OWNER;
    if (state & CB_PINS && CB_READ(handle->generation) != cb_generation)
        (void)CB_REPLACE(handle->state, state, state & ~(cb_state)CB_PINS);
    if (cb_is_view(handle)) {
        record->view = handle;
    } else if (CB_REPLACE(handle->state, unused, unused | CB_EXCLUSIVE)) {
        record->handle = handle;
    } else {
        cb_refuse_handle(site, handle);
        Py_DECREF(handle);
        return false;
    }
    record->value = cb_handle_value(handle);
    return true;
}

uint64_t cb_in_exclusive(cb_call *call, int index, const cb_type *type, cb_exclusive_use use) {
    if (call->stopped)
        return 0;
    exclusive_record *record = cb_defer(call, end_exclusive_use, sizeof *record);
    if (!cb_proceed(call, record))
        return 0;
    record->type = type;
    record->use = use;
    if (!cb_proceed(call, begin_exclusive_use(CB_ARGUMENT(call, index), call->args[index], record)))
        return 0;
    /* Take the attachments now: once the handle is destroyed, CUDA may give its value to another
     * thread. */
    if (use != CB_ALONE)
        record->attached = cb_take_attached(type, record->value);
    if (use != CB_ALONE && record->handle && CB_READ(record->handle->state) & CB_OWNER)
        cb_hooks.freeing(call, index);
    return cb_note_value(call, index, record->value);
}
