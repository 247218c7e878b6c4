/* cubind._native, which fills the public modules from the generated tables.
 *
 * Classes and entry points are process-wide, so that a call reaches them without a look-up. That
 * limits the package to one interpreter. */
#include "core/loading/module.h"

#include "core/calls/errors.h"
#include "core/calls/trace.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "core/support/system.h"

cb_library *cb_find_library(PyObject *name) {
    for (cb_library *const *library = cb_libraries; PyUnicode_Check(name) && *library; library++)
        if (!PyUnicode_CompareWithASCIIString(name, (*library)->name))
            return *library;
    PyErr_Format(PyExc_ValueError, "%R is no library of " CB_PACKAGE, name);
    return NULL;
}

static bool make_class(cb_type *type, const cb_library *library) {
    const char *module = type->traits & CB_AS_INT ? library->safe_module : library->module;
    if (type->kind == CB_ENUM)
        return cb_make_enum_class(type, module);
    return (type->kind == CB_STRUCT ? cb_make_struct_class : cb_make_handle_class)(type, module);
}

static bool make_success(cb_library *library) {
    if (!(library->success = cb_enum_member(library->status, 0)) ||
        !(library->success_alone = PyTuple_Pack(1, library->success)))
        return false;
    cb_make_immortal(library->success_alone);
    return true;
}

static bool make_classes(cb_library *library) {
    for (cb_type *const *type = library->types; *type; type++)
        if (!make_class(*type, library))
            return false;
    for (cb_alias *alias = library->aliases; alias->name; alias++)
        if (!cb_make_alias_class(alias, library->module))
            return false;
    return library->has_classes =
               !library->status ||
               (make_success(library) && (!library->status_text || cb_add_status_text(library)));
}

static bool add_class(PyObject *module, const cb_type *type) {
    if (type->traits & CB_AS_INT)
        return true;
    bool added = PyModule_AddObjectRef(module, type->name, (PyObject *)type->python) == 0;
    for (const char *alias = type->aliases; added && alias && *alias; alias += strspn(alias, " ")) {
        size_t length = strcspn(alias, " ");
        PyObject *name = PyUnicode_FromStringAndSize(alias, (Py_ssize_t)length);
        added = name && PyObject_SetAttr(module, name, (PyObject *)type->python) == 0;
        Py_XDECREF(name);
        alias += length;
    }
    return added;
}

bool cb_add_types_and_constants(PyObject *module, const cb_library *library) {
    bool added = true;
    for (cb_type *const *type = library->types; added && *type; type++)
        added = add_class(module, *type);
    for (const cb_alias *alias = library->aliases; added && alias->name; alias++)
        added = PyModule_AddObjectRef(module, alias->name, (PyObject *)alias->python) == 0;
    const cb_constant *constant = library->constants;
    for (const char *name = library->constant_names; added && *name;
         name = cb_next_name(name), constant++) {
        PyObject *value = cb_int_from_bits(constant->bits, constant->is_signed);
        added = PyModule_AddObjectRef(module, name, value) == 0;
        Py_XDECREF(value);
    }
    return added;
}

bool cb_add_function(PyObject *module, PyMethodDef *method, PyObject *self) {
    PyObject *module_name = PyModule_GetNameObject(module);
    PyObject *function = module_name ? PyCFunction_NewEx(method, self, module_name) : NULL;
    bool added = PyModule_AddObjectRef(module, method->ml_name, function) == 0;
    if (function)
        cb_make_immortal(function);
    Py_XDECREF(function);
    Py_XDECREF(module_name);
    return added;
}

static bool add_functions(PyObject *module, const cb_library *library) {
    bool added = true;
    for (const cb_function *const *function = library->functions; added && *function; function++) {
        PyMethodDef *method = &(*function)->cache->method;
        *method = CB_METHOD((*function)->name, (*function)->method, (*function)->doc);
        added = cb_add_function(module, method, module);
    }
    return added;
}

/* populate(module, library, error), after the modules of the libraries that it uses. */
static PyObject *populate(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *module, *name, *error;
    cb_library *library;
    if (!PyArg_ParseTuple(args, "O!OO", &PyModule_Type, &module, &name, &error) ||
        !(library = cb_find_library(name)) || (!library->has_classes && !make_classes(library)) ||
        !cb_add_types_and_constants(module, library) || !add_functions(module, library))
        return NULL;
    /* The class of an earlier import is not released: another thread may be raising it. */
    CB_WRITE_SHARED(library->error, Py_NewRef(error));
    return Py_NewRef(Py_None);
}

