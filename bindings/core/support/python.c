#include "core/support/python.h"

#include <stdio.h>
#include <string.h>

PyObject *cb_optional_attribute(PyObject *object, const char *name) {
    /* Interned, or the interpreter's attribute cache would fill with copies of the name. */
    PyObject *key = PyUnicode_InternFromString(name);
    PyObject *attribute = key ? PyObject_GetAttr(object, key) : NULL;
    Py_XDECREF(key);
    if (!attribute && PyErr_ExceptionMatches(PyExc_AttributeError))
        PyErr_Clear();
    return attribute;
}

bool cb_is_ctypes(PyObject *object, const char *name) {
    /* Every ctypes class has a metaclass of its own, so most objects end here. */
    if (Py_IS_TYPE((PyObject *)Py_TYPE(object), &PyType_Type))
        return false;
    PyObject *ctypes = PyMapping_GetItemString(PyImport_GetModuleDict(), "ctypes");
    PyObject *class = ctypes ? cb_optional_attribute(ctypes, name) : NULL;
    bool found = class && PyType_Check(class) && PyObject_TypeCheck(object, (PyTypeObject *)class);
    Py_XDECREF(class);
    Py_XDECREF(ctypes);
    PyErr_Clear();
    return found;
}

int cb_take_address(PyObject *number, void **address) {
    if (!number)
        return -1;
    size_t value = PyLong_AsSize_t(number);
    Py_DECREF(number);
    if (value == SIZE_MAX && PyErr_Occurred())
        return -1;
    *address = (void *)value;
    return 1;
}

int cb_call_get_ptr(PyObject *object, void **address) {
    PyObject *method = cb_optional_attribute(object, "getPtr");
    if (!method)
        return PyErr_Occurred() ? -1 : 0;
    PyObject *result = PyObject_CallNoArgs(method);
    Py_DECREF(method);
    return cb_take_address(result, address);
}

/* Maps each class to its cb_type. The classes are never freed, so their addresses are safe keys. */
static cb_table classes = {.has_unlocked_readers = true};
static cb_mutex classes_lock;

const cb_type *cb_type_of_class(PyTypeObject *python) {
    for (; python; python = PyType_GetSlot(python, Py_tp_base)) {
        const cb_type *type = cb_table_get(&classes, (uintptr_t)python);
        if (type)
            return type;
    }
    return NULL;
}

/* snprintf would take a twentieth of the import. `parts` ends in null. */
static void join(char text[CB_DOC_ROOM], const char *const *parts) {
    size_t length = 0;
    for (; *parts; parts++) {
        size_t more = strnlen(*parts, CB_DOC_ROOM - 1 - length);
        memcpy(text + length, *parts, more);
        length += more;
    }
    text[length] = '\0';
}

void cb_write_class_doc(char doc[CB_DOC_ROOM], const char *name, const char *parameters,
                        const char *c_name) {
    join(doc, (const char *[]){name, parameters, "\n--\n\nThe C type ", c_name, ".", NULL});
}

PyTypeObject *cb_new_class(const char *module, const char *name, PyType_Spec spec,
                           PyTypeObject *base) {
    char full_name[CB_DOC_ROOM];
    join(full_name, (const char *[]){module, ".", name, NULL});
    spec.name = full_name;
    PyObject *class = PyType_FromSpecWithBases(&spec, (PyObject *)base);
    if (class)
        cb_make_immortal(class);
    return (PyTypeObject *)class;
}

bool cb_make_class(cb_type *type, const char *module, PyType_Spec *spec, PyTypeObject *base) {
    if (!(type->python = cb_new_class(module, type->name, *spec, base)))
        return false;
    cb_lock(&classes_lock);
    bool added = cb_table_put(&classes, (uintptr_t)type->python, type);
    cb_unlock(&classes_lock);
    return added || PyErr_NoMemory();
}

bool cb_type_is_called(const cb_type *type, const char *name) {
    size_t length = strlen(name);
    for (const char *alias = type->aliases; alias && *alias; alias += strspn(alias, " ")) {
        size_t alias_length = strcspn(alias, " ");
        if (alias_length == length && !memcmp(alias, name, length))
            return true;
        alias += alias_length;
    }
    return !strcmp(type->name, name);
}

PyObject *cb_take_error(void) {
    PyObject *type, *error, *traceback;
    if (!PyErr_Occurred())
        return NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_DECREF(type);
    Py_XDECREF(traceback);
    return error;
}

void cb_restore_error(PyObject *error) {
    if (error)
        PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), error,
                      PyException_GetTraceback(error));
}

void cb_dismiss_error(void) {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
        PyErr_SetInterrupt();
    PyErr_Clear();
}

void cb_report_error(PyObject *culprit) {
    /* A thread that the library started has no Python frame, and never handles signals. */
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) && PyEval_GetFrame())
        cb_dismiss_error();
    else
        PyErr_WriteUnraisable(culprit);
}
