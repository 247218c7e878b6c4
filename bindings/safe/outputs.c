/* After a successful safe call: makes owners for the outputs, and links them to their parents. */
#include "core/callbacks/callbacks.h"
#include "core/calls/memory_notes.h"
#include "core/structs/structs.h"
#include "core/values/buffers.h"
#include "safe/owners.h"

bool cb_set_up_resource(cb_resource *resource, cb_call *call) {
    return !cb_resource_hooks.created || cb_resource_hooks.created(resource, call);
}

static bool keep_pinned(cb_state *state, void *resource) {
    const cb_owner *owner = cb_owner_with_state(state);
    return !owner || cb_add_parent(resource, cb_retain(owner->resource));
}

/* A resource that was described by a struct keeps all that the struct names. */
static bool keep_described(cb_call *call, cb_resource *resource) {
    bool ok = cb_each_pin(call, keep_pinned, resource);
    for (const cb_memory_note *memory = call->memory; ok && memory; memory = memory->next) {
        if (!memory->on_device || !cb_resource_hooks.borrow_array)
            continue;
        PyObject *owner = cb_resource_hooks.borrow_array(memory->object);
        ok = owner && cb_add_parent(resource, cb_retain_argument(owner));
        Py_XDECREF(owner);
    }
    return ok;
}

bool cb_keep_input(cb_resource *resource, PyObject *object) {
    if (!cb_add_parent(resource, cb_retain_argument(object)))
        return false;
    if (cb_as_handle(object) || cb_is_address(object))
        return true;
    resource->keep = PyObject_CheckBuffer(object) ? cb_new_buffer_lock(object) : Py_NewRef(object);
    cb_track_for_cycles(resource);
    return resource->keep;
}

static bool link_destroy_argument(cb_resource *resource, int index, PyObject *object) {
    cb_resource *parent = NULL;
    if (index != resource->destroyer->stream)
        parent = cb_retain_argument(object);
    else if (!cb_retain_stream(resource->destroyer->stream_type, object, resource->arguments[index],
                               &parent))
        return cb_keep_stream_object(resource, object);
    return cb_add_parent(resource, parent);
}

static bool link_parents(cb_call *call, const cb_product *product, cb_resource *resource) {
    PyObject *parent = product->parent == CB_NONE ? NULL : call->args[product->parent];
    if (product->input != CB_NONE &&
        (!cb_keep_input(resource, call->args[product->input]) || !cb_keep_spans_around(resource)))
        return false;
    if (parent && !(cb_as_struct(parent) ? keep_described(call, resource)
                                         : cb_add_parent(resource, cb_retain_argument(parent))))
        return false;
    for (int i = 0; i < product->destroyer->function->parameter_count; i++)
        if (product->arguments[i] != CB_ITSELF &&
            !link_destroy_argument(resource, i, call->args[product->arguments[i]]))
            return false;
    return true;
}

static cb_resource *new_resource(cb_call *call, const cb_product *product, uint64_t value) {
    const cb_destroyer *destroyer = product->destroyer;
    cb_resource *resource = cb_new_resource(product->kind, value);
    if (!resource)
        return NULL;
    for (int i = 0; i < destroyer->function->parameter_count; i++)
        resource->arguments[i] =
            product->arguments[i] == CB_ITSELF ? value : call->values[product->arguments[i]];
    uint64_t end = value + (destroyer->span == CB_NONE ? 0 : resource->arguments[destroyer->span]);
    if (end > value) /* a search could never find a span that is empty or wraps around */
        resource->span = (cb_span){value, end, NULL};
    /* An empty allocation is open, but there is nothing to free. */
    resource->destroyer = value || product->kind->type->traits & CB_PORTABLE ? destroyer : NULL;
    return resource;
}

