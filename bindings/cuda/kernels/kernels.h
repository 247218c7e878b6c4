/* Kernels: their arguments in every form that a launch takes, their parameters and their images.
 *
 * An argument takes two steps, because a struct gets its arguments before it may know its kernel.
 * values.c stores it as it was given, and notes what it is. In a call of cubind.safe, fitting.c
 * then checks it against its parameter, and converts a number. */
#pragma once

#include "core/arrays/arrays.h"
#include "core/structs/structs.h"
#include "core/support/bridge.h"
#include "cuda/resources.h"

typedef enum {
    CB_GIVEN_BYTES,        /* of a type that we do not know */
    CB_GIVEN_UNSIZED,      /* an object with getPtr(), of a class that we do not know */
    CB_GIVEN_STRUCT,       /* or an array of ctypes */
    CB_GIVEN_NUMBER,       /* with a C type */
    CB_GIVEN_PLAIN_NUMBER, /* without one */
    CB_GIVEN_HANDLE,
    CB_GIVEN_ADDRESS, /* None, or a pointer of ctypes */
    CB_GIVEN_MEMORY,  /* an array, or an owner of memory */
} cb_given;

typedef struct {
    void *address; /* of the value as it was given: in `given`, or in the program's own object */
    cb_cell given, converted;
    /* The type of the number at `address`, which may be wider than `size`, or of the memory's
     * items. A number of type CB_DL_OPAQUE also has its value as a double in `given.bits[1]`. */
    cb_item item;
    uint32_t size; /* of its C type */
    uint8_t kind;
    bool is_read_only, is_strided, is_on_device; /* of memory */
} cb_argument;

/* A table of arguments has the addresses that CUDA reads, and then a cb_argument for each. */
enum {
    CB_ROOM_PER_ARGUMENT = sizeof(void *) + sizeof(cb_argument)
};

static inline cb_argument *cb_arguments_in(void **table, size_t count) {
    return (cb_argument *)(table + count);
}

static inline cb_item cb_number_item(uint8_t code, size_t size) {
    return (cb_item){.bits = (uint32_t)(8 * size), .code = code, .lanes = 1};
}

/* The numbers of this enum are also in _kernel_types.py. */
typedef enum {
    CB_TAKES_ANYTHING, /* of its size */
    CB_TAKES_INTEGER,
    CB_TAKES_FLOAT, /* real or complex */
    CB_TAKES_POINTER,
    CB_TAKES_STRUCT,
    CB_TAKES_ENUM_OR_STRUCT, /* a mangled name does not tell them apart */
} cb_role;

typedef struct {
    const char *text;    /* its type in C */
    const cb_type *type; /* of a number; null for an 8-bit float */
    cb_item item;        /* of a number, or of what a pointer points at; 0 bits if any will do */
    uint8_t role;
    uint8_t alignment; /* of what a pointer points at */
    bool is_written;
} cb_parameter;

typedef struct cb_kernel_signature {
    char *symbol;             /* the kernel's name in its image, or null */
    PyObject *description;    /* from _kernel_types.py, with the texts; null if types are unknown */
    cb_parameter *parameters; /* null if types are unknown */
    size_t count, sizes[];
} cb_signature;

/* values.c */

/* Maps the ctypes classes seen so far to their cb_types. */
extern cb_table cb_ctypes_classes;

/* `class` is None for a value that brings its own C type. `to` starts as a null pointer. */
bool cb_store_argument(const cb_site *site, PyObject *value, PyObject *class, cb_argument *to);
/* Notes the kind and the type of a scalar with this buffer format. */
void cb_note_format(cb_argument *to, const char *format, size_t size);
void cb_note_owned_memory(cb_argument *to, const cb_owner *owner);
/* Raises, and gives false. */
bool cb_refuse_plain_number(const cb_site *site, const char *given);

/* strided.c */

/* The array inside a cubind.safe.strided, borrowed. Null for any other object. */
PyObject *cb_unwrap_strided(PyObject *object);

