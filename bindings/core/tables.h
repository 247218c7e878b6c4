/* The tables in which generated code describes a library to the core. Fields below "set at run
 * time" are written once, under the import lock unless noted.
 *
 * The loader writes to every page that holds a pointer, whichever module is imported. So the tables
 * that have many rows are kept small, or free of pointers. */
#pragma once

#include "core/support/threads.h" /* first, because Python.h must be */

#include "core/support/table.h"

#include <stddef.h>
#include <string.h>

#ifdef _WIN32
#define CB_FILE_NAME(on_linux, on_windows) on_windows
#else
#define CB_FILE_NAME(on_linux, on_windows) on_linux
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "narrow values are kept in the low bytes of 64-bit cells");

/* Without a stated alignment, GCC pads each such variable to 32 bytes. */
#define CB_UNPADDED __attribute__((aligned(8)))

typedef struct cb_type cb_type;
typedef struct cb_function cb_function;
struct cb_rows;

typedef enum {
    CB_INTEGER,
    CB_BOOLEAN,
    CB_FLOAT,   /* real or complex */
    CB_ADDRESS, /* void *, an int in Python */
    CB_STRING,  /* const char * */
    CB_ENUM,
    CB_SCALAR,   /* an integer typedef with a class of its own: CUdeviceptr */
    CB_OPAQUE,   /* a pointer to a hidden struct: CUstream */
    CB_CALLBACK, /* a function pointer */
    CB_STRUCT,   /* or union */
} cb_kind;

/* cb_type.traits */
enum {
    CB_NUMBER = 1 << 0,          /* a plain number, which converts to and from other scalars */
    CB_PORTABLE = 1 << 1,        /* means the same in another process, so it pickles */
    CB_STREAM_PROTOCOL = 1 << 2, /* takes __cuda_stream__ */
    CB_ARRAY_PROTOCOL = 1 << 3,  /* takes __cuda_array_interface__ */
    CB_AS_INT = 1 << 4,          /* a handle that Python sees as an int */
    CB_ATTACHABLE = 1 << 5,      /* a handle that cb_attach can tie callbacks or options to */
    CB_HAS_LISTS = 1 << 6,       /* a struct with a counted pointer at some depth */
    CB_NEVER_DESTROYED = 1 << 7, /* with CB_AS_INT: a plain int will do, having no state to track */
    CB_SHARES_CONTEXT = 1 << 8,  /* one of several callbacks of a function or a struct */
    CB_RECORD = 1 << 9,          /* a struct with the interface that structs/records.c describes */
    CB_COLUMNS = 1 << 10,        /* such a struct, whose objects are lists of it too */
    CB_HOST_ADDRESS = 1 << 11,   /* converts like a CB_NUMBER, but is a handle otherwise */
    CB_DIMENSIONS = 1 << 12,     /* a struct of sizes, for which a number or a tuple will do */
    CB_PRESET = 1 << 13,         /* a struct that does not start as zeroes */
    CB_EVENT_PROTOCOL = 1 << 14, /* takes other libraries' events */
};

/* How a parameter, member or option is used. */
enum {
    CB_WRITTEN = 1 << 0,      /* CUDA writes through the pointer */
    CB_NULLABLE = 1 << 1,     /* None is allowed whatever the count */
    CB_PATH = 1 << 2,         /* a string that names a file */
    CB_ON_DEVICE = 1 << 3,    /* an address that may be on the GPU or on the host */
    CB_FILLS_BYTES = 1 << 4,  /* an output that may be a bytes object */
    CB_OR_ONE = 1 << 5,       /* a list that may be given as its only item */
    CB_OR_ADDRESS = 1 << 6,   /* a list that may be given as a raw address */
    CB_HEX = 1 << 7,          /* bytes that repr shows in hexadecimal */
    CB_OUTPUT = 1 << 8,       /* a member or option that CUDA itself sets */
    CB_UNSIZED = 1 << 9,      /* a buffer whose size CUDA is not told */
    CB_TEXT = 1 << 10,        /* a buffer that CUDA fills with text, or that may be given as text */
    CB_ADDRESSES = 1 << 11,   /* a buffer that CUDA reads as a table of pointers */
    CB_TOUCHED = 1 << 12,     /* the call says how many bytes CUDA reads or writes */
    CB_DEVICE_ONLY = 1 << 13, /* an address that takes GPU arrays, and no host buffers */
    CB_OR_NUMBER = 1 << 14,   /* a host array of one integer counts as that integer */
    CB_AS_BYTES = 1 << 15,    /* a list of bytes that Python reads as one bytes object */
    CB_SKIPS_GAPS = 1 << 16,  /* strides that we do not check lead CUDA past an array's gaps */
};

