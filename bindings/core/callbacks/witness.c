/* The collector cannot see that a handle keeps a callable, since the reference is in the table
 * of tokens. A witness is an object that reports this reference as its own, and the handle's
 * owner holds the witness. So a cycle from the callable back to its handle can be collected. */
#include "core/callbacks/callbacks.h"
#include "core/support/bridge.h"

typedef struct cb_witness {
    PyObject ob_base;
    /* Null once the callback has ended; until then, the callback has a reference to the witness. */
    cb_callback *callback;
} witness;

static PyTypeObject *witness_class;

static int witness_traverse(PyObject *self, visitproc visit, void *arg) {
    const cb_callback *callback = ((witness *)self)->callback;
    Py_VISIT(Py_TYPE(self));
    if (!callback || Py_REFCNT(self) == 1)
        return 0;
    Py_VISIT(self); /* discounts the callback's own reference to the witness */
    Py_VISIT(callback->callable);
    Py_VISIT(callback->data);
    return 0;
}

bool cb_make_witness_class(void) {
    PyType_Slot slots[] = {{Py_tp_traverse, witness_traverse}, {0}};
    PyType_Spec spec = {CB_PACKAGE "._native.Witness", sizeof(witness), 0,
                        Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return (witness_class = (PyTypeObject *)PyType_FromSpec(&spec));
}

PyObject *cb_witness_of(cb_callback *callback) {
    if (!callback->witness &&
        (callback->witness = (witness *)PyType_GenericAlloc(witness_class, 0)))
        callback->witness->callback = callback;
    return (PyObject *)callback->witness;
}

bool cb_witness_has_callback(PyObject *object) {
    return CB_READ(((witness *)object)->callback);
}

void cb_dismiss_witness(cb_callback *callback) {
    if (callback->witness)
        CB_WRITE(callback->witness->callback, NULL);
    Py_XDECREF((PyObject *)callback->witness);
}
