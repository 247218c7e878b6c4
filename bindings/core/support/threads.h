/* Locks and atomic operations for free-threaded CPython. In a build with the GIL, the locks do
 * nothing and the operations are plain, except for the two _SHARED ones. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

#define CB_LIKELY(condition) __builtin_expect(!!(condition), 1)

/* For pointers that are set once, on first use, and read by any thread. */
#define CB_READ_SHARED(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define CB_WRITE_SHARED(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

#ifdef Py_GIL_DISABLED

#ifdef __SANITIZE_THREAD__
#include "core/support/thread_sanitizer.h"
#endif

#define CB_HAS_GIL false

/* Never run Python code while holding a cb_mutex. Dropping a reference can run Python code. */
typedef char cb_mutex;
void cb_wait_for_unlock(const cb_mutex *lock);

static inline void cb_lock(cb_mutex *lock) {
    while (!CB_LIKELY(!__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)))
        cb_wait_for_unlock(lock);
}

static inline void cb_unlock(cb_mutex *lock) {
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

#define CB_READ(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define CB_WRITE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
#define CB_ADD(place, amount) __atomic_add_fetch(&(place), (amount), __ATOMIC_ACQ_REL)
#define CB_SUBTRACT(place, amount) __atomic_sub_fetch(&(place), (amount), __ATOMIC_ACQ_REL)
#define CB_REPLACE(place, expected, value)                                                         \
    __atomic_compare_exchange_n(&(place), &(expected), (value), false, __ATOMIC_ACQ_REL,           \
                                __ATOMIC_ACQUIRE)
#define cb_list_item PyList_GetItemRef

/* Threads would otherwise contend for the reference count of an object that all of them use. */
static inline void cb_make_immortal(PyObject *object) {
    Py_SET_REFCNT(object, (Py_ssize_t)UINT32_MAX + 1);
}

#else

#define CB_HAS_GIL true

typedef char cb_mutex;
#define cb_lock(lock) ((void)(lock))
#define cb_unlock(lock) ((void)(lock))

#define CB_READ(place) (place)
#define CB_WRITE(place, value) ((place) = (value))
#define CB_ADD(place, amount) ((place) += (amount))
#define CB_SUBTRACT(place, amount) ((place) -= (amount))
#define CB_REPLACE(place, expected, value) ((place) == (expected) && ((place) = (value), true))
#define cb_list_item(list, index) Py_XNewRef(PyList_GetItem(list, index))
#define cb_make_immortal(object) ((void)(object))

#endif

/* Steals `object` and stores it in `*place`, unless another thread was first. Gives what is
 * there. */
static inline PyObject *cb_publish(PyObject **place, PyObject *object) {
    PyObject *first = NULL;
    if (!object || CB_REPLACE(*place, first, object))
        return object;
    Py_DECREF(object);
    return CB_READ(*place);
}