/* In a list of names, each ends with a NUL, and an empty one ends the list. */
static inline const char *cb_next_name(const char *name) {
    return name + strlen(name) + 1;
}

/* Where a struct has an integer that another member depends on, such as a list's count. If
 * `size` is 0 there is no such member, and `offset` is the value itself. */
typedef struct {
    uint32_t offset;
    uint8_t size;
} cb_field;
#define CB_FIELD(type, member)                                                                     \
    { offsetof(type, member), sizeof(((type *)0)->member) }

/* What a member holds. "extent" says what cb_member.extent lists for that form. */
typedef enum {
    CB_FORM_VALUE, /* extent: that of the buffer that a nested struct begins with */
    CB_FORM_BITS,
    CB_FORM_ARRAY,  /* extent: for an array of arrays, the outer lengths */
    CB_FORM_BYTES,  /* extent: as for CB_FORM_ARRAY */
    CB_FORM_BUFFER, /* void *; extent: none, a size, or the 5 or 8 terms of a pitched copy */
    CB_FORM_LIST,   /* extent: none or a count */
    CB_FORM_KERNEL_PARAMS,
    CB_FORM_LAUNCH_EXTRA,
    CB_FORM_CALLBACK,       /* extent: where its context is */
    CB_FORM_CONTEXT,        /* extent: where its callback is */
    CB_FORM_HANDLE_ADDRESS, /* a void * that is set like a handle, and reads as an int */
    CB_FORM_STRING,
} cb_form;

typedef struct {
    /* Optional: the member with the size of an item. If that member is no number, but a format or
     * a handle, the function is given its address, and turns the extent into bytes. */
    cb_field item_size;
    void (*rows_in_bytes)(const void *item_size, struct cb_rows *rows);
    /* Optional: CUDA reads this member only if the selector equals `selected` or `selected_too`. */
    cb_field selector;
    int64_t selected, selected_too;
    cb_field filled; /* optional: the member that says how many items of this array are in use */
    int64_t preset;  /* what an integer starts as */
} cb_member_extras;

typedef struct {
    const char *name;
    const cb_type *type; /* of the value, or of one item */
    uint32_t offset, size;
    uint8_t form;
    uint8_t extent_count;
    uint16_t usage;
    uint8_t first_bit, width; /* of a bit-field */
    bool has_presets;         /* a struct, or an array of them, that starts as its type says */
    bool is_flexible;         /* an array that goes on past the end of the struct */
    const cb_field *extent;
    const cb_member_extras *extras; /* null for most; see cb_extras */
} cb_member;

static inline const cb_member_extras *cb_extras(const cb_member *member) {
    static const cb_member_extras none;
    return member->extras ? member->extras : &none;
}

#define CB_PLACE(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)
#define CB_BITS(first, count)                                                                      \
    .offset = (first) / 8, .size = ((first) % 8 + (count) + 7) / 8, .first_bit = (first) % 8,      \
    .width = (count)

