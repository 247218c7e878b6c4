/* Structs with the interface that cuda.bindings gives NVML's.
 *
 * A record has `ptr`, compares by its bytes, and gives its arrays of numbers as NumPy's. One with
 * columns is a list of structs too: a member is then an array with a value for each, except that
 * a single struct gives its numbers as they are. cubind/_records.py has all that needs NumPy. */
#include "core/calls/errors.h"
#include "core/hooks.h"
#include "core/structs/structs.h"
#include "core/support/python.h"

static PyTypeObject *record_base, *columns_base;

static size_t length_of(const cb_struct *self) {
    return self->count + 1;
}

/* Steals `arguments`. */
static PyObject *call_python(const char *name, PyObject *arguments) {
    PyObject *function = arguments ? cb_import("_records", name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return result;
}

static const cb_member *member_called(const cb_struct *self, PyObject *name) {
    const cb_type *type = self->type;
    const cb_member *member = cb_table_get(&type->named_members, (uintptr_t)name);
    /* A name that the program has computed is not interned. */
    for (uint32_t i = 0; !member && PyUnicode_Check(name) && i < type->count; i++)
        if (!PyUnicode_CompareWithASCIIString(name, type->members[i].name))
            member = &type->members[i];
    return member;
}

static bool is_column(const cb_struct *self, const cb_member *member) {
    return self->type->traits & CB_COLUMNS &&
           (self->count || member->form == CB_FORM_BYTES ||
            (member->form == CB_FORM_ARRAY && !cb_extras(member)->filled.size) ||
            (member->form == CB_FORM_VALUE && member->type->kind == CB_STRUCT));
}

static bool has_numbers(const cb_member *member) {
    return (member->form == CB_FORM_ARRAY && member->type->kind != CB_STRUCT) ||
           (member->form == CB_FORM_BYTES && !(member->usage & CB_TEXT));
}

/* As NumPy writes it. */
static PyObject *item_code(const cb_type *type) {
    bool is_signed = type->is_signed || type->kind == CB_ENUM || type->kind == CB_OPAQUE;
    return PyUnicode_FromFormat("%c%u",
                                type->kind == CB_FLOAT ? 'f'
                                : is_signed            ? 'i'
                                                       : 'u',
                                type->size);
}

static PyObject *record_getattr(PyObject *object, PyObject *name) {
    cb_struct *self = (cb_struct *)object;
    const cb_member *member = member_called(self, name);
    if (member && is_column(self, member))
        return call_python("column", PyTuple_Pack(2, object, name));
    if (member && member->form == CB_FORM_LIST && member->type->kind == CB_INTEGER &&
        !(member->usage & (CB_AS_BYTES | CB_OR_ADDRESS)))
        return call_python(
            "as_array", Py_BuildValue("NN", cb_read_member(self, member), item_code(member->type)));
    if (!member || !has_numbers(member))
        return cb_struct_getattr(object, name);
    size_t count = cb_items_in_use(self->root, self->type, member, self->data);
    return call_python("numbers", Py_BuildValue("OOn", object, name, (Py_ssize_t)count));
}

static int columns_setattr(PyObject *object, PyObject *name, PyObject *value) {
    const cb_struct *self = (cb_struct *)object;
    if (!value || !self->count || !member_called(self, name))
        return cb_struct_setattr(object, name, value);
    PyObject *done = call_python("assign_column", PyTuple_Pack(3, object, name, value));
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *record_address(PyObject *self) {
    cb_note_exposed((cb_struct *)self);
    return PyLong_FromVoidPtr(((cb_struct *)self)->data);
}

static PyObject *record_ptr(PyObject *self, void *Py_UNUSED(closure)) {
    return record_address(self);
}

static PyObject *record_compare(PyObject *object, PyObject *other, int operation) {
    const cb_struct *left = (cb_struct *)object, *right = cb_as_struct(other);
    if ((operation != Py_EQ && operation != Py_NE) || !right || right->type != left->type)
        return Py_NewRef(Py_NotImplemented);
    size_t size = cb_size_of_struct(left);
    bool is_same = size == cb_size_of_struct(right) && !memcmp(left->data, right->data, size);
    return PyBool_FromLong(is_same == (operation == Py_EQ));
}

static PyObject *view_of(PyObject *class, void *address, size_t length, PyObject *owner) {
    const cb_type *type = cb_type_of_class((PyTypeObject *)class);
    if (!type || !address || length > PTRDIFF_MAX / type->size ||
        (length != 1 && !(type->traits & CB_COLUMNS)))
        return PyErr_Format(PyExc_ValueError, "there cannot be %zd of %R at that address",
                            (Py_ssize_t)length, class);
    if (!length)
        return cb_copy_columns(type, NULL, 0);
    cb_struct *view = cb_new_root((PyTypeObject *)class, type, 0, 0);
    if (view) {
        view->data = address;
        view->raw = true;
        view->count = length - 1;
        view->viewed = (cb_struct *)Py_NewRef(owner); /* it is only kept alive */
    }
    return (PyObject *)view;
}

static PyObject *record_from_ptr(PyObject *class, PyObject *args, PyObject *keywords) {
    static char *names[] = {"ptr", "size", "readonly", "owner", NULL};
    static char *names_of_one[] = {"ptr", "readonly", "owner", NULL};
    Py_ssize_t address, length = 1;
    int is_read_only = 0;
    PyObject *owner = Py_None;
    if (columns_base && PyType_IsSubtype((PyTypeObject *)class, columns_base)
            ? !PyArg_ParseTupleAndKeywords(args, keywords, "n|npO", names, &address, &length,
                                           &is_read_only, &owner)
            : !PyArg_ParseTupleAndKeywords(args, keywords, "n|pO", names_of_one, &address,
                                           &is_read_only, &owner))
        return NULL;
    PyObject *view = view_of(class, (void *)address, (size_t)length, owner);
    if (!view || (owner != Py_None && !is_read_only))
        return view;
    /* Nothing keeps that memory alive, or nothing may write to it. */
    PyObject *copy = PyObject_CallMethod(view, "__copy__", NULL);
    Py_DECREF(view);
    return copy;
}

static PyObject *record_from_buffer(PyObject *class, PyObject *buffer) {
    return call_python("from_buffer", PyTuple_Pack(2, class, buffer));
}

static PyObject *record_from_data(PyObject *class, PyObject *data) {
    return call_python("from_data", PyTuple_Pack(2, class, data));
}

/* An empty one still has room for a struct, since a call may take it for one. */
static cb_struct *new_columns(PyTypeObject *class, const cb_type *type, size_t count) {
    cb_struct *self = cb_new_preset(class, type, cb_times(count, type->size));
    if (self)
        self->count = count - 1;
    if (self && type->traits & CB_PRESET)
        cb_preset_items(type, self->data, count);
    return self;
}

PyObject *cb_copy_columns(const cb_type *type, const void *items, size_t count) {
    cb_struct *self = new_columns(type->python, type, count);
    if (self && items)
        memcpy(self->data, items, count * type->size);
    for (size_t i = 0; self && !(type->traits & CB_PORTABLE) && i < count; i++)
        if (!cb_make_self_contained(NULL, self, type, self->data + i * type->size, false))
            Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *cb_view_columns(cb_struct *root, const cb_type *type, char *data, size_t count,
                          bool raw) {
    if (!count)
        return cb_copy_columns(type, NULL, 0);
    cb_struct *view = (cb_struct *)cb_new_view(root, type, data, raw);
    if (view)
        view->count = count - 1;
    return (PyObject *)view;
}

/* It takes a size, or else members as any struct does. */
static PyObject *columns_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    static char *names[] = {"size", NULL};
    const cb_type *type = cb_type_of_class(class);
    Py_ssize_t count = 1;
    if (!type || (!PyTuple_Size(args) && !(keywords && PyDict_GetItemString(keywords, "size"))))
        return ((newfunc)PyType_GetSlot(cb_struct_base, Py_tp_new))(class, args, keywords);
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "n", names, &count))
        return NULL;
    return count < 0 ? PyErr_Format(PyExc_ValueError, "%s() takes no negative size", type->name)
                     : (PyObject *)new_columns(class, type, (size_t)count);
}

