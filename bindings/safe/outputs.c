/* After a successful call: owners for what it made, and the links that keep others alive. */
#include "core/structs/structs.h"
#include "core/values/buffers.h"
#include "safe/owners.h"

#include <stdlib.h>

bool cb_set_up_resource(cb_resource *resource, cb_call *call) {
    return !cb_resource_hooks.created || cb_resource_hooks.created(resource, call);
}

typedef struct {
    cb_resource *holder;
    uint64_t except_from_capture;
} holding;

static bool hold_pinned(cb_state *state, void *context) {
    const holding *hold = context;
    const cb_owner *owner = cb_owner_with_state(state);
    cb_resource *resource = owner ? owner->resource : NULL;
    /* A graph refers to no stream, and memory of its own capture is freed by its own nodes. */
    if (!resource || owner->handle.type->traits & CB_STREAM_PROTOCOL ||
        (resource->capture_id && resource->capture_id == hold->except_from_capture))
        return true;
    return cb_keep_resource(hold->holder, resource);
}

bool cb_hold_call_owners(cb_call *call, cb_resource *holder, uint64_t except_from_capture) {
    return cb_each_pin(call, hold_pinned, &(holding){holder, except_from_capture});
}

bool cb_keep_input(cb_resource *resource, PyObject *object) {
    if (!cb_add_parent(resource, cb_retain_argument(object)))
        return false;
    if (cb_as_handle(object) || PyLong_Check(object) || !PyObject_CheckBuffer(object))
        return true;
    return (resource->keep = cb_new_buffer_lock(object)) != NULL;
}

static bool link_destroy_argument(cb_resource *resource, int index, PyObject *object) {
    cb_resource *parent = NULL;
    if (index != resource->destroyer->stream)
        parent = cb_retain_argument(object);
    else if (!cb_retain_stream(resource->destroyer->stream_type, object, resource->arguments[index],
                               &parent))
        return false;
    return cb_add_parent(resource, parent);
}

static bool link_relatives(cb_call *call, const cb_product *product, cb_resource *resource) {
    PyObject *parent = product->parent == CB_NONE ? NULL : call->args[product->parent];
    if (product->input != CB_NONE && !cb_keep_input(resource, call->args[product->input]))
        return false;
    if (parent && !(cb_as_struct(parent) ? cb_hold_call_owners(call, resource, 0)
                                         : cb_add_parent(resource, cb_retain_argument(parent))))
        return false;
    for (int i = 0; i < product->destroyer->function->parameter_count; i++)
        if (product->arguments[i] != CB_ITSELF &&
            !link_destroy_argument(resource, i, call->args[product->arguments[i]]))
            return false;
    cb_resource *model =
        product->holds_like == CB_NONE ? NULL : cb_retain_argument(call->args[product->holds_like]);
    bool held = !model || cb_keep_resource(resource, model);
    cb_release(model, CB_WARN);
    return held;
}

static cb_resource *new_resource(cb_call *call, const cb_product *product, uint64_t value) {
    const cb_destroyer *destroyer = product->destroyer;
    cb_resource *resource = cb_new_resource(product->kind, value);
    if (!resource)
        return NULL;
    for (int i = 0; i < destroyer->function->parameter_count; i++)
        resource->arguments[i] =
            product->arguments[i] == CB_ITSELF ? value : call->values[product->arguments[i]];
    /* An empty allocation is open, but there is nothing to free. */
    resource->destroyer = value || product->kind->type->traits & CB_PORTABLE ? destroyer : NULL;
    return resource;
}

static PyObject *own(cb_call *call, const cb_product *product, uint64_t value) {
    cb_resource *resource = new_resource(call, product, value);
    if (!resource)
        return NULL;
    if (product->is_shared && !(resource->import = cb_import_of(call))) {
        free(resource); /* another import may be using it */
        return PyErr_NoMemory();
    }
    if (resource->destroyer &&
        (!cb_set_up_resource(resource, call) || !link_relatives(call, product, resource))) {
        cb_release(resource, CB_WARN);
        return NULL;
    }
    if (resource->destroyer)
        cb_register(resource, value);
    cb_owner *owner = (cb_owner *)cb_new_owner(product->kind->type, value, resource, false);
    if (owner && value && product->size != CB_NONE) {
        owner->size = call->values[product->size];
        owner->is_read_only = resource->keep && cb_what_is_locked(resource->keep).is_read_only;
    }
    return (PyObject *)owner;
}

