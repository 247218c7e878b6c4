/* cubind.safe.strided: an array whose strides the kernel handles. */
#include "cuda/kernels/kernels.h"

typedef struct {
    PyObject ob_base;
    PyObject *array;
} strided;

static PyObject *strided_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    if (PyTuple_Size(args) != 1 || (keywords && PyDict_Size(keywords)))
        return PyErr_Format(PyExc_TypeError, "strided() takes one array");
    PyObject *array = PyTuple_GetItem(args, 0);
    if (cb_unwrap_strided(array))
        return Py_NewRef(array);
    strided *self = (strided *)PyType_GenericAlloc(class, 0);
    if (self)
        self->array = Py_NewRef(array);
    return (PyObject *)self;
}

static int strided_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((strided *)self)->array);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void strided_dealloc(PyObject *self) {
    PyTypeObject *class = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((strided *)self)->array);
    PyObject_GC_Del(self);
    Py_DECREF(class);
}

static PyObject *strided_repr(PyObject *self) {
    return PyUnicode_FromFormat("strided(%R)", ((strided *)self)->array);
}

PyObject *cb_unwrap_strided(PyObject *object) {
    bool is_strided = PyType_GetSlot(Py_TYPE(object), Py_tp_dealloc) == (void *)strided_dealloc;
    return is_strided ? ((strided *)object)->array : NULL;
}

/* strided_class() -> type */
static PyObject *strided_class(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    static char doc[] = "strided(array, /)\n--\n\nA kernel's argument that need not be contiguous, "
                        "because the kernel handles its strides. It gets the address of the first "
                        "item.";
    PyType_Slot slots[] = {{Py_tp_new, strided_new},
                           {Py_tp_dealloc, strided_dealloc},
                           {Py_tp_traverse, strided_traverse},
                           {Py_tp_repr, strided_repr},
                           {Py_tp_doc, doc},
                           {0}};
    PyType_Spec spec = {CB_PACKAGE ".safe.strided", sizeof(strided), 0,
                        Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC, slots};
    return PyType_FromSpec(&spec);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"strided_class", strided_class, METH_NOARGS, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
