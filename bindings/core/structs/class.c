/* The Python classes of structs: creation, collection, copying and pickling. */
#include "core/calls/errors.h"
#include "core/calls/sizes.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/values/buffers.h"

PyTypeObject *cb_struct_base, *cb_block_class;

static const cb_member *find_member(const cb_type *type, PyObject *name) {
    for (uint32_t i = 0; i < type->count; i++)
        if (!PyUnicode_CompareWithASCIIString(name, type->members[i].name))
            return &type->members[i];
    return NULL;
}

static bool is_given(PyObject *keywords, const cb_type *type, cb_field field) {
    for (const cb_member *member = type->members; member < type->members + type->count; member++)
        if (member->offset == field.offset && PyDict_GetItemString(keywords, member->name))
            return true;
    return false;
}

/* A count that the constructor is not given is the length of the longest list or buffer that it
 * counts. */
static bool fill_counts(cb_struct *self, PyObject *keywords) {
    const cb_type *type = self->type;
    for (const cb_member *list = type->members; list < type->members + type->count; list++) {
        bool is_buffer = list->form == CB_FORM_BUFFER && list->extent_count == 1;
        cb_field count = (is_buffer || list->form == CB_FORM_LIST) && list->extent
                             ? *list->extent
                             : cb_extras(list)->filled;
        PyObject *items = count.size ? PyDict_GetItemString(keywords, list->name) : NULL;
        if (!items || is_given(keywords, type, count))
            continue;
        cb_keep keep = cb_find_keep(self->root, self->data + list->offset);
        const cb_struct *block = cb_as_block(keep.object);
        Py_ssize_t length = cb_extras(list)->filled.size ? cb_items_given(list, items)
                            : block                      ? (Py_ssize_t)block->count
                            : is_buffer && keep.lock && cb_is_buffer_lock(keep.lock)
                                ? (Py_ssize_t)cb_what_is_locked(keep.lock).length
                                : 0;
        cb_drop_keep(keep);
        if (!cb_grow_count(&(cb_site){.container = type, .member = list}, count, length,
                           self->data))
            return false;
    }
    return true;
}

static bool assign_keywords(cb_struct *self, PyObject *keywords, bool is_strict) {
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &name, &value);) {
        if (!PyUnicode_CompareWithASCIIString(name, "_ptr"))
            continue;
        if (!find_member(self->type, name))
            cb_raise(&(cb_site){.container = self->type}, PyExc_TypeError, "no member %R", name);
        else if (PyObject_GenericSetAttr((PyObject *)self, name, value) == 0)
            continue;
        if (is_strict || !PyErr_ExceptionMatches(PyExc_Exception))
            return false;
        PyErr_Clear();
    }
    return (CB_IS_CUBIND && !(self->type->traits & CB_HAS_LISTS)) || fill_counts(self, keywords);
}

/* Reads the argument _ptr. `args` is null if they are meant for a subclass's own __init__. */
static bool read_address(const cb_type *type, PyObject *args, PyObject *keywords, char **address) {
    Py_ssize_t count = args ? PyTuple_Size(args) : 0;
    PyObject *pointer = keywords ? PyDict_GetItemString(keywords, "_ptr") : NULL;
    if (count > !pointer)
        return PyErr_Format(PyExc_TypeError, "%s() takes only _ptr by position", type->name);
    if (count)
        pointer = PyTuple_GetItem(args, 0);
    return !pointer ||
           cb_store_integer(&(cb_site){.container = type}, &cb_address, pointer, address);
}

/* A flexible array gets its room from the items that the constructor is given. */
static size_t size_for(const cb_type *type, PyObject *keywords) {
    const cb_member *last = keywords && type->count ? &type->members[type->count - 1] : NULL;
    PyObject *items = last && last->is_flexible ? PyDict_GetItemString(keywords, last->name) : NULL;
    Py_ssize_t length = items ? PyObject_Length(items) : 0;
    if (length < 0)
        PyErr_Clear(); /* the assignment will say what is wrong */
    return length > 0 ? cb_plus(last->offset, cb_times((size_t)length, last->type->size)) : 0;
}

