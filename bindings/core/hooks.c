/* The defaults of cb_hooks, and the functions that the layers add to the module _native. */
#include "core/hooks.h"

#include "core/callbacks/callbacks.h"
#include "core/calls/wrapper.h"
#include "core/values/buffers.h"

static void ignore_call(cb_call *Py_UNUSED(call)) {}

static bool store_address_table(const cb_site *site, PyObject *object, void *to) {
    return cb_store_buffer(site, object, 0, CB_ADDRESSES, to);
}

static void *convert_address_table(cb_call *call, int index, int Py_UNUSED(kernel)) {
    return cb_convert_buffer(call, index, 0, CB_ADDRESSES);
}

static void scope_once(cb_call *call, void *Py_UNUSED(handle)) {
    cb_scope_once(call);
}

static bool is_never_pinned(uint64_t Py_UNUSED(address)) {
    return false;
}

static uint64_t no_stream(cb_call *Py_UNUSED(call)) {
    return 0;
}

/* The other entries are reached only through owners, and the layer that makes owners sets them. */
struct cb_hooks cb_hooks = {
    .after_entry = ignore_call,
    .make_owners = ignore_call,
    .stream_to_order = no_stream,
    .store_kernel_params = store_address_table,
    .store_launch_extra = store_address_table,
    .convert_kernel_params = convert_address_table,
    .is_pinned = is_never_pinned,
    .scope_stream = scope_once,
    .scope_graph = scope_once,
    .scope_node = scope_once,
};

_Atomic unsigned cb_deferred_work;
unsigned cb_generation;

static cb_method_list *method_lists;

void cb_register_methods(cb_method_list *list) {
    list->next = method_lists;
    method_lists = list;
}

int cb_add_registered_methods(PyObject *module) {
    for (const cb_method_list *list = method_lists; list; list = list->next)
        if (PyModule_AddFunctions(module, list->methods) < 0)
            return -1;
    return 0;
}
