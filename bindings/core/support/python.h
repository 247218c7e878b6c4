/* Small conveniences over the stable ABI. */
#pragma once

#include "core/support/bridge.h"

/* A new reference. Null with no exception if the attribute is missing, and with one on an error. */
PyObject *cb_optional_attribute(PyObject *object, const char *name);

/* Whether `object` is of the ctypes class `name`. Never imports ctypes, and never raises. */
bool cb_is_ctypes(PyObject *object, const char *name);

static inline bool cb_has_slot(PyObject *object, int slot) {
    return PyType_GetSlot(Py_TYPE(object), slot);
}

/* Steals `number`, which is null after an error. Gives 1 if it stored the address, or -1. */
int cb_take_address(PyObject *number, void **address);

/* Calls `object.getPtr()`. Gives 1 if it stored the address, 0 if there is no such method, or
 * -1. */
int cb_call_get_ptr(PyObject *object, void **address);

enum {
    CB_DOC_ROOM = 320
};
void cb_write_class_doc(char doc[CB_DOC_ROOM], const char *name, const char *parameters,
                        const char *c_name);

/* Makes the class `module.name`, which is never freed. */
PyTypeObject *cb_new_class(const char *module, const char *name, PyType_Spec spec,
                           PyTypeObject *base);

/* The stable ABI of 3.11 cannot name a metaclass at creation. `metaclass` must add no fields. */
static inline void cb_set_metaclass(PyTypeObject *class, PyTypeObject *metaclass) {
    Py_SET_TYPE((PyObject *)class, (PyTypeObject *)Py_NewRef((PyObject *)metaclass));
}

/* Makes the class for `type`, and records that they belong together. */
bool cb_make_class(cb_type *type, const char *module, PyType_Spec *spec, PyTypeObject *base);

/* The type that a class, or the nearest of its bases, was made for. Null for a foreign class. */
const cb_type *cb_type_of_class(PyTypeObject *python);

/* Whether `name` is the type's name or one of its aliases. */
bool cb_type_is_called(const cb_type *type, const char *name);

/* Whether a subclass has an __init__ of its own, whose arguments may then mean anything. */
static inline bool cb_overrides_init(PyTypeObject *class, const cb_type *type) {
    return class != type->python &&
           PyType_GetSlot(class, Py_tp_init) != PyType_GetSlot(type->python, Py_tp_init);
}

static inline bool cb_extend_list(PyObject *list, PyObject *items) {
    return PyList_SetSlice(list, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, items) == 0;
}

/* Clears the current exception and returns it. Null if none is set. */
PyObject *cb_take_error(void);
/* Makes `error` the current exception, and steals the reference. Does nothing with null. */
void cb_restore_error(PyObject *error);

/* For an exception that cannot be raised: cb_dismiss_error drops it, and cb_report_error prints
 * it. Both arrange for a KeyboardInterrupt to be raised again at the next chance. */
void cb_dismiss_error(void);
void cb_report_error(PyObject *culprit);

static inline PyObject *cb_interned(PyObject **place, const char *text) {
    PyObject *name = CB_READ(*place);
    return name ? name : cb_publish(place, PyUnicode_InternFromString(text));
}

/* A borrowed str that is made once. Null with MemoryError. */
#define CB_NAME(text)                                                                              \
    __extension__({                                                                                \
        static PyObject *name_;                                                                    \
        cb_interned(&name_, text);                                                                 \
    })
