/* The module loader and the exception classes that _bridge.py hands over. A second import of the
 * package replaces both. The earlier ones are never released, because another thread may be
 * using them. */
#include "core/support/bridge.h"

static PyObject *module_loader, *exception_classes;

void cb_connect_bridge(PyObject *loader, PyObject *exceptions) {
    CB_WRITE_SHARED(module_loader, Py_NewRef(loader));
    CB_WRITE_SHARED(exception_classes, Py_NewRef(exceptions));
}

PyObject *cb_import(const char *module, const char *name) {
    PyObject *imported = PyObject_CallFunction(CB_READ_SHARED(module_loader), "s", module);
    PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return attribute;
}

PyObject *cb_exception(const char *name) {
    PyObject *exception = PyDict_GetItemString(CB_READ_SHARED(exception_classes), name);
    return exception ? exception : PyExc_SystemError;
}