static PyObject *size_of(PyObject *Py_UNUSED(self), PyObject *class) {
    const cb_type *type = PyType_Check(class) ? cb_type_of_class((PyTypeObject *)class) : NULL;
    if (!type)
        return PyErr_Format(PyExc_TypeError, "sizeof(): %R is not a CUDA type", class);
    return PyLong_FromUnsignedLong(type->size);
}

static PyObject *available(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *library_name;
    const char *name;
    const cb_library *library;
    if (!PyArg_ParseTuple(args, "Os", &library_name, &name) ||
        !(library = cb_find_library(library_name)))
        return NULL;
    const cb_function *const *function = library->functions;
    while (*function && strcmp((*function)->name, name) != 0 &&
           strcmp((*function)->c_name, name) != 0)
        function++;
    if (!*function)
        return PyErr_Format(PyExc_TypeError, "%s is no function of %s", name, library->name);
    if (cb_resolve(*function))
        return Py_NewRef(Py_True);
    if (!PyErr_ExceptionMatches(cb_exception("UnavailableError")))
        return NULL;
    PyErr_Clear();
    return Py_NewRef(Py_False);
}

static PyObject *library_path(PyObject *Py_UNUSED(self), PyObject *name) {
    cb_library *library = cb_find_library(name);
    void *loaded = library ? cb_load_library(library, library->name) : NULL;
    return loaded ? PyUnicode_DecodeFSDefault(cb_library_file(loaded)) : NULL;
}

/* open_library(name, only_if_loaded) gives the library's file, or raises OSError. */
static PyObject *open_library(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *name;
    int only_if_loaded;
    if (!PyArg_ParseTuple(args, "yp", &name, &only_if_loaded))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    void *loaded = cb_open_library(name, only_if_loaded);
    const char *file_or_error = loaded ? cb_library_file(loaded) : cb_loader_error();
    PyEval_RestoreThread(thread);
    PyObject *text = PyUnicode_DecodeFSDefault(file_or_error);
    if (text && !loaded) {
        PyErr_SetObject(PyExc_OSError, text);
        Py_CLEAR(text);
    }
    return text;
}

/* connect(loader, exceptions), which _bridge.py calls before anything else here is used. */
static PyObject *connect_bridge(PyObject *Py_UNUSED(self), PyObject *args) {
    static bool has_base_classes;
    PyObject *loader, *exceptions;
    if (!PyArg_ParseTuple(args, "OO!", &loader, &PyDict_Type, &exceptions))
        return NULL;
    cb_connect_bridge(loader, exceptions);
    cb_choose_tracing();
    if (!has_base_classes)
        has_base_classes = cb_find_shortcuts() && cb_make_handle_base() &&
                           cb_make_alias_metaclass() && cb_make_struct_bases() &&
                           cb_make_enum_bases() && cb_make_witness_class() &&
                           cb_close_callbacks_at_exit();
    return has_base_classes ? Py_NewRef(Py_None) : NULL;
}

static bool has_outlived_python;

static void note_end_of_python(void) {
    has_outlived_python = true;
}

/* Callbacks run in the main interpreter, and the classes die with it. */
static bool check_interpreter(void) {
    static bool is_watching;
    const char *problem = PyInterpreterState_GetID(PyInterpreterState_Get()) != 0
                              ? "works only in the main interpreter of a process"
                          : has_outlived_python
                              ? "cannot be imported again after Python has been finalized"
                              : NULL;
    if (problem) {
        PyErr_Format(PyExc_ImportError, CB_PACKAGE " %s", problem);
        return false;
    }
    is_watching = is_watching || Py_AtExit(note_end_of_python) == 0;
    return true;
}

static void count_fork(void) {
    cb_generation++;
}

CB_AT_LOAD watch_forks(void) {
    cb_run_in_forked_child(count_fork);
}

static int set_up(PyObject *module) {
    return check_interpreter() ? cb_add_registered_methods(module) : -1;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef methods[] = {{"connect", connect_bridge, METH_VARARGS, NULL},
                                    {"populate", populate, METH_VARARGS, NULL},
                                    {"sizeof", size_of, METH_O, NULL},
                                    {"available", available, METH_VARARGS, NULL},
                                    {"library_path", library_path, METH_O, NULL},
                                    {"open_library", open_library, METH_VARARGS, NULL},
                                    {0}};
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, set_up},
#ifdef Py_GIL_DISABLED
                                       {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
                                       {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = CB_PACKAGE "._native",
                                     .m_methods = methods, .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
