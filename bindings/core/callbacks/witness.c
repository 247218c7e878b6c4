/* The collector cannot see that a handle keeps a callable, since the reference is in the registry.
 * A witness reports that reference in the registry's place, and whatever keeps the handle holds the
 * witness. So a callable that refers back to its handle is found to be garbage. */
#include "core/callbacks/callbacks.h"
#include "core/support/bridge.h"

typedef struct cb_witness {
    PyObject ob_base;
    cb_callback *callback; /* null once that has ended; until then it holds the witness */
} witness;

static PyTypeObject *witness_class;

static int witness_traverse(PyObject *self, visitproc visit, void *arg) {
    const cb_callback *callback = ((witness *)self)->callback;
    Py_VISIT(Py_TYPE(self));
    if (!callback || Py_REFCNT(self) == 1)
        return 0;
    Py_VISIT(self); /* cancels the callback's reference, which leaves those of the holders */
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
