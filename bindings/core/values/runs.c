/* Tight loops for the usual items of a list. A run is a stretch of items of one class. An item that
 * is unusual or wrong ends it, and is left to cb_store, which has the messages. */
#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/support/twins.h"
#include "core/values/lists.h"

/* So that each kind of item gets a loop with no call of ours, whose state stays in registers. */
#define INLINED __attribute__((always_inline)) static inline

typedef struct {
    const cb_site *site;
    const cb_type *type;
    PyObject *items;
    PyTypeObject *class;
    size_t first, count;
    char *to;
    const cb_twin *twin;
    size_t size;    /* of an item */
    cb_held *held;  /* the call's next free place, in a run that holds its items */
    cb_state flags; /* of all the handles that it has pinned */
} run;

typedef enum {
    FAILED, /* with an exception */
    NEEDS_SLOW_PATH,
    STORED,
    HELD, /* stored, and the call has taken over the reference */
} outcome;

typedef outcome storer(run *self, PyObject *object, char *to);

/* A new reference. Null if the list has shrunk. */
INLINED PyObject *item_at(PyObject *items, bool is_list, size_t index) {
    PyObject *object = is_list ? cb_list_item(items, (Py_ssize_t)index)
                               : Py_NewRef(cb_tuple_item(items, (Py_ssize_t)index));
    if (!CB_LIKELY(object))
        PyErr_Clear();
    return object;
}

INLINED size_t store_each(run *self, storer *store) {
    bool is_list = PyList_CheckExact(self->items);
    size_t i = self->first;
    for (PyObject *object; i < self->count && (object = item_at(self->items, is_list, i)); i++) {
        outcome result = CB_LIKELY(Py_IS_TYPE(object, self->class))
                             ? store(self, object, self->to + i * self->size)
                             : NEEDS_SLOW_PATH;
        if (result != HELD)
            Py_DECREF(object);
        if (!CB_LIKELY(result >= STORED))
            return result == FAILED ? self->count : i;
    }
    return i;
}

INLINED size_t copy_each(run self, storer *store) {
    return store_each(&self, store);
}

INLINED size_t hold_each(run self, storer *store) {
    cb_call *call = self.site->call;
    if (!cb_make_room_to_hold(call, self.count - self.first))
        return self.count;
    self.held = call->held->next;
    size_t next = store_each(&self, store);
    call->held->next = self.held;
    call->is_watched |= (self.flags & CB_OWNER) != 0;
    return next;
}

INLINED outcome store_int(run *self, PyObject *object, char *to) {
    uint64_t bits;
    if (!CB_LIKELY(cb_fitting_int(object, self->type, &bits)))
        return NEEDS_SLOW_PATH;
    cb_write_bits(to, self->size, bits);
    return STORED;
}

INLINED outcome store_scalar(run *self, PyObject *object, char *to) {
    const cb_handle *handle = (const cb_handle *)object;
    if (!CB_LIKELY(!cb_is_view(handle)))
        return NEEDS_SLOW_PATH;
    cb_write_bits(to, self->size, handle->value);
    return STORED;
}

INLINED outcome store_pinned(run *self, PyObject *object, char *to) {
    cb_handle *handle = (cb_handle *)object;
    if (!CB_LIKELY(cb_try_pin(handle)))
        return NEEDS_SLOW_PATH;
    self->flags |= CB_READ(handle->state);
    *self->held++ = (cb_held){object, &handle->state};
    cb_write_bits(to, self->size, handle->value);
    return HELD;
}

INLINED outcome store_struct(run *self, PyObject *object, char *to) {
    cb_struct *given = (cb_struct *)object, *root = given->root;
    cb_lock(&root->lock);
    bool is_plain = !root->keeps.count;
    if (CB_LIKELY(is_plain))
        memcpy(to, given->data, self->size);
    cb_unlock(&root->lock);
    return is_plain ? STORED : NEEDS_SLOW_PATH;
}

/* For structs that keep something, which is usually an owner of memory. */
INLINED outcome store_pinned_struct(run *self, PyObject *object, char *to) {
    cb_struct *given = (cb_struct *)object;
    cb_call *call = self->site->call;
    if (!CB_HAS_GIL && !cb_pin_root(call, given->root)) /* it must not change until it is copied */
        return FAILED;
    if (!CB_LIKELY(cb_pin_kept_handles(call, given->root, self->type, given->data)))
        return NEEDS_SLOW_PATH;
    memcpy(to, given->data, self->size);
    return STORED;
}