struct CB_UNPADDED cb_type {
    const char *name;
    const char *aliases; /* separated by spaces */
    const char *c_name;
    uint8_t kind;
    bool is_signed;
    uint16_t traits;
    uint32_t size, alignment;
    uint32_t count; /* of enumerators or members */
    int64_t least, most;
    const int64_t *enumerators;
    const char *enumerator_names; /* a list of names */
    const cb_member *members;
    const cb_type *accepts;   /* another handle that CUDA allows in this one's place */
    const char *cubind_class; /* in a user's package: the class that cubind has for this handle */
    const cb_function *log_size, *log;
    void (*trampoline)(void);
    uint8_t token_offset; /* tells a callback from the others that share its context */
    const void *initial;  /* optional: what a new struct starts as */

    /* set at run time */
    PyTypeObject *python;
    PyTypeObject *owner_class; /* the subclass that cubind.safe returns */
    PyTypeObject *alias_class; /* the subclass for another library's name for it, or null */
    const struct cb_owner_operations *operations; /* what a layer does for its owners, or null */
    struct cb_enum_index *index;
    PyGetSetDef *accessors;
    cb_table named_members;            /* by the address of the interned name */
    const cb_member **checked_members; /* those to pin or check in a call; ends with a null */
    struct cb_place *places;        /* see checked_members.c; set on first use, with CB_REPLACE */
    bool has_arguments, has_stream; /* among those members, or theirs */
    uint32_t presets_end;           /* the members from here on start as zeroes */
    bool has_pointers;              /* to a list, a string or a callback, at any depth */
};

#define CB_LAYOUT(type) .size = sizeof(type), .alignment = _Alignof(type)
#define CB_IS_SIGNED(type) ((type)-1 < (type)1)
/* `most` stops at INT64_MAX; larger values take the slow path. */
#define CB_MOST(type)                                                                              \
    (INT64_MAX >> (sizeof(type) == 8 ? 0 : 63 - 8 * sizeof(type) + CB_IS_SIGNED(type)))
#define CB_RANGE(type)                                                                             \
    CB_LAYOUT(type), .is_signed = CB_IS_SIGNED(type), .most = CB_MOST(type),                       \
                     .least = CB_IS_SIGNED(type) ? -CB_MOST(type) - 1 : 0

extern const cb_type cb_int8, cb_int16, cb_int32, cb_int64;
extern const cb_type cb_uint8, cb_uint16, cb_uint32, cb_uint64;
extern const cb_type cb_long, cb_ulong;
extern const cb_type cb_bits8, cb_bits16, cb_bits32,
    cb_bits64;                   /* take either sign, as a cast does */
extern const cb_type cb_count32; /* an int that says how long something is */
extern const cb_type cb_bool;    /* C's own, which holds only 0 and 1 */
extern const cb_type cb_bool8, cb_bool32, cb_address, cb_string;
extern const cb_type cb_float16, cb_bfloat16, cb_float32, cb_float64, cb_complex64, cb_complex128;

/* The value that goes with one enumerator of an attribute or option. */
typedef struct {
    int64_t key;
    const cb_type *type; /* null: the enumerator stands for no value */
    uint8_t form;        /* value, bytes, buffer or list */
    uint16_t usage;
    /* For bytes, the capacity; for an option's buffer or list, the key of the option that gives
     * its length. */
    int64_t extent;
} cb_choice;

typedef struct {
    const cb_type *selector;
    const cb_choice *choices;
    size_t count;
} cb_choices;

typedef struct {
    uint64_t bits;
    bool is_signed;
} cb_constant;

/* A library's own name for a type of another library. */
typedef struct {
    const char *name;
    cb_type *type;
    PyTypeObject *python; /* set at import */
} cb_alias;

enum {
    CB_SHARED_RESULTS = 256
};

/* The functions that reach a library's record of each thread's last error. */
typedef struct {
    struct cb_symbol {
        const char *name;
        void *entry; /* set on first use, with CB_WRITE_SHARED */
    } get, peek, probe;
} cb_error_record;

