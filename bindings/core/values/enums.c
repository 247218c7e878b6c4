/* Enum classes: int subclasses made in C, since enum.IntEnum would take most of the import. */
#include "core/support/python.h"
#include "core/values/values.h"

#include <stdlib.h>

enum {
    DENSE_VALUES = 1024
};

typedef struct {
    PyObject *member, *name, *value;
} entry;

typedef struct cb_enum_index {
    size_t dense_count;
    uint16_t *dense; /* for each small value: 1 + the index of its first enumerator, or 0 */
    PyObject *by_name, *distinct; /* made on first use, to keep the import short */
    entry entries[];
} cb_enum_index;

static PyTypeObject *metaclass, *base_class;

static const entry *find(const cb_type *type, int64_t value) {
    const cb_enum_index *index = type->index;
    if ((uint64_t)value < index->dense_count)
        return index->dense[value] ? &index->entries[index->dense[value] - 1] : NULL;
    for (uint32_t i = 0; i < type->count; i++)
        if (type->enumerators[i].value == value)
            return &index->entries[i];
    return NULL;
}

static const entry *find_number(const cb_type *type, PyObject *number) {
    if (!type || !PyLong_Check(number))
        return NULL;
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return overflow ? NULL : find(type, value);
}

static PyObject *new_member(const cb_type *type, PyObject *value) {
    newfunc new_int = (newfunc)PyType_GetSlot(&PyLong_Type, Py_tp_new);
    PyObject *arguments = PyTuple_Pack(1, value);
    PyObject *member = arguments ? new_int(type->python, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    return member;
}

PyObject *cb_enum_member(const cb_type *type, int64_t value) {
    const entry *known = find(type, value);
    if (known)
        return Py_NewRef(known->member);
    PyObject *number = PyLong_FromLongLong(value);
    PyObject *member = number ? new_member(type, number) : NULL;
    Py_XDECREF(number);
    return member;
}

static const entry *entry_of(PyObject *member) {
    return find_number(cb_type_of_class(Py_TYPE(member)), member);
}

static PyObject *member_name(PyObject *self, void *Py_UNUSED(closure)) {
    const entry *known = entry_of(self);
    return Py_NewRef(known ? known->name : Py_None);
}

static PyObject *member_value(PyObject *self, void *Py_UNUSED(closure)) {
    const entry *known = entry_of(self);
    return known ? Py_NewRef(known->value) : PyNumber_Long(self);
}

static PyObject *member_repr(PyObject *self) {
    const entry *known = entry_of(self);
    PyObject *class = PyType_GetName(Py_TYPE(self)), *value = member_value(self, NULL);
    PyObject *text = NULL;
    if (class && value)
        text = known ? PyUnicode_FromFormat("<%U.%U: %S>", class, known->name, value)
                     : PyUnicode_FromFormat("<%U: %S>", class, value);
    Py_XDECREF(class);
    Py_XDECREF(value);
    return text;
}

static PyObject *member_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    if (entry_of(self))
        return Py_BuildValue("O(N)", Py_TYPE(self), member_value(self, NULL));
    return Py_BuildValue("N(ON)", cb_import("copyreg", "__newobj__"), Py_TYPE(self),
                         member_value(self, NULL));
}

static const cb_type *type_of(PyObject *class) {
    const cb_type *type = cb_type_of_class((PyTypeObject *)class);
    if (type && type->kind == CB_ENUM)
        return type;
    PyErr_Format(PyExc_TypeError, "%R is not a CUDA enum", class);
    return NULL;
}

static PyObject *class_call(PyObject *class, PyObject *args, PyObject *keywords) {
    static char *names[] = {"value", NULL};
    PyObject *value = !keywords && PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : NULL;
    const cb_type *type = type_of(class);
    if (!type || (!value && !PyArg_ParseTupleAndKeywords(args, keywords, "O", names, &value)))
        return NULL;
    PyObject *number = PyIndex_Check(value) ? PyNumber_Index(value) : Py_NewRef(value);
    if (!number)
        return NULL;
    const entry *known = find_number(type, number);
    Py_DECREF(number);
    if (!known)
        return PyErr_Format(PyExc_ValueError, "%R is not a valid %s", value, type->name);
    return Py_NewRef(known->member);
}

/* A borrowed list of the members, without the aliases. */
static PyObject *distinct_members(PyObject *class) {
    const cb_type *type = type_of(class);
    PyObject *list = type ? CB_READ(type->index->distinct) : NULL;
    if (!type || list)
        return list;
    list = PyList_New(0);
    for (uint32_t i = 0; list && i < type->count; i++) {
        PyObject *member = type->index->entries[i].member;
        if (member && PyList_Append(list, member) < 0)
            Py_CLEAR(list);
    }
    return cb_publish(&type->index->distinct, list);
}

/* A borrowed dict. */
static PyObject *members_by_name(PyObject *class) {
    const cb_type *type = type_of(class);
    PyObject *dict = type ? CB_READ(type->index->by_name) : NULL;
    if (!type || dict)
        return dict;
    dict = PyDict_New();
    for (uint32_t i = 0; dict && i < type->count; i++) {
        PyObject *member = find(type, type->enumerators[i].value)->member;
        if (PyDict_SetItem(dict, type->index->entries[i].name, member) < 0)
            Py_CLEAR(dict);
    }
    return cb_publish(&type->index->by_name, dict);
}