/* A subclass need not call our __init__, so the keywords that name members are assigned here. */
static PyObject *struct_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    const cb_type *type = cb_type_of_class(class);
    if (!type)
        return PyErr_Format(PyExc_TypeError, "cannot create %R", class);
    bool is_ours = !cb_overrides_init(class, type);
    char *address = NULL;
    if (!read_address(type, is_ours ? args : NULL, keywords, &address))
        return NULL;
    cb_struct *self = address ? cb_new_root(class, type, 0, type->alignment)
                              : cb_new_preset(class, type, size_for(type, keywords));
    if (self && address)
        cb_begin_raw_view(self, address);
    if (self && keywords && !assign_keywords(self, keywords, is_ours))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static int struct_init(PyObject *object, PyObject *args, PyObject *keywords) {
    cb_struct *self = (cb_struct *)object;
    char *address = NULL;
    if (!cb_overrides_init(Py_TYPE(object), self->type))
        return 0;
    if (!read_address(self->type, args, keywords, &address))
        return -1;
    if (address && !self->raw) {
        if (self->is_exposed)
            cb_forget_exposed(self);
        self->is_exposed = false;
        cb_keeps_clear(&self->keeps);
        cb_begin_raw_view(self, address);
    }
    return !keywords || assign_keywords(self, keywords, true) ? 0 : -1;
}

static int struct_traverse(PyObject *object, visitproc visit, void *arg) {
    cb_struct *self = (cb_struct *)object;
    Py_VISIT(Py_TYPE(object));
    if (self->root != self)
        Py_VISIT(self->root);
    Py_VISIT(self->viewed);
    for (uint32_t i = 0; i < self->keeps.count; i++) {
        Py_VISIT(self->keeps.items[i].object);
        Py_VISIT(self->keeps.items[i].lock);
    }
    return 0;
}

/* A view's root need not be cleared, because every cycle also passes through some root's keeps. */
static int struct_clear(PyObject *object) {
    cb_struct *self = (cb_struct *)object;
    if (self->raw)
        cb_end_raw_view(self);
    cb_keeps_clear(&self->keeps);
    Py_CLEAR(self->viewed);
    return 0;
}

/* Chains of structs can be of any length, so beyond this depth they are freed from a queue, to
 * spare the C stack. */
enum {
    DEEPEST_DEALLOCATION = 64
};
static _Thread_local struct {
    int depth;
    cb_struct *waiting;
} deallocation;

static void free_struct(cb_struct *self) {
    PyTypeObject *class = Py_TYPE((PyObject *)self);
    PyObject_GC_Del(self);
    Py_DECREF(class);
}

__attribute__((noinline)) static void free_root(cb_struct *self) {
    if (self->is_exposed)
        cb_forget_exposed(self);
    if (self->raw) {
        cb_end_raw_view(self);
        Py_CLEAR(self->viewed);
    }
    if (!self->keeps.capacity) {
        free_struct(self);
        return;
    }
    self->data = (char *)deallocation.waiting;
    deallocation.waiting = self;
    if (deallocation.depth == DEEPEST_DEALLOCATION)
        return;
    deallocation.depth++;
    while ((self = deallocation.waiting)) {
        deallocation.waiting = (cb_struct *)self->data;
        cb_keeps_clear(&self->keeps);
        free_struct(self);
    }
    deallocation.depth--;
}

static void struct_dealloc(PyObject *object) {
    cb_struct *self = (cb_struct *)object;
    if (self->root != self) {
        cb_free_view(self);
        return;
    }
    PyObject_GC_UnTrack(object);
    free_root(self);
}

static PyObject *struct_get_ptr(PyObject *self, PyObject *Py_UNUSED(none)) {
    cb_note_exposed((cb_struct *)self);
    return PyLong_FromVoidPtr(((cb_struct *)self)->data);
}

static cb_struct *duplicate(cb_struct *self) {
    bool is_block = cb_as_block((PyObject *)self);
    size_t size = is_block ? self->type->size * self->count : cb_size_of_struct(self);
    cb_struct *copy = is_block ? cb_new_block(self->type, self->count, self->type->size)
                               : cb_new_root(Py_TYPE((PyObject *)self), self->type,
                                             size ? size : self->type->size, self->type->alignment);
    if (copy)
        copy->count = self->count;
    if (copy && !cb_read_struct(self->root, self->data, size, copy->data, &copy->keeps))
        Py_CLEAR(copy);
    return copy;
}

static PyObject *struct_copy(PyObject *self, PyObject *Py_UNUSED(none)) {
    return (PyObject *)duplicate((cb_struct *)self);
}

/* Lists are copied too. Buffers, handles and callables are shared. */
static PyObject *struct_deep_copy(PyObject *self, PyObject *memo) {
    if (Py_EnterRecursiveCall(" while copying a struct"))
        return NULL;
    cb_struct *copy = duplicate((cb_struct *)self);
    for (uint32_t i = 0; copy && i < copy->keeps.count; i++) {
        cb_keep *keep = &copy->keeps.items[i];
        cb_struct *block = cb_as_block(keep->object);
        if (!block || !block->type || cb_read_pointer(keep->at) != block->data)
            continue;
        cb_struct *own = (cb_struct *)struct_deep_copy(keep->object, memo);
        if (!own) {
            Py_CLEAR(copy);
            break;
        }
        keep->object = (PyObject *)own;
        Py_CLEAR(keep->lock);
        cb_write_bits(keep->at, sizeof keep->bytes, keep->bytes = (uintptr_t)own->data);
        Py_DECREF(block);
    }
    Py_LeaveRecursiveCall();
    return (PyObject *)copy;
}

