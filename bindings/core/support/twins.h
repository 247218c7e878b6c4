/* A twin is the class that cuda.bindings has for one of our types, under the same name. Its objects
 * own nothing that a call must check, and it is immutable, so what it offers can be remembered. */
#pragma once

#include "core/tables.h"

#include "core/support/table.h"

typedef struct {
    const char *name;    /* null if the class is no twin of anything */
    const cb_type *type; /* what it was last found to be the twin of, or null */
    unaryfunc to_int;    /* its __int__, or null */
    PyObject *get_ptr;   /* its getPtr, unbound, or null */
} cb_twin;

extern cb_table cb_twins;

const cb_twin *cb_examine_twin(PyTypeObject *class, const cb_type *type, cb_twin *known);

/* Null unless the class is a twin of one of our types. Never raises. */
const cb_type *cb_type_of_twin(PyTypeObject *class);

/* Null unless the class is a twin of `type`. Never raises. */
static inline const cb_twin *cb_twin_of(PyTypeObject *class, const cb_type *type) {
    cb_twin *known = cb_table_get(&cb_twins, (uintptr_t) class);
    return known && CB_READ(known->type) == type ? known : cb_examine_twin(class, type, known);
}
