/* Arrays whose memory does not hold the values that they stand for. */
#include "core/arrays/arrays.h"
#include "core/support/python.h"

const char cb_has_no_memory[] =
    "it has items but no memory, like a distributed, fake or freed tensor";

int cb_refuse_array(const char *reason) {
    PyErr_Format(PyExc_TypeError, "the array cannot be used as it stands: %s", reason);
    return -1;
}

/* Null with no exception if there is no such method. Either argument may be null. */
static PyObject *ask(PyObject *object, PyObject *method) {
    PyObject *answer = object && method ? PyObject_CallMethodObjArgs(object, method, NULL) : NULL;
    if (!answer && PyErr_ExceptionMatches(PyExc_AttributeError))
        PyErr_Clear();
    return answer;
}

static bool denies(PyObject *object, PyObject *method, const char *reason) {
    PyObject *answer = ask(object, method);
    if (answer == Py_True)
        cb_refuse_array(reason);
    Py_XDECREF(answer);
    return !PyErr_Occurred();
}

static bool has_storage(PyObject *tensor) {
    PyObject *storage = ask(tensor, CB_NAME("untyped_storage"));
    PyObject *address = storage ? ask(storage, CB_NAME("data_ptr")) : NULL;
    if (address && PyObject_Not(address) > 0)
        cb_refuse_array(cb_has_no_memory);
    Py_XDECREF(address);
    Py_XDECREF(storage);
    return !PyErr_Occurred();
}

bool cb_check_tensor(PyObject *object, cb_array_class class, const cb_array *array) {
    if (class.is_of_torch && array->address < CB_LEAST_USUAL_ADDRESS && array->layout.size &&
        !has_storage(object))
        return false;
    if (array->item.code == CB_DL_COMPLEX &&
        !denies(object, CB_NAME("is_conj"), "it is lazily conjugated; call resolve_conj()"))
        return false;
    return denies(object, CB_NAME("is_neg"), "it is lazily negated; call resolve_neg()");
}
