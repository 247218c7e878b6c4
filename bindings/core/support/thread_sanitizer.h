/* ThreadSanitizer cannot see the synchronization inside an interpreter that was built without
 * it. These macros report two cases: an object loses its last reference, and an object's
 * memory is reused. */
#pragma once

#include <Python.h>
#include <sanitizer/tsan_interface.h>

#define CB_OBJECT_HEAP ((void *)&PyBaseObject_Type)

static inline void cb_seen_decref(PyObject *object) {
    if (!object)
        return;
    __tsan_release(object);
    Py_DECREF(object);
}

static inline PyObject *cb_seen_allocate(PyTypeObject *class, Py_ssize_t items) {
    PyObject *object = PyType_GenericAlloc(class, items);
    __tsan_acquire(CB_OBJECT_HEAP);
    return object;
}

#undef Py_DECREF
#undef Py_XDECREF
#define Py_DECREF(object) cb_seen_decref((PyObject *)(object))
#define Py_XDECREF Py_DECREF
#define PyType_GenericAlloc cb_seen_allocate
#define PyObject_GC_UnTrack(object) (__tsan_acquire(object), PyObject_GC_UnTrack(object))
#define PyObject_GC_Del(object) (__tsan_release(CB_OBJECT_HEAP), PyObject_GC_Del(object))
