/* Kernels: their arguments in every form that a launch takes, their parameters and their images. */
#pragma once

#include "core/structs/structs.h"
#include "cuda/resources.h"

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

/* values.c */

typedef struct {
    void **address; /* points at `cell` to begin with */
    uint64_t *cell;
    cb_argument_facts *facts;
} cb_argument;

/* Maps the ctypes classes seen so far to their cb_types. */
extern cb_table cb_ctypes_classes;

/* `class` is None for a value that brings its own C type. */
bool cb_store_argument(const cb_site *site, PyObject *value, PyObject *class, cb_argument to);

/* checks.c */

/* Checks the arguments against the kernel that is the call's argument number `kernel`. */
bool cb_check_launch(const cb_site *site, int kernel, void **table, size_t count);
/* Checks a block of arguments against the kernel that another member of the same struct names. */
bool cb_check_node(const cb_site *site, cb_struct *root, const char *data, cb_struct *block);

/* launch_extra.c */

/* An address, a buffer, or a list of keys and values, which gets its end marker. */
bool cb_store_launch_extra(const cb_site *site, PyObject *object, void *to);

/* signatures.c */

typedef struct cb_kernel_signature {
    size_t count, sizes[];
} cb_signature;

/* Call these without the GIL. The caller frees the signature, which is null if the driver cannot
 * tell. */
cb_signature *cb_read_signature(void *kernel, bool is_library_kernel);
/* For an address given to the CUDA runtime. It may be a host stub, which the driver cannot read. */
cb_signature *cb_read_signature_of_stub(const cb_library *runtime, void *stub);

/* Whether the kernel has these parameters. An older driver may hide more. */
bool cb_still_has(void *kernel, bool is_library_kernel, const cb_signature *signature);

/* image_sizes.c */

/* Stops the call unless its argument `index` holds the whole image at `image`, as far as can be
 * told. `size` is SIZE_MAX if CUDA is not told it. */
void cb_check_image(cb_call *call, int index, const void *image, size_t size);