static outcome fail(const cb_site *site) {
    cb_reraise(site);
    return FAILED;
}

INLINED outcome store_twin_number(run *self, PyObject *object, char *to) {
    PyObject *number = self->twin->to_int(object);
    if (!CB_LIKELY(number))
        return fail(self->site);
    outcome result = PyLong_CheckExact(number) ? store_int(self, number, to) : NEEDS_SLOW_PATH;
    Py_DECREF(number);
    return result;
}

/* The copy may point into memory that the object owns. */
INLINED outcome store_twin_struct(run *self, PyObject *object, char *to) {
    void *data;
    if (cb_take_address(PyObject_CallFunctionObjArgs(self->twin->get_ptr, object, NULL), &data) < 0)
        return fail(self->site);
    if (!CB_LIKELY(data))
        return NEEDS_SLOW_PATH;
    memcpy(to, data, self->size);
    *self->held++ = (cb_held){object, NULL};
    return HELD;
}

static inline size_t store_structs(run self) {
    if (!cb_can_copy_structs(self.site, self.type))
        return self.first;
    if (self.class == self.type->python) {
        self.first = copy_each(self, store_struct);
        return self.first < self.count && cb_holds_anything(self.type)
                   ? copy_each(self, store_pinned_struct)
                   : self.first;
    }
    if (!(self.twin = cb_twin_of(self.class, self.type)) || !self.twin->get_ptr)
        return self.first;
    self.site->call->has_raw_table = true;
    return hold_each(self, store_twin_struct);
}

static bool takes_ints(const cb_type *type) {
    return type->kind == CB_INTEGER || type->kind == CB_ENUM || type->kind == CB_SCALAR ||
           type->kind == CB_OPAQUE || type->kind == CB_ADDRESS;
}

static inline size_t store_objects(run self) {
    const cb_site *site = self.site;
    const cb_type *type = self.type;
    bool is_own = self.class == type->python;
    if (self.class == &PyLong_Type || (is_own && type->kind == CB_ENUM))
        return takes_ints(type) && !(site->keeps && type->traits & CB_STREAM_PROTOCOL)
                   ? copy_each(self, store_int)
                   : self.first;
    if (type->kind == CB_STRUCT)
        return store_structs(self);
    if (type->kind == CB_SCALAR && is_own)
        return copy_each(self, store_scalar);
    if ((type->kind != CB_SCALAR && type->kind != CB_OPAQUE) || site->keeps || !site->call)
        return self.first;
    if (is_own || self.class == type->owner_class || self.class == CB_READ(type->alias_class))
        return hold_each(self, store_pinned);
    self.twin = cb_twin_of(self.class, type);
    return self.twin && self.twin->to_int ? copy_each(self, store_twin_number) : self.first;
}

static size_t store_from_array(run self, const cb_sequence *sequence) {
    const cb_type *type = self.type;
    size_t size = type->size, i = self.first;
    bool as_is = type->kind == CB_STRUCT || type->kind == CB_FLOAT;
    if (!as_is && !takes_ints(type))
        return i;
    for (; i < self.count; i++) {
        const char *from = cb_array_item(&sequence->array, i);
        if (as_is) {
            memcpy(self.to + i * size, from, size);
            continue;
        }
        int64_t value = (int64_t)cb_read_bits(from, size, sequence->is_signed);
        if (value < (sequence->is_signed ? type->least : 0) || value > type->most)
            break;
        cb_write_bits(self.to + i * size, size, (uint64_t)value);
    }
    return i;
}

size_t cb_store_run(const cb_site *site, const cb_type *item, const cb_sequence *sequence,
                    size_t first, size_t count, unsigned usage, char *to) {
    run self = {site, item, sequence->items, NULL, first, count, to, .size = item->size};
    if (first == count || !self.items)
        return first == count ? count : store_from_array(self, sequence);
    PyObject *object = item_at(self.items, PyList_CheckExact(self.items), first);
    self.class = object ? Py_TYPE(object) : NULL;
    bool is_left = !object || (usage & CB_TOUCHED && self.class == item->owner_class);
    size_t next = is_left ? first : store_objects(self);
    Py_XDECREF(object);
    return next;
}
