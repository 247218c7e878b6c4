/* Structs of sizes, such as a grid's. A size that is not given is 1. */
#include "core/calls/errors.h"
#include "core/structs/structs.h"

bool cb_are_dimensions(PyObject *object) {
    return PyIndex_Check(object) || PySequence_Check(object);
}

bool cb_store_dimensions(const cb_site *site, const cb_type *type, PyObject *object, char *to) {
    const cb_member *members = type->members;
    cb_preset_items(type, memset(to, 0, type->size), 1);
    if (PyLong_CheckExact(object))
        return cb_store_integer(site, members->type, object, to + members->offset);
    PyObject *sizes = PySequence_Check(object) ? PySequence_Tuple(object) : PyTuple_Pack(1, object);
    if (!sizes)
        return cb_reraise(site);
    Py_ssize_t count = Py_SIZE(sizes);
    bool stored = (count >= 1 && count <= type->count) ||
                  cb_raise(site, cb_exception("LengthError"), "takes 1 to %u sizes, not %zd",
                           type->count, count);
    for (Py_ssize_t i = 0; stored && i < count; i++)
        stored = cb_store_integer(site, members[i].type, PyTuple_GetItem(sizes, i),
                                  to + members[i].offset);
    Py_DECREF(sizes);
    return stored;
}
