/* An integer typedef that is just a number compares and computes as an int. It cannot be a subclass
 * of int, because getPtr() lets C write to it. */
#include "core/handles/handles.h"
#include "core/support/python.h"

PyTypeObject *cb_number_base;

static PyObject *plain(PyObject *object) {
    return cb_is_number(object) ? PyNumber_Index(object) : Py_NewRef(object);
}

static PyObject *with_ints(binaryfunc operation, PyObject *left, PyObject *right) {
    PyObject *first = plain(left), *second = first ? plain(right) : NULL;
    PyObject *result = second ? operation(first, second) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(second);
    return result;
}

static PyObject *with_int(unaryfunc operation, PyObject *self) {
    PyObject *number = plain(self), *result = number ? operation(number) : NULL;
    Py_XDECREF(number);
    return result;
}

/* X(the slot, the function that does the same to ints) */
#define BINARY_OPERATIONS(X)                                                                       \
    X(add, Add)                                                                                    \
    X(subtract, Subtract)                                                                          \
    X(multiply, Multiply)                                                                          \
    X(true_divide, TrueDivide)                                                                     \
    X(floor_divide, FloorDivide)                                                                   \
    X(remainder, Remainder)                                                                        \
    X(divmod, Divmod) X(lshift, Lshift) X(rshift, Rshift) X(and, And) X(or, Or) X(xor, Xor)
#define UNARY_OPERATIONS(X)                                                                        \
    X(negative, Negative) X(positive, Positive) X(absolute, Absolute) X(invert, Invert)

#define DEFINE_BINARY(slot, function)                                                              \
    static PyObject *number_##slot(PyObject *left, PyObject *right) {                              \
        return with_ints(PyNumber_##function, left, right);                                        \
    }
#define DEFINE_UNARY(slot, function)                                                               \
    static PyObject *number_##slot(PyObject *self) {                                               \
        return with_int(PyNumber_##function, self);                                                \
    }
#define SLOT(slot, function) {Py_nb_##slot, number_##slot},
BINARY_OPERATIONS(DEFINE_BINARY)
UNARY_OPERATIONS(DEFINE_UNARY)

static PyObject *number_power(PyObject *base, PyObject *exponent, PyObject *modulus) {
    PyObject *first = plain(base), *second = first ? plain(exponent) : NULL;
    PyObject *third = second ? plain(modulus) : NULL;
    PyObject *result = third ? PyNumber_Power(first, second, third) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(second);
    Py_XDECREF(third);
    return result;
}

static int number_bool(PyObject *self) {
    return cb_handle_value((cb_handle *)self) != 0;
}

/* Another package's handle is no number, so the comparison of handles must try it first. */
static PyObject *number_compare(PyObject *self, PyObject *other, int operation) {
    richcmpfunc as_handles = (richcmpfunc)PyType_GetSlot(cb_handle_base, Py_tp_richcompare);
    if (!cb_is_number(other)) {
        PyObject *result = as_handles(self, other, operation);
        if (result != Py_NotImplemented)
            return result;
        Py_DECREF(result);
    }
    PyObject *first = plain(self), *second = first ? plain(other) : NULL;
    PyObject *result = second ? PyObject_RichCompare(first, second, operation) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(second);
    return result;
}

static Py_hash_t number_hash(PyObject *self) {
    PyObject *number = plain(self);
    Py_hash_t hash = number ? PyObject_Hash(number) : -1;
    Py_XDECREF(number);
    return hash;
}

/* With no specification it gives str(), as any object does. */
static PyObject *number_format(PyObject *self, PyObject *specification) {
    return PyObject_IsTrue(specification) ? with_ints(PyObject_Format, self, specification)
                                          : PyObject_Str(self);
}

bool cb_make_number_base(void) {
    static PyMethodDef methods[] = {{"__format__", number_format, METH_O, NULL}, {0}};
    PyType_Slot slots[] = {{Py_nb_power, number_power},
                           {Py_nb_bool, number_bool},
                           {Py_tp_richcompare, number_compare},
                           {Py_tp_hash, number_hash},
                           {Py_tp_methods, methods},
                           BINARY_OPERATIONS(SLOT) UNARY_OPERATIONS(SLOT){0}};
    PyType_Spec spec = {.flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, .slots = slots};
    return (cb_number_base = cb_new_class(CB_PACKAGE "._native", "Number", spec, cb_handle_base));
}
