#include "core/support/twins.h"

#include "core/support/python.h"

#include <string.h>

/* It keeps its classes alive, as their extensions do anyway. */
cb_table cb_twins = {.has_unlocked_readers = true};
static cb_mutex lock;

static bool is_of_cuda_bindings(PyTypeObject *class) {
    static const char PREFIX[] = "cuda.bindings.";
    PyObject *module = cb_optional_attribute((PyObject *)class, "__module__");
    const char *text = module ? PyUnicode_AsUTF8AndSize(module, NULL) : NULL;
    bool is_theirs = text && !strncmp(text, PREFIX, sizeof PREFIX - 1);
    Py_XDECREF(module);
    return is_theirs;
}

static cb_twin *remember(PyTypeObject *class) {
    PyObject *name = is_of_cuda_bindings(class) ? PyType_GetName(class) : NULL;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    cb_twin *twin = PyMem_Calloc(1, sizeof *twin);
    if (twin && text)
        *twin = (cb_twin){.name = text,
                          .to_int = (unaryfunc)PyType_GetSlot(class, Py_nb_int),
                          .get_ptr = cb_optional_attribute((PyObject *)class, "getPtr")};
    cb_dismiss_error();
    cb_lock(&lock);
    bool is_added = twin && !cb_table_get(&cb_twins, (uintptr_t) class) &&
                    cb_table_put(&cb_twins, (uintptr_t) class, twin);
    cb_unlock(&lock);
    if (is_added) {
        Py_INCREF((PyObject *)class);
        return twin;
    }
    Py_XDECREF(name);
    Py_XDECREF(twin ? twin->get_ptr : NULL);
    PyMem_Free(twin);
    return cb_table_get(&cb_twins, (uintptr_t) class);
}

const cb_type *cb_type_of_twin(PyTypeObject *class) {
    cb_twin *twin = cb_table_get(&cb_twins, (uintptr_t) class);
    if (!twin && PyType_GetFlags(class) & Py_TPFLAGS_IMMUTABLETYPE)
        twin = remember(class);
    if (!twin || !twin->name)
        return NULL;
    for (cb_library *const *library = cb_libraries; *library && !CB_READ(twin->type); library++)
        for (cb_type *const *type = (*library)->types; *type; type++)
            if (cb_type_is_called(*type, twin->name))
                CB_WRITE(twin->type, *type);
    return CB_READ(twin->type);
}

const cb_twin *cb_examine_twin(PyTypeObject *class, const cb_type *type, cb_twin *known) {
    if (!known && PyType_GetFlags(class) & Py_TPFLAGS_IMMUTABLETYPE)
        known = remember(class);
    if (!known || !known->name || !cb_type_is_called(type, known->name))
        return NULL;
    CB_WRITE(known->type, type);
    return known;
}
