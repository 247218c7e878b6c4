/* From attribute syntax to a member, with short cuts for the common ones: integers and nested
 * structs. members.c handles every case. */
#include "core/structs/structs.h"

#include <stdlib.h>

__attribute__((always_inline)) static inline PyObject *get_member(PyObject *object, void *closure) {
    cb_struct *self = (cb_struct *)object;
    const cb_member *member = closure;
    const cb_type *type = member->type;
    char *at = self->data + member->offset;
    if (member->form == CB_FORM_VALUE && type->kind == CB_INTEGER) {
        cb_lock(&self->root->lock);
        uint64_t bits = cb_read_bits(at, type->size, type->is_signed);
        cb_unlock(&self->root->lock);
        return cb_int_from_bits(bits, type->is_signed);
    }
    if (member->form == CB_FORM_VALUE && type->kind == CB_STRUCT && !self->raw)
        return cb_new_view(self->root, type, at, false);
    return cb_read_member(self, member);
}

static inline bool displaces_a_keep(const cb_keeps *keeps, const char *at, size_t size) {
    uint32_t next = cb_first_keep_from(keeps, at - (sizeof(uint64_t) - 1));
    return next < keeps->count && keeps->items[next].at < at + size;
}

static inline bool set_plain_int(cb_struct *self, const cb_member *member, PyObject *value) {
    const cb_type *type = member->type;
    uint64_t bits;
    if (member->form != CB_FORM_VALUE || !type->most ||
        !(PyLong_CheckExact(value) || (type->kind == CB_ENUM && Py_IS_TYPE(value, type->python))) ||
        !cb_fitting_int(value, type, &bits) || (!bits && type->traits & CB_STREAM_PROTOCOL))
        return false;
    cb_struct *root = self->root;
    char *at = self->data + member->offset;
    cb_lock(&root->lock);
    bool is_free = !CB_READ(root->state) && !displaces_a_keep(&root->keeps, at, member->size);
    if (is_free)
        cb_write_bits(at, member->size, bits);
    cb_unlock(&root->lock);
    return is_free;
}

static inline int set_member(PyObject *object, PyObject *value, void *member) {
    cb_struct *self = (cb_struct *)object;
    return (value && set_plain_int(self, member, value)) || cb_assign_member(self, member, value)
               ? 0
               : -1;
}

/* Null also where the interpreter's own look-up must decide: a subclass may override a member. */
static inline void *member_called(PyObject *object, PyObject *name) {
    const cb_type *type = ((cb_struct *)object)->type;
    if (!Py_IS_TYPE(object, type->python))
        return NULL;
    return cb_table_get(&type->named_members, (uintptr_t)name);
}

PyObject *cb_struct_getattr(PyObject *self, PyObject *name) {
    void *member = member_called(self, name);
    return member ? get_member(self, member) : PyObject_GenericGetAttr(self, name);
}

int cb_struct_setattr(PyObject *self, PyObject *name, PyObject *value) {
    void *member = member_called(self, name);
    return member ? set_member(self, value, member) : PyObject_GenericSetAttr(self, name, value);
}

/* A class can inherit from two struct classes, but has the storage of the first alone. */
static bool is_own(PyObject *object, const cb_member *member) {
    const cb_type *type = ((cb_struct *)object)->type;
    if ((uintptr_t)member - (uintptr_t)type->members < type->count * sizeof *member)
        return true;
    PyErr_Format(PyExc_TypeError, "'%s' is no member of %s", member->name, type->name);
    return false;
}

static PyObject *get_by_descriptor(PyObject *object, void *member) {
    return is_own(object, member) ? get_member(object, member) : NULL;
}

static int set_by_descriptor(PyObject *object, PyObject *value, void *member) {
    return is_own(object, member) ? set_member(object, value, member) : -1;
}

bool cb_make_accessors(cb_type *type) {
    /* The class points into these for as long as the process lives. */
    type->accessors = calloc(type->count + 1, sizeof *type->accessors);
    if (!type->accessors)
        return PyErr_NoMemory();
    for (uint32_t i = 0; i < type->count; i++) {
        void *member = (void *)(uintptr_t)&type->members[i];
        PyObject *name = PyUnicode_InternFromString(type->members[i].name);
        if (!name)
            return false;
        type->accessors[i] = (PyGetSetDef){type->members[i].name, get_by_descriptor,
                                           set_by_descriptor, NULL, member};
        if (!cb_table_put(&type->named_members, (uintptr_t)name, member))
            return PyErr_NoMemory();
    }
    return true;
}
