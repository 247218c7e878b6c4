/* Enum classes: int subclasses made in C, since enum.IntEnum would take most of the import. */
#include "core/support/python.h"
#include "core/values/enum_index.h"
#include "core/values/values.h"

static PyTypeObject *metaclass, *base_class;

/* Null for an unknown value, and with an exception on an error. */
static const cb_enum_entry *find(const cb_type *type, int64_t value) {
    const cb_enum_index *index = cb_index_of_enum(type);
    return index ? cb_find_enumerator(type, index, value) : NULL;
}

static const cb_enum_entry *find_number(const cb_type *type, PyObject *number) {
    if (!type || !PyLong_Check(number))
        return NULL;
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow > 0 && type->size == sizeof value && !type->is_signed) {
        value = (int64_t)PyLong_AsUnsignedLongLong(number);
        overflow = PyErr_Occurred() != NULL;
        PyErr_Clear();
    }
    return overflow ? NULL : find(type, value);
}

PyObject *cb_enum_member(const cb_type *type, int64_t value) {
    const cb_enum_index *index = cb_index_of_enum(type);
    if (!index)
        return NULL;
    const cb_enum_entry *known = cb_find_enumerator(type, index, value);
    if (known)
        return Py_NewRef(known->member);
    PyObject *number = cb_enum_number(type, value);
    PyObject *member = number ? cb_new_enum_member(type, number) : NULL;
    Py_XDECREF(number);
    return member;
}

static const cb_enum_entry *entry_of(PyObject *member) {
    return find_number(cb_type_of_class(Py_TYPE(member)), member);
}

static PyObject *member_name(PyObject *self, void *Py_UNUSED(closure)) {
    const cb_enum_entry *known = entry_of(self);
    if (known)
        return Py_NewRef(known->name);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *member_value(PyObject *self, void *Py_UNUSED(closure)) {
    const cb_enum_entry *known = entry_of(self);
    if (known)
        return Py_NewRef(known->value);
    return PyErr_Occurred() ? NULL : PyNumber_Long(self);
}

static PyObject *member_repr(PyObject *self) {
    PyObject *value = member_value(self, NULL);
    const cb_enum_entry *known = value ? entry_of(self) : NULL;
    PyObject *class = value ? PyType_GetName(Py_TYPE(self)) : NULL, *text = NULL;
    if (class)
        text = known ? PyUnicode_FromFormat("<%U.%U: %S>", class, known->name, value)
                     : PyUnicode_FromFormat("<%U: %S>", class, value);
    Py_XDECREF(class);
    Py_XDECREF(value);
    return text;
}

static PyObject *member_reduce(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *value = member_value(self, NULL);
    if (!value)
        return NULL;
    if (entry_of(self))
        return Py_BuildValue("O(N)", Py_TYPE(self), value);
    return Py_BuildValue("N(ON)", cb_import("copyreg", "__newobj__"), Py_TYPE(self), value);
}

/* The type then has its index. */
static const cb_type *type_of(PyObject *class) {
    const cb_type *type = cb_type_of_class((PyTypeObject *)class);
    if (type && type->kind == CB_ENUM)
        return cb_index_of_enum(type) ? type : NULL;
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
    const cb_enum_entry *known = find_number(type, number);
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
        PyObject *member = find(type, type->enumerators[i])->member;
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

static PyObject *class_get(PyObject *class, PyObject *name) {
    const cb_type *type = cb_type_of_class((PyTypeObject *)class);
    if (type && type->kind == CB_ENUM) {
        const cb_enum_index *index = cb_index_of_enum(type);
        PyObject *member = index ? cb_table_get(&index->named, (uintptr_t)name) : NULL;
        if (member || !index)
            return Py_XNewRef(member);
    }
    return ((getattrofunc)PyType_GetSlot(&PyType_Type, Py_tp_getattro))(class, name);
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
    PyType_Slot class_slots[] = {{Py_tp_call, class_call},
                                 {Py_tp_iter, class_iterate},
                                 {Py_mp_length, class_length},
                                 {Py_sq_contains, class_contains},
                                 {Py_mp_subscript, class_subscript},
                                 {Py_tp_repr, class_repr},
                                 {Py_tp_setattro, class_set},
                                 {Py_tp_getset, class_getters},
                                 {Py_tp_methods, class_methods},
                                 {Py_tp_getattro, class_get},
                                 {0}};
    PyType_Slot slots[] = {
        {Py_tp_repr, member_repr}, {Py_tp_getset, getters}, {Py_tp_methods, methods}, {0}};
    PyType_Spec class_spec = {CB_PACKAGE "._native.EnumType", .slots = class_slots};
    PyType_Spec spec = {CB_PACKAGE "._native.Enum", .flags = Py_TPFLAGS_BASETYPE, .slots = slots};
    metaclass = (PyTypeObject *)PyType_FromSpecWithBases(&class_spec, (PyObject *)&PyType_Type);
    if (metaclass)
        base_class = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)&PyLong_Type);
    return base_class;
}

bool cb_make_enum_class(cb_type *type, const char *module) {
    char doc[CB_DOC_ROOM];
    cb_write_class_doc(doc, type->name, "(value)", type->c_name);
    PyType_Spec spec = {.slots = (PyType_Slot[]){{Py_tp_doc, doc}, {0}}};
    if (!cb_make_class(type, module, &spec, base_class))
        return false;
    cb_set_metaclass(type->python, metaclass);
    return true;
}