static Py_ssize_t columns_length(PyObject *self) {
    return (Py_ssize_t)length_of((cb_struct *)self);
}

static PyObject *part_of(PyObject *object, Py_ssize_t first, Py_ssize_t count) {
    cb_struct *self = (cb_struct *)object;
    return cb_view_columns(self->root, self->type, self->data + (size_t)first * self->type->size,
                           (size_t)count, self->raw);
}

static PyObject *columns_item(PyObject *self, Py_ssize_t index) {
    return index >= 0 && index < columns_length(self)
               ? part_of(self, index, 1)
               : PyErr_Format(PyExc_IndexError, "index out of range");
}

static PyObject *columns_subscript(PyObject *self, PyObject *key) {
    Py_ssize_t start, stop, step;
    if (PyUnicode_Check(key))
        return call_python("column", PyTuple_Pack(2, self, key));
    if (!PySlice_Check(key)) {
        Py_ssize_t index = PyNumber_AsSsize_t(key, PyExc_IndexError);
        return index == -1 && PyErr_Occurred() ? NULL : PySequence_GetItem(self, index);
    }
    if (PySlice_Unpack(key, &start, &stop, &step) < 0)
        return NULL;
    Py_ssize_t count = PySlice_AdjustIndices(columns_length(self), &start, &stop, step);
    return step == 1 ? part_of(self, start, count)
                     : PyErr_Format(PyExc_ValueError, "a slice of structs cannot have a step");
}