static bool is_portable(const cb_type *type) {
    if (!(type->traits & CB_PORTABLE))
        PyErr_Format(PyExc_TypeError, "cannot pickle a %s: it can hold pointers or handles",
                     type->name);
    return type->traits & CB_PORTABLE;
}

static PyObject *struct_reduce(PyObject *object, PyObject *Py_UNUSED(none)) {
    cb_struct *self = (cb_struct *)object;
    if (!is_portable(self->type))
        return NULL;
    cb_member whole = {
        .type = &cb_uint8, .form = CB_FORM_BYTES, .size = (uint32_t)cb_size_of_struct(self)};
    PyObject *arguments =
        self->count ? Py_BuildValue("(n)", (Py_ssize_t)(self->count + 1)) : PyTuple_New(0);
    return Py_BuildValue("ONN", Py_TYPE(object), arguments, cb_read_member(self, &whole));
}

static PyObject *struct_set_state(PyObject *object, PyObject *state) {
    cb_struct *self = (cb_struct *)object;
    char *bytes;
    Py_ssize_t size;
    if (!is_portable(self->type) || PyBytes_AsStringAndSize(state, &bytes, &size) < 0)
        return NULL;
    /* Shorter is fine: structs grow at their end from release to release. */
    if ((size_t)size > cb_size_of_struct(self))
        return PyErr_Format(PyExc_ValueError, "the pickled %s is of a later CUDA release",
                            self->type->name);
    if (!cb_write_struct(&(cb_site){.container = self->type}, self->root, self->data, bytes,
                         (size_t)size, &(cb_keeps){0}))
        return NULL;
    return Py_NewRef(Py_None);
}

enum {
    FLAGS = Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE
};
#define LIFETIME_SLOTS                                                                             \
    {Py_tp_dealloc, struct_dealloc}, {Py_tp_traverse, struct_traverse}, {                          \
        Py_tp_clear, struct_clear                                                                  \
    }

bool cb_make_struct_bases(void) {
    static PyMethodDef methods[] = {
        {"getPtr", struct_get_ptr, METH_NOARGS, "getPtr($self, /)\n--\n\nThe struct's address."},
        {"__copy__", struct_copy, METH_NOARGS, NULL},
        {"__deepcopy__", struct_deep_copy, METH_O, NULL},
        {"__reduce__", struct_reduce, METH_NOARGS, NULL},
        {"__setstate__", struct_set_state, METH_O, NULL},
        {0}};
    PyType_Slot slots[] = {LIFETIME_SLOTS,
                           {Py_tp_new, struct_new},
                           {Py_tp_init, struct_init},
                           {Py_tp_repr, cb_struct_repr},
                           {Py_tp_getattro, cb_struct_getattr},
                           {Py_tp_setattro, cb_struct_setattr},
                           {Py_tp_methods, methods},
                           {0}};
    PyType_Spec block = {CB_PACKAGE "._native.Block", sizeof(cb_struct), 1,
                         FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                         (PyType_Slot[]){LIFETIME_SLOTS, {0}}};
    PyType_Spec base = {CB_PACKAGE "._native.Struct", sizeof(cb_struct), 1,
                        FLAGS | Py_TPFLAGS_BASETYPE, slots};
    return (cb_block_class = (PyTypeObject *)PyType_FromSpec(&block)) &&
           (cb_struct_base = (PyTypeObject *)PyType_FromSpec(&base));
}

bool cb_make_struct_class(cb_type *type, const char *module) {
    if (!cb_make_accessors(type) || !cb_list_checked_members(type))
        return false;
    for (uint32_t i = 0; type->traits & CB_PRESET && i < type->count; i++)
        if (type->members[i].has_presets || cb_extras(&type->members[i])->preset)
            type->presets_end = i + 1;
    char doc[CB_DOC_ROOM];
    cb_write_class_doc(doc, type->name, "(_ptr=0, **members)", type->name);
    PyType_Slot slots[] = {LIFETIME_SLOTS, {Py_tp_getset, type->accessors}, {Py_tp_doc, doc}, {0}};
    PyType_Spec spec = {.flags = FLAGS | Py_TPFLAGS_BASETYPE, .slots = slots};
    PyTypeObject *base = type->traits & CB_RECORD ? cb_record_base(type) : cb_struct_base;
    return base && cb_make_class(type, module, &spec, base);
}