static PyObject *own(cb_call *call, const cb_product *product, uint64_t value) {
    cb_resource *resource = new_resource(call, product, value);
    if (!resource)
        return NULL;
    if (product->is_shared && !(resource->import = cb_import_of(call))) {
        PyMem_Free(resource); /* another import may be using it */
        return PyErr_NoMemory();
    }
    if (resource->destroyer &&
        (!link_parents(call, product, resource) || !cb_set_up_resource(resource, call))) {
        cb_release(resource, CB_WARN);
        return NULL;
    }
    cb_owner *owner = (cb_owner *)cb_new_owner(product->kind->type, value, resource, false);
    if (!owner)
        return NULL;
    if (resource->destroyer)
        cb_register(resource, value);
    if (product->size[0] == CB_NONE)
        cb_measure(owner);
    if (resource->keep && cb_is_buffer_lock(resource->keep))
        owner->is_read_only = cb_what_is_locked(resource->keep).is_read_only;
    return (PyObject *)owner;
}

PyObject *cb_owner_for_part(cb_part *part) {
    if (cb_resource_hooks.find_whole && !cb_resource_hooks.find_whole(part))
        return NULL;
    cb_resource *whole = part->whole             ? part->whole
                         : part->source_resource ? cb_retain(part->source_resource)
                                                 : cb_retain_by_value(part->type, part->value);
    part->whole = NULL;
    return cb_new_owner(part->type, part->value, whole, true);
}

static PyObject *borrow_one(const cb_product *product, cb_part *part, uint64_t value) {
    cb_resource *parent = part->source_resource;
    if (parent && product->kind->is_explicit && parent->value != value)
        return cb_new_borrower(product->kind, value, cb_retain(parent), NULL);
    part->value = value;
    return cb_owner_for_part(part);
}

static uint64_t output_value(PyObject *output) {
    cb_handle *handle = cb_as_handle(output);
    return handle ? handle->value : PyLong_AsUnsignedLongLong(output);
}

/* `output` is a handle or a list of handles. Gives the borrowed owner, or the list of them. */
static PyObject *borrow_output(cb_call *call, const cb_product *product, PyObject *output) {
    cb_part part = {.type = product->kind->type,
                    .source_type = product->parent_type,
                    .source = call->values[product->parent],
                    .source_resource = cb_retain_argument(call->args[product->parent])};
    bool is_list = PyList_CheckExact(output);
    PyObject *result =
        is_list ? Py_NewRef(output) : borrow_one(product, &part, output_value(output));
    for (Py_ssize_t i = 0; is_list && result && i < PyList_Size(output); i++) {
        PyObject *owner = borrow_one(product, &part, output_value(PyList_GetItem(output, i)));
        if (!owner || PyList_SetItem(output, i, owner) < 0)
            Py_CLEAR(result);
    }
    /* The GPU's address for host memory has as many bytes behind it. */
    const cb_owner *host = cb_as_owner(call->args[product->parent]);
    if (result && !is_list && host && host->handle.type == &cb_host_memory &&
        part.type->traits & CB_ARRAY_PROTOCOL)
        ((cb_owner *)result)->size = host->size;
    cb_release(part.source_resource, CB_WARN);
    return result;
}

static void note_size(const cb_call *call, const cb_product *product, cb_owner *owner) {
    if (product->size[0] == CB_NONE)
        return;
    owner->size = 1;
    for (int i = 0; i < 2 && product->size[i] != CB_NONE; i++)
        owner->size *= product->size[i] < CB_OUTPUT_0
                           ? call->values[product->size[i]]
                           : output_value(call->outputs[product->size[i] - CB_OUTPUT_0]);
}

/* Loans are in the registry under their stream, as resources of no kind. */
static bool is_loan(const cb_resource *resource, const void *Py_UNUSED(nothing)) {
    return !resource->kind;
}

static uint64_t loan_key(uint64_t stream) {
    return cb_resource_hooks.identify_stream ? cb_resource_hooks.identify_stream(stream) : stream;
}

cb_resource *cb_take_loan(uint64_t stream) {
    cb_lock_registry();
    cb_resource *loan = cb_search(loan_key(stream), is_loan, NULL);
    if (loan)
        cb_unregister(loan);
    cb_unlock_registry();
    return loan;
}