static PyObject *columns_repr(PyObject *self) {
    if (!((cb_struct *)self)->count)
        return cb_struct_repr(self);
    return PyUnicode_FromFormat("<%zd of %s>", columns_length(self),
                                ((cb_struct *)self)->type->name);
}

static PyTypeObject *new_base(const char *name, PyType_Slot *slots, PyTypeObject *base) {
    PyType_Spec spec = {.flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, .slots = slots};
    return base ? cb_new_class(CB_PACKAGE "._native", name, spec, base) : NULL;
}

/* They are made on first use, so that other modules import no slower. */
PyTypeObject *cb_record_base(const cb_type *type) {
    static PyGetSetDef getters[] = {{.name = "ptr", .get = record_ptr, .doc = "Its address."}, {0}};
    static PyMethodDef methods[] = {
        {"from_ptr", (PyCFunction)(void (*)(void))record_from_ptr,
         METH_CLASS | METH_VARARGS | METH_KEYWORDS,
         "A view of memory that `owner` keeps alive, or else a copy of it."},
        {"from_buffer", record_from_buffer, METH_CLASS | METH_O, "A copy of these bytes."},
        {"from_data", record_from_data, METH_CLASS | METH_O, "A view of a NumPy array."},
        {0}};
    PyType_Slot record[] = {{Py_tp_getattro, record_getattr}, {Py_tp_richcompare, record_compare},
                            {Py_nb_int, record_address},      {Py_tp_getset, getters},
                            {Py_tp_methods, methods},         {0}};
    PyType_Slot columns[] = {{Py_tp_new, columns_new},
                             {Py_tp_setattro, columns_setattr},
                             {Py_tp_repr, columns_repr},
                             {Py_sq_length, columns_length},
                             {Py_sq_item, columns_item},
                             {Py_mp_subscript, columns_subscript},
                             {0}};
    if (!columns_base) {
        record_base = new_base("Record", record, cb_struct_base);
        columns_base = new_base("Columns", columns, record_base);
    }
    return columns_base && !(type->traits & CB_COLUMNS) ? record_base : columns_base;
}

/* A class for a struct, and otherwise the code for the member's items. */
static PyObject *item_of(const cb_member *member) {
    const cb_type *type = member->form > CB_FORM_BYTES ? &cb_int64 : member->type;
    return type->kind == CB_STRUCT ? Py_NewRef((PyObject *)type->python) : item_code(type);
}

/* layout(class) gives {name: (offset, item, length)}, with a length of None for one value. */
static PyObject *layout(PyObject *Py_UNUSED(module), PyObject *class) {
    const cb_type *type = PyType_Check(class) ? cb_type_of_class((PyTypeObject *)class) : NULL;
    if (!type || type->kind != CB_STRUCT)
        return PyErr_Format(PyExc_TypeError, "%R is no struct", class);
    PyObject *members = PyDict_New();
    for (uint32_t i = 0; members && i < type->count; i++) {
        const cb_member *member = &type->members[i];
        bool is_array = member->form == CB_FORM_ARRAY || member->form == CB_FORM_BYTES;
        PyObject *row =
            Py_BuildValue("INN", member->offset, item_of(member),
                          is_array ? PyLong_FromUnsignedLong(member->size / member->type->size)
                                   : Py_NewRef(Py_None));
        if (!row || PyDict_SetItemString(members, member->name, row) < 0)
            Py_CLEAR(members);
        Py_XDECREF(row);
    }
    return members;
}

CB_AT_LOAD register_layout(void) {
    static PyMethodDef methods[] = {{"layout", layout, METH_O, NULL}, {0}};
    static cb_method_list list = {methods, NULL};
    cb_register_methods(&list);
}
