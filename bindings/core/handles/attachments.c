/* The objects that live until a handle is destroyed. */
#include "core/handles/handles.h"
#include "core/support/table.h"

/* Handles of different types may have one value. */
typedef struct attached {
    const cb_type *type;
    PyObject *list;
    struct attached *next;
} attached;

static cb_table by_value;
static cb_mutex lock;

/* Under the lock. */
static attached *find(const cb_type *type, uint64_t value) {
    attached *each = cb_table_get(&by_value, value);
    while (each && each->type != type)
        each = each->next;
    return each;
}

PyObject *cb_attached(const cb_type *type, uint64_t value) {
    cb_lock(&lock);
    const attached *found = find(type, value);
    PyObject *list = found ? Py_NewRef(found->list) : NULL;
    cb_unlock(&lock);
    return list;
}

/* Under the lock. Null if memory ran out. */
static attached *add(const cb_type *type, uint64_t value, PyObject *list) {
    attached *added = PyMem_Malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = (attached){type, list, cb_table_get(&by_value, value)};
    if (!cb_table_put(&by_value, value, added)) {
        PyMem_Free(added);
        return NULL;
    }
    Py_INCREF(list);
    return added;
}

bool cb_attach(const cb_type *type, uint64_t value, PyObject *object) {
    PyObject *empty = PyList_New(0);
    if (!empty)
        return false;
    cb_lock(&lock);
    const attached *found = find(type, value);
    found = found ? found : add(type, value, empty);
    PyObject *list = found ? Py_NewRef(found->list) : NULL;
    cb_unlock(&lock);
    bool is_attached = list ? PyList_Append(list, object) == 0 : PyErr_NoMemory() != NULL;
    Py_XDECREF(list);
    Py_DECREF(empty);
    return is_attached;
}

PyObject *cb_take_attached(const cb_type *type, uint64_t value) {
    if (!(type->traits & CB_ATTACHABLE))
        return NULL;
    cb_lock(&lock);
    attached *first = cb_table_get(&by_value, value), **link = &first;
    while (*link && (*link)->type != type)
        link = &(*link)->next;
    attached *taken = *link;
    if (taken) {
        *link = taken->next;
        if (first)
            cb_table_put(&by_value, value, first);
        else
            cb_table_remove(&by_value, value);
    }
    cb_unlock(&lock);
    PyObject *list = taken ? taken->list : NULL;
    PyMem_Free(taken);
    return list;
}