/* params.c */

/* Stores the values, and checks them if `kernel` is not null. Errors name the argument `index`. */
void **cb_in_kernel_values(cb_call *call, int index, PyObject *const *values, size_t count,
                           const cb_signature *kernel);

/* fitting.c */

/* Points the table at arguments that fit the kernel, or raises. `kernel` is null if even its sizes
 * are unknown. */
bool cb_fit_arguments(const cb_site *site, const cb_signature *kernel, void **table, size_t count);
/* For a status module: points the table at the arguments as they were given. */
bool cb_pass_arguments(const cb_site *site, void **table, size_t count);

/* checks.c */

/* Null unless this is the owner of a kernel that has been launched before. */
static inline const cb_signature *cb_known_signature(PyObject *kernel) {
    bool is_owner = Py_IS_TYPE(kernel, cb_type_CUfunction.owner_class) ||
                    Py_IS_TYPE(kernel, cb_type_CUkernel.owner_class);
    return is_owner ? CB_READ(((cb_owner *)kernel)->signature) : NULL;
}

/* Checks the arguments against the kernel that is the call's argument number `kernel`, if any. */
bool cb_check_launch(const cb_site *site, int kernel, void **table, size_t count);
/* Checks a block of arguments against the kernel that another member of the same struct names. */
bool cb_check_node(const cb_site *site, cb_struct *root, const char *data, cb_struct *block);
/* Clears the cache of signatures, since CUDA reuses handles. */
void cb_forget_kernels(void);

/* launch_extra.c */

/* An address, a buffer, or a list of keys and values, which gets its end marker. */
bool cb_store_launch_extra(const cb_site *site, PyObject *object, void *to);

/* signatures.c */

/* Call these without the GIL. The caller frees the signature, which is null if the driver cannot
 * tell. It has only sizes. */
cb_signature *cb_read_signature(void *kernel, bool is_library_kernel);
/* For an address given to the CUDA runtime, which may be a host stub. Null if it knows none. */
void *cb_kernel_of_stub(const cb_library *runtime, void *stub);

typedef struct {
    const char *symbol; /* the driver's own text, or null */
    void *image;        /* its library or its module, or null */
    bool is_library_kernel;
} cb_kernel_origin;
cb_kernel_origin cb_read_origin(void *kernel, bool is_library_kernel);

/* Whether the kernel has this name and these parameters. Before CUDA 13.2, it may have more. */
bool cb_still_has(void *kernel, bool is_library_kernel, const cb_signature *signature);

/* image_sizes.c */

/* Stops the call unless its argument `index` holds the whole image at `image`, as far as can be
 * told. `size` is SIZE_MAX if CUDA is not told it. */
void cb_check_image(cb_call *call, int index, const void *image, size_t size);
/* The bytes that CUDA has read of the image that `object` gave. 0 for a bare address. */
size_t cb_size_of_image(PyObject *object, const void *image);

/* types.c */

/* Calls a Python helper, and steals `arguments`. Gives None, for unknown types, if that fails
 * while Python shuts down. */
PyObject *cb_ask_about_types(const char *module, const char *name, PyObject *arguments);
/* What _kernel_types.py makes of the kernel's name: (declaration, parameters, name), or None.
 * `owner` may be null. */
PyObject *cb_describe_kernel(cb_kernel_origin origin, const cb_owner *owner);
/* Adds the types to the signature, unless they contradict its sizes. */
bool cb_add_types(cb_signature *signature, PyObject *description);

/* Null for an 8-bit float. */
const cb_type *cb_float_type(cb_item item);

/* markers.c */

/* For a call that has loaded a module or a library, from its argument `index` or from a file. */
void cb_keep_markers_of_image(cb_call *call, int index, const void *image);
void cb_keep_markers_of_file(cb_call *call, const char *path);
/* A new reference to the markers in the kernel's image, as bytes, or to None. */
PyObject *cb_markers_of(cb_kernel_origin origin, const cb_owner *owner);
