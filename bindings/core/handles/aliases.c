/* A library's own class for a handle of another library, such as cudaStream_t for CUstream.
 *
 * It must be a separate class, because some programs register both classes in one table. Calls
 * return the other library's class, so its instances count as the alias's too. */
#include "core/handles/handles.h"
#include "core/support/python.h"

static PyTypeObject *metaclass;

/* A program's subclass of an alias, which is mutable, stands only for itself. */
static PyObject *stands_for(PyObject *class) {
    bool is_alias = PyType_GetFlags((PyTypeObject *)class) & Py_TPFLAGS_IMMUTABLETYPE;
    return is_alias ? PyType_GetSlot((PyTypeObject *)class, Py_tp_base) : class;
}

static PyObject *check_instance(PyObject *class, PyObject *instance) {
    return PyBool_FromLong(PyObject_TypeCheck(instance, (PyTypeObject *)stands_for(class)));
}

static PyObject *check_subclass(PyObject *class, PyObject *subclass) {
    return PyObject_CallMethod((PyObject *)&PyType_Type, "__subclasscheck__", "OO",
                               stands_for(class), subclass);
}

bool cb_make_alias_metaclass(void) {
    static PyMethodDef methods[] = {{"__instancecheck__", check_instance, METH_O, NULL},
                                    {"__subclasscheck__", check_subclass, METH_O, NULL},
                                    {0}};
    PyType_Spec spec = {CB_PACKAGE "._native.AliasType", .flags = Py_TPFLAGS_BASETYPE,
                        .slots = (PyType_Slot[]){{Py_tp_methods, methods}, {0}}};
    return (metaclass = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)&PyType_Type));
}

bool cb_make_alias_class(cb_alias *alias, const char *module) {
    cb_type *type = alias->type;
    if (!PyType_IsSubtype(type->python, cb_handle_base) || cb_type_is_called(type, alias->name))
        return (alias->python = type->python);
    char doc[CB_DOC_ROOM];
    cb_write_class_doc(doc, alias->name, "(init_value=0, _ptr=0)", type->c_name);
    PyType_Spec spec = {.flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
                        .slots = (PyType_Slot[]){{Py_tp_doc, doc}, {0}}};
    if (!(alias->python = cb_new_class(module, alias->name, spec, type->python)))
        return false;
    cb_set_metaclass(alias->python, metaclass);
    if (!type->alias_class)
        CB_WRITE(type->alias_class, alias->python);
    return true;
}