typedef struct {
    const char *name;
    const char *module, *safe_module; /* their full names in Python */
    const char *soname;
    int major, minor;
    bool raises;          /* results are bare, and a failure is an exception */
    bool renames;         /* the status module's names are not those of C */
    bool minor_in_symbol; /* symbols end in a release number; an older one will do */
    bool has_per_thread_symbols;
    const char *get_release;        /* the symbol that tells a copy's release, or null */
    cb_error_record *last_error;    /* null if the library records no last error */
    const cb_type *status;          /* null if it has none */
    const cb_function *status_text; /* gives the text for a status, or is null */
    bool has_text_for_any_status;   /* that function takes an int, and no enum */
    int invalid_handle;    /* the status for a destroyed handle, or 0 to raise ClosedError */
    cb_type *const *types; /* each list ends with a null */
    cb_alias *aliases;
    const cb_constant *constants;
    const char *constant_names; /* a list of names */
    const cb_function *const *functions;

    /* set at run time */
    void *loaded; /* CB_READ_SHARED */
    bool has_classes;
    PyObject *success, *success_alone;
    /* The result (success, n) for each small n; set with cb_publish. */
    PyObject *success_with[CB_SHARED_RESULTS];
    PyObject *error; /* what its status module raises; CB_READ_SHARED */
} cb_library;

typedef struct {
    void *entry;                 /* set on first use, with CB_WRITE_SHARED */
    struct cb_keyword *keywords; /* set on first use, with CB_REPLACE */
    PyMethodDef method;
    PyObject *last_result;   /* (success, output), reused once the caller has dropped it */
    PyObject *name_if_plain; /* see failures.c; set with cb_publish */
    /* Set if a safe call makes owners or keeps its arguments. */
    const struct cb_safe_function *lifetimes;
    const struct cb_destroyer *destroyer; /* set by cubind.safe if this is a destroy function */
} cb_function_cache;

/* A status module, such as cubind.driver, returns the status and the outputs in a tuple. A bare
 * result is the outputs without the status. */
typedef enum {
    CB_STATUS_CALL,
    CB_SAFE_CALL,     /* a bare result or an exception, and owners */
    CB_INTERNAL_CALL, /* a bare result or an exception, for the extension's own use */
} cb_mode;

typedef PyObject *cb_wrapper(cb_mode mode, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *keywords);
/* What Python calls. It passes its module's mode on to a wrapper. */
typedef PyObject *cb_method(PyObject *module, PyObject *const *args, Py_ssize_t nargs,
                            PyObject *keywords);
#define CB_DEFINE_METHOD(name, wrapper, mode)                                                      \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,    \
                          PyObject *keywords) {                                                    \
        return wrapper(mode, args, nargs, keywords);                                               \
    }

/* cb_function.traits */
enum {
    CB_QUEUES = 1 << 0,         /* it starts work that may run after it has returned */
    CB_SYNCHRONOUS = 1 << 1,    /* it queues work, but takes no stream */
    CB_DESCRIBES = 1 << 2,      /* something keeps its arguments, as a graph's node does */
    CB_FREES = 1 << 3,          /* a destroy function that does more than undo a registration */
    CB_WAITS = 1 << 4,          /* a destroy function that may wait for the whole device */
    CB_OUTLIVES_RESET = 1 << 5, /* a destroy function whose resources belong to no context */
};

struct CB_UNPADDED cb_function {
    const char *name;
    const char *parameters; /* "typename|type dev": names with their aliases */
    uint8_t parameter_count;
    uint8_t required; /* the rest default to 0 */
    uint8_t output_count;
    uint8_t traits;
    int answer; /* a status for which cubind.safe returns False (and True for success), or 0 */
    int yes;    /* another status for which it returns True, or 0 */
    const char *symbol, *per_thread_symbol;
    const char *added; /* the release that brought the symbol, or null */
    cb_library *library;
    cb_function_cache *cache;
    cb_wrapper *wrapper;
    cb_method *method;
    const char *doc;
    const char *c_name;
};

/* As much of a function as it takes to match arguments to its parameters. */
typedef struct {
    const char *name, *parameters;
    cb_function_cache *cache;
    uint8_t parameter_count, required;
} cb_parameter_list;

#define CB_COUNT(array) (sizeof(array) / sizeof *(array))

/* Generated, and ended by a null. */
extern cb_library *const cb_libraries[];