static PyObject *class_iterate(PyObject *class) {
    PyObject *members = distinct_members(class);
    return members ? PyObject_GetIter(members) : NULL;
}

static Py_ssize_t class_length(PyObject *class) {
    PyObject *members = distinct_members(class);
    return members ? PyList_Size(members) : -1;
}

static int class_contains(PyObject *class, PyObject *value) {
    const cb_type *type = type_of(class);
    return type ? find_number(type, value) != NULL : -1;
}

static PyObject *class_subscript(PyObject *class, PyObject *name) {
    PyObject *members = members_by_name(class);
    return members ? PyObject_GetItem(members, name) : NULL;
}

static PyObject *class_members(PyObject *class, void *Py_UNUSED(closure)) {
    PyObject *members = members_by_name(class);
    return members ? PyDictProxy_New(members) : NULL;
}

static PyObject *class_reversed(PyObject *class, PyObject *Py_UNUSED(none)) {
    PyObject *members = distinct_members(class);
    return members ? PyObject_CallMethod(members, "__reversed__", NULL) : NULL;
}

static PyObject *class_repr(PyObject *class) {
    const cb_type *type = type_of(class);
    return type ? PyUnicode_FromFormat("<enum '%s'>", type->name) : NULL;
}

static int class_set(PyObject *class, PyObject *name, PyObject *Py_UNUSED(value)) {
    PyErr_Format(PyExc_AttributeError, "cannot change %R of %R", name, class);
    return -1;
}

bool cb_make_enum_bases(void) {
    static PyGetSetDef class_getters[] = {{.name = "__members__", .get = class_members}, {0}};
    static PyMethodDef class_methods[] = {{"__reversed__", class_reversed, METH_NOARGS, NULL}, {0}};
    static PyGetSetDef getters[] = {
        {.name = "name", .get = member_name, .doc = "None for a value that the headers lack."},
        {.name = "value", .get = member_value, .doc = "The plain int."},
        {0}};
    static PyMethodDef methods[] = {{"__reduce__", member_reduce, METH_NOARGS, NULL}, {0}};
    PyType_Slot class_slots[] = {
        {Py_tp_call, class_call},           {Py_tp_iter, class_iterate},
        {Py_mp_length, class_length},       {Py_sq_contains, class_contains},
        {Py_mp_subscript, class_subscript}, {Py_tp_repr, class_repr},
        {Py_tp_setattro, class_set},        {Py_tp_getset, class_getters},
        {Py_tp_methods, class_methods},     {0}};
    PyType_Slot slots[] = {
        {Py_tp_repr, member_repr}, {Py_tp_getset, getters}, {Py_tp_methods, methods}, {0}};
    PyType_Spec class_spec = {CB_PACKAGE "._native.EnumType", .slots = class_slots};
    PyType_Spec spec = {CB_PACKAGE "._native.Enum", .flags = Py_TPFLAGS_BASETYPE, .slots = slots};
    metaclass = (PyTypeObject *)PyType_FromSpecWithBases(&class_spec, (PyObject *)&PyType_Type);
    if (metaclass)
        base_class = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)&PyLong_Type);
    return base_class;
}

static bool make_index(cb_type *type) {
    size_t dense_count = 0;
    for (uint32_t i = 0; i < type->count; i++) {
        uint64_t value = (uint64_t)type->enumerators[i].value;
        if (value < DENSE_VALUES && value >= dense_count && type->count < UINT16_MAX)
            dense_count = value + 1;
    }
    cb_enum_index *index = type->index =
        calloc(1, sizeof *index + type->count * sizeof(entry) + dense_count * sizeof(uint16_t));
    if (!index)
        return PyErr_NoMemory();
    index->dense_count = dense_count;
    index->dense = (uint16_t *)&index->entries[type->count];
    for (uint32_t i = type->count; i > 0; i--)
        if ((uint64_t)type->enumerators[i - 1].value < dense_count)
            index->dense[type->enumerators[i - 1].value] = (uint16_t)i;
    return true;
}

static bool add_enumerator(const cb_type *type, PyObject *attributes, uint32_t position) {
    const cb_enumerator *enumerator = &type->enumerators[position];
    entry *own = &type->index->entries[position];
    const entry *first = find(type, enumerator->value);
    if (!(own->name = PyUnicode_InternFromString(enumerator->name)))
        return false;
    if (first == own) {
        if (!(own->value = PyLong_FromLongLong(enumerator->value)) ||
            !(own->member = new_member(type, own->value)))
            return false;
        cb_make_immortal(own->member);
    }
    return PyDict_SetItem(attributes, own->name, first->member) == 0;
}

bool cb_make_enum_class(cb_type *type, const char *module) {
    char doc[CB_DOC_ROOM];
    cb_write_class_doc(doc, type->name, "(value)", type->c_name);
    PyType_Spec spec = {.slots = (PyType_Slot[]){{Py_tp_doc, doc}, {0}}};
    if (!make_index(type) || !cb_make_class(type, module, &spec, base_class))
        return false;
    /* Setting them as attributes would take a twentieth of the import. */
    PyObject *attributes = PyObject_GenericGetDict((PyObject *)type->python, NULL);
    bool ok = attributes;
    for (uint32_t i = 0; ok && i < type->count; i++)
        ok = add_enumerator(type, attributes, i);
    Py_XDECREF(attributes);
    PyType_Modified(type->python);
    cb_set_metaclass(type->python, metaclass);
    return ok;
}