static bool begin_loan(cb_call *call, const cb_safe_function *function) {
    uint64_t stream = call->values[function->lent_to];
    cb_release(cb_take_loan(stream), CB_WARN);
    cb_resource *loan = cb_new_resource(NULL, call->values[function->lent]);
    if (!loan)
        return false;
    cb_resource *lent = cb_retain_argument(call->args[function->lent]);
    cb_add_parent(loan, lent ? lent : cb_retain_by_value(function->lent_type, loan->value));
    cb_register(loan, loan_key(stream));
    return true;
}

static bool own_input(cb_call *call, const cb_product *product) {
    call->has_extra_output = true;
    cb_owner *owner = (cb_owner *)own(call, product, call->values[product->input]);
    if (!(call->outputs[0] = (PyObject *)owner))
        return false;
    note_size(call, product, owner);
    cb_watch_for_discard(call, owner);
    return true;
}

/* The owner is for the address in the struct's first member, and is stored in that member. */
static bool own_member(cb_call *call, const cb_product *product, cb_struct *output) {
    PyObject *owner = own(call, product, (uintptr_t)cb_read_pointer(output->data));
    bool assigned = owner && cb_assign_member(output, output->type->members, owner);
    Py_XDECREF(owner);
    return assigned;
}

static bool produce(cb_call *call, const cb_product *product, const cb_resource *loan) {
    if (product->position == CB_NONE)
        return own_input(call, product);
    PyObject **output = &call->outputs[product->position], *plain = *output;
    if (!Py_IS_TYPE(plain, product->kind->type->python) && cb_as_struct(plain))
        return own_member(call, product, (cb_struct *)plain);
    if (!product->destroyer)
        *output = borrow_output(call, product, plain);
    else if (loan && loan->value == output_value(plain))
        *output = cb_new_owner(product->kind->type, loan->value, cb_retain(loan->parents[0]), true);
    else
        *output = own(call, product, output_value(plain));
    Py_DECREF(plain);
    if (*output && !PyList_CheckExact(*output))
        note_size(call, product, (cb_owner *)*output);
    return *output;
}

static void settle_lifetimes(cb_call *call, const cb_safe_function *function) {
    bool may_end_loan = function->product_count && function->products->unless_lent;
    cb_resource *loan = may_end_loan ? cb_take_loan((uintptr_t)call->stream) : NULL;
    bool ok = true;
    for (int i = 0; ok && i < function->product_count; i++)
        ok = cb_proceed(call, produce(call, &function->products[i], loan));
    if (ok && function->holding.type)
        ok = cb_proceed(call, cb_hold(call, &function->holding));
    if (ok && function->lent != CB_NONE)
        cb_proceed(call, begin_loan(call, function));
    cb_release(loan, CB_WARN);
}

/* For a callback that lives as long as a handle: tells the collector that the resource keeps it. */
static void show_callback(cb_call *call) {
    cb_bound_callback *first = call->callback;
    do {
        const cb_callback *callback = call->callback->callback;
        cb_resource *resource = cb_retain_by_value(callback->handle_type, callback->handle);
        cb_proceed(call, cb_show_callback(resource, call));
        cb_release(resource, CB_WARN);
    } while ((call->callback = call->callback->next) != first);
}

static bool is_no_owner(cb_state *state, void *Py_UNUSED(context)) {
    return !cb_owner_with_state(state);
}

/* Owners and arrays are kept in a status module's call too. Plain values change nothing there. */
static void hold_in_status_call(cb_call *call, const cb_safe_function *function) {
    if (function && function->holding.type &&
        (call->memory || !cb_each_pin(call, is_no_owner, NULL)))
        cb_proceed(call, cb_hold(call, &function->holding));
}

static void make_owners(cb_call *call) {
    const cb_safe_function *function = call->function->cache->lifetimes;
    if (!call->succeeded || call->stopped)
        return;
    if (call->mode != CB_SAFE_CALL) {
        hold_in_status_call(call, function);
        return;
    }
    if (function)
        settle_lifetimes(call, function);
    if (!call->stopped && call->callback)
        show_callback(call);
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.make_owners = make_owners;
}
