/* The arguments of a kernel, in every form that a launch takes. */
#pragma once

#include "core/structs/structs.h"

/* What is known about one converted argument. */
typedef struct {
    uint32_t size;   /* 0 if only a foreign object knows it */
    bool is_integer; /* if so, its cell has the value, widened to 64 bits */
    /* Given as (values, types), where an extra argument or an integer of another width is no
     * error. */
    bool is_lenient;
    bool is_struct;
} cb_argument_facts;

/* A table of converted arguments has three arrays in a row: their addresses, an 8-byte cell for
 * each, and their facts. */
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

/* Maps the ctypes classes seen so far to their cb_types. */
extern cb_table cb_ctypes_classes;

/* `class` is None for a value that brings its own C type. */
bool cb_store_argument(const cb_site *site, PyObject *value, PyObject *class, cb_argument to);

/* kernel_checks.c */

/* Checks the arguments against the kernel that is the call's argument number `kernel`. */
bool cb_check_launch(const cb_site *site, int kernel, void **table, size_t count);
/* Checks a block of arguments against the kernel that another member of the same struct names. */
bool cb_check_node(const cb_site *site, cb_struct *root, const char *data, cb_struct *block);

/* launch_extra.c */

/* An address, a buffer, or a list of keys and values, which gets its end marker. */
bool cb_store_launch_extra(const cb_site *site, PyObject *object, void *to);
