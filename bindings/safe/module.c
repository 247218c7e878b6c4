/* Fills the modules of cubind.safe. */
#include "core/loading/module.h"
#include "core/hooks.h"
#include "safe/owners.h"

/* safe_classes() -> (Owner, HostMemory) */
static PyObject *safe_classes(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
    if (!cb_host_memory.owner_class) {
        if (!cb_set_up_cycles() || !cb_make_owner_base() ||
            !cb_make_owner_class(&cb_host_memory, NULL))
            return NULL;
    }
    return PyTuple_Pack(2, cb_owner_base, cb_host_memory.owner_class);
}

static bool add_owner_classes(PyObject *module, const cb_safe_library *safe) {
    for (const cb_owner_type *const *kind = safe->owner_types; *kind; kind++) {
        cb_type *type = (*kind)->type;
        if (type != &cb_host_memory &&
            ((!type->owner_class && !cb_make_owner_class(type, safe->library->safe_module)) ||
             PyModule_AddType(module, type->owner_class) < 0))
            return false;
    }
    return true;
}

/* A safe module uses the C names of functions, so it has renamed types under their C names too. */
static bool add_c_names(PyObject *module, const cb_library *library) {
    for (cb_type *const *type = library->types; library->renames && *type; type++)
        if (PyModule_AddObjectRef(module, (*type)->c_name, (PyObject *)(*type)->python) < 0)
            return false;
    return true;
}

static bool add_functions(PyObject *module, const cb_safe_library *safe) {
    for (const cb_safe_function *const *each = safe->functions; *each; each++) {
        const cb_safe_function *function = *each;
        const cb_parameter_list *signature = &function->signature;
        signature->cache->method = CB_METHOD(signature->name, function->method, function->doc);
        if (!cb_add_function(module, &signature->cache->method, module))
            return false;
    }
    return true;
}

/* populate_safe(module, library), after the status module. */
static PyObject *populate_safe(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *module, *name;
    const cb_library *library;
    if (!PyArg_ParseTuple(args, "O!O", &PyModule_Type, &module, &name) ||
        !(library = cb_find_library(name)))
        return NULL;
    if (!library->has_classes || !cb_owner_base)
        return PyErr_Format(PyExc_ImportError, "import %s instead", library->safe_module);
    const cb_safe_library *const *safe = cb_safe_libraries;
    while ((*safe)->library != library)
        safe++;
    bool added = cb_add_types_and_constants(module, library) && add_c_names(module, library) &&
                 add_owner_classes(module, *safe) && add_functions(module, *safe);
    return added ? Py_NewRef(Py_None) : NULL;
}

/* At load, because a status module's call keeps arrays before cubind.safe is imported. */
CB_AT_LOAD link_functions(void) {
    for (const cb_safe_library *const *library = cb_safe_libraries; *library; library++) {
        for (const cb_safe_function *const *each = (*library)->functions; *each; each++) {
            const cb_safe_function *function = *each;
            if (function->product_count || function->holding.type || function->lent != CB_NONE)
                function->function->cache->lifetimes = function;
            if (function->destroyer)
                function->function->cache->destroyer = function->destroyer;
        }
    }
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {
        {"safe_classes", safe_classes, METH_NOARGS, NULL},
        {"populate_safe", populate_safe, METH_VARARGS, NULL},
        {"own", cb_own, METH_O, NULL},
        {"borrow", cb_borrow, METH_VARARGS, NULL},
        {0},
    };
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