static PyObject *owner_for(cb_call *call, const cb_product *product, uint64_t value) {
    if (product->destroyer)
        return own(call, product, value);
    cb_resource *parent = cb_retain_argument(call->args[product->parent]);
    if (!parent || !product->kind->is_explicit || parent->value == value)
        return cb_new_owner(product->kind->type, value, parent, true);
    return cb_new_borrower(product->kind, value, parent, NULL);
}

static uint64_t output_value(PyObject *output) {
    cb_handle *handle = cb_as_handle(output);
    return handle ? handle->value : PyLong_AsUnsignedLongLong(output);
}

static bool replace_items(cb_call *call, const cb_product *product, PyObject *list) {
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        PyObject *owner = owner_for(call, product, output_value(PyList_GetItem(list, i)));
        if (!owner || PyList_SetItem(list, i, owner) < 0)
            return false;
    }
    return true;
}

/* Loans are in the registry under their stream, as resources of no kind. */
static bool is_loan(const cb_resource *resource, const void *Py_UNUSED(nothing)) {
    return !resource->kind;
}

static cb_resource *end_loan(uint64_t stream) {
    cb_lock_registry();
    cb_resource *loan = cb_search(stream, is_loan, NULL);
    if (loan)
        cb_unregister(loan);
    cb_unlock_registry();
    return loan;
}

static bool begin_loan(cb_call *call, const cb_safe_function *function) {
    uint64_t stream = call->values[function->lent_to];
    cb_release(end_loan(stream), CB_WARN);
    cb_resource *loan = cb_new_resource(NULL, call->values[function->lent]);
    if (!loan)
        return false;
    cb_add_parent(loan, cb_retain_argument(call->args[function->lent]));
    cb_register(loan, stream);
    return true;
}

static bool produce(cb_call *call, const cb_product *product, const cb_resource *loan) {
    if (product->position == CB_NONE) {
        call->has_extra_output = true;
        PyObject *owner = own(call, product, call->values[product->input]);
        return (call->outputs[0] = owner);
    }
    PyObject **output = &call->outputs[product->position];
    if (PyList_CheckExact(*output))
        return replace_items(call, product, *output);
    uint64_t value = output_value(*output);
    PyObject *owner = loan && loan->value == value ? cb_new_owner(product->kind->type, value,
                                                                  cb_retain(loan->parents[0]), true)
                                                   : owner_for(call, product, value);
    Py_DECREF(*output);
    return (*output = owner);
}

static bool hold_in_argument(cb_call *call, int index) {
    cb_resource *holder = cb_retain_argument(call->args[index]);
    bool held = !holder || !holder->kind->holds || cb_hold_call_owners(call, holder, 0);
    cb_release(holder, CB_WARN);
    return held;
}

static void settle_lifetimes(cb_call *call, const cb_safe_function *function) {
    bool may_end_loan = function->product_count && function->products->unless_lent;
    cb_resource *loan = may_end_loan && !call->stopped ? end_loan((uintptr_t)call->stream) : NULL;
    bool ok = call->succeeded && !call->stopped;
    for (int i = 0; ok && i < function->product_count; i++)
        ok = cb_proceed(call, produce(call, &function->products[i], loan));
    if (ok && function->held_by != CB_NONE)
        ok = cb_proceed(call, hold_in_argument(call, function->held_by));
    if (ok && function->lent != CB_NONE)
        cb_proceed(call, begin_loan(call, function));
    cb_release(loan, CB_WARN);
}

static void make_owners(cb_call *call) {
    if (call->function->cache->lifetimes)
        settle_lifetimes(call, call->function->cache->lifetimes);
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.make_owners = make_owners;
}
