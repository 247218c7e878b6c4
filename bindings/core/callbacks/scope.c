/* Who keeps a callback's registration, and so how long it can be called. */
#include "core/callbacks/callbacks.h"
#include "core/handles/handles.h"

void cb_follow(cb_callback *leader, PyObject *lease) {
    if (PyList_Append(leader->leases, lease) < 0) {
        PyErr_Clear();
        Py_INCREF(lease);
    }
}

/* The callback holds its own lease: it ends after its one call, or else never. */
void cb_scope_once(cb_call *call) {
    if (call->callback)
        cb_follow(call->callback->callback, call->callback->lease);
}

void cb_scope_handle(cb_call *call, const cb_type *type, uint64_t handle) {
    if (!call->callback || call->callback->is_held)
        return;
    call->callback->callback->handle = handle;
    call->callback->callback->handle_type = type;
    if (call->stopped || !cb_proceed(call, cb_attach(type, handle, call->callback->lease)))
        Py_INCREF(call->callback->lease);
}
