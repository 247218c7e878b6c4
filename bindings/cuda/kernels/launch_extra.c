/* A launch's `extra`: keys and values, whose stated size is checked against the buffer. */
#include "core/calls/errors.h"
#include "core/values/buffers.h"
#include "core/values/lists.h"
#include "cuda/kernels/kernels.h"

enum {
    EXTRA_END,
    EXTRA_BUFFER_POINTER,
    EXTRA_BUFFER_SIZE
};

static bool store_extra_items(const cb_site *site, PyObject *items, void *to) {
    Py_ssize_t count = Py_SIZE(items);
    cb_site inner;
    /* Two nulls end the list, whether it stops after a key or after a value. */
    void **slots = (void **)cb_site_room(site, NULL, (size_t)count + 2, sizeof(void *), to, &inner);
    size_t buffer_length = SIZE_MAX, stated_length = 0;
    for (Py_ssize_t i = 0; slots && i < count; i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        uintptr_t key = i % 2 ? (uintptr_t)slots[i - 1] : EXTRA_END;
        if (key == EXTRA_END || cb_is_address(item)) {
            if (!cb_store_buffer(&inner, item, 0, 0, &slots[i]))
                return false;
            continue;
        }
        Py_ssize_t length = cb_lock_buffer(&inner, item, 0, &slots[i]);
        if (length < 0)
            return false;
        if (key == EXTRA_BUFFER_POINTER)
            buffer_length = (size_t)length;
        if (key == EXTRA_BUFFER_SIZE && (size_t)length < sizeof stated_length)
            return cb_raise_short(site, "byte", (size_t)length, sizeof stated_length);
        if (key == EXTRA_BUFFER_SIZE)
            memcpy(&stated_length, slots[i], sizeof stated_length);
    }
    return slots && (stated_length <= buffer_length ||
                     cb_raise_short(site, "byte", buffer_length, stated_length));
}

bool cb_store_launch_extra(const cb_site *site, PyObject *object, void *to) {
    if (PyLong_CheckExact(object) || (!PyTuple_Check(object) && !PyList_Check(object)))
        return cb_store_buffer(site, object, 0, CB_ADDRESSES, to);
    PyObject *items = PySequence_Tuple(object);
    bool stored = items && store_extra_items(site, items, to);
    Py_XDECREF(items);
    return stored;
}
