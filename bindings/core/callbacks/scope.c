/* Who keeps a callback's lease, and so how long the callback can be called. */
#include "core/callbacks/callbacks.h"
#include "core/handles/handles.h"

void cb_give_lease(cb_callback *leader, PyObject *lease) {
    if (PyList_Append(leader->leases, lease) < 0) {
        PyErr_Clear();
        Py_INCREF(lease);
    }
}

/* The callback keeps its own lease. So it ends after its first call if it is `once`, or else
 * never. */
void cb_scope_once(cb_call *call) {
    if (call->callback)
        cb_give_lease(call->callback->callback, call->callback->lease);
}

void cb_scope_handle(cb_call *call, const cb_type *type, uint64_t handle) {
    if (!call->callback || call->callback->is_held)
        return;
    call->callback->callback->handle = handle;
    call->callback->callback->handle_type = type;
    if (call->stopped || !cb_proceed(call, cb_attach(type, handle, call->callback->lease)))
        Py_INCREF(call->callback->lease);
}
