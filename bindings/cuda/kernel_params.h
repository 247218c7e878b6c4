/* The arguments of a kernel, in every form that a launch takes. */
#pragma once

#include "core/structs/structs.h"

/* What is known about one converted argument. */
typedef struct {
    uint32_t size;   /* 0 if only a foreign object knows it */
    bool is_integer; /* and in its cell, widened to 64 bits */
    bool is_lenient; /* it came with a type, so a surplus one or another width is no error */
} cb_argument_facts;

/* Converted arguments are their addresses, then a cell for each, and then the facts of each. */
enum {
    CB_ROOM_PER_ARGUMENT = sizeof(void *) + sizeof(uint64_t) + sizeof(cb_argument_facts)
};

static inline uint64_t *cb_argument_cells(void **table, size_t count) {
    return (uint64_t *)(table + count);
}

static inline cb_argument_facts *cb_facts_of_arguments(void **table, size_t count) {
    return (cb_argument_facts *)(table + 2 * count);
}

/* kernel_values.c */

typedef struct {
    void **address; /* points at `cell` to begin with */
    uint64_t *cell;
    cb_argument_facts *facts;
} cb_argument;

/* From the ctypes classes seen so far to their types. */
extern cb_table cb_ctypes_classes;

/* `class` is None for a value that brings its own C type. */
bool cb_store_argument(const cb_site *site, PyObject *value, PyObject *class, cb_argument to);

/* kernel_checks.c */

/* Against the kernel in the call's argument `kernel`. */
bool cb_check_launch(const cb_site *site, int kernel, void **table, size_t count);
/* Against the kernel that a struct's member names, beside its `block` of arguments. */
bool cb_check_node(const cb_site *site, cb_struct *root, const char *data, cb_struct *block);

/* launch_extra.c */

/* An address, a buffer, or a list of keys and values, which gets its end marker. */
bool cb_store_launch_extra(const cb_site *site, PyObject *object, void *to);
