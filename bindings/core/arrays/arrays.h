/* Other libraries' arrays and tensors, by whichever protocol they offer. The library that an
 * array comes from is its producer. */
#pragma once

#include "core/calls/site.h" /* first, because Python.h must be */

#include "core/arrays/dlpack.h"

/* Where an array's bytes lie, from its address upward. */
typedef struct cb_layout {
    size_t size;       /* up to the end of its last item; SIZE_MAX if it does not say */
    cb_stretch runs;   /* of bytes with no gap */
    cb_stretch groups; /* of runs at even steps, with a wider gap after each */
    bool is_strided;   /* its items are not side by side in C's order */
    /* Hashes, to compare two arrays: of the shape, and of the order of the dimensions in memory,
     * which is 0 for C's. */
    uint64_t shape, order;
} cb_layout;

/* The type of an array's items, in DLPack's terms. A record or a text is CB_DL_OPAQUE. */
typedef struct {
    uint32_t bits; /* of one item, with all its lanes; 0 if the array does not say */
    uint8_t code;
    uint8_t lanes;   /* 1, unless an item is a vector */
    bool is_swapped; /* not in this machine's byte order */
} cb_item;

typedef struct cb_array {
    uint64_t address;
    cb_layout layout;
    cb_item item;
    bool on_host, on_device; /* where it can be reached from */
    bool may_be_pinned;      /* although it is said to be on the host alone */
    bool is_read_only, is_one_integer;
    bool names_stream;      /* the producer may have work on `stream` */
    bool is_current_stream; /* that is the stream that the producer, a framework, now works on */
    bool is_ordered;        /* the producer has made `stream` wait instead */
    bool needs_capsule;     /* the object alone may not keep the memory */
    int device;             /* -1 if the protocol does not say */
    uint64_t stream;
    PyObject *capsule; /* a reference that keeps the export alive, or null */
} cb_array;

/* What a class of objects offers. */
typedef struct {
    const cb_dl_exchange *exchange;
    bool has_dlpack, has_interface;
    bool is_never_array, is_of_cupy, is_of_torch;
    bool hides_pinning;  /* PyTorch's C table calls a pinned tensor the CPU's */
    bool has_lazy_views; /* as PyTorch has: conjugated or negated only when they are read */
    bool
        is_of_cubind; /* seen from a user's package; its array interface would make the host wait */
} cb_array_class;

/* protocols.c */

extern cb_table cb_array_classes;
cb_array_class cb_learn_array_class(PyTypeObject *class);

/* Null for a class that has not been seen yet. */
static inline const cb_array_class *cb_known_array_class(PyObject *object) {
    return cb_table_get(&cb_array_classes, (uintptr_t)Py_TYPE(object));
}

/* What the caller of cb_read_array needs to know. Asking for less is faster. */
typedef struct {
    cb_call *ordered; /* the call that must follow the producer's work, or null */
    bool needs_facts; /* the array's layout and item, and whether it is read-only */
} cb_array_request;

/* Gives 1 for an array, 0 for another object, or -1. */
int cb_read_array(PyObject *object, const cb_array_request *request, cb_array *array);

/* Drops an array's capsule, whose destructor may be Python code, while an exception may be set. */
void cb_end_export(PyObject *capsule);
/* An object that keeps the capsule, and that anyone may drop. */
PyObject *cb_keep_export(PyObject *capsule);

/* unreadable.c */

/* CUDA's own addresses lie above this. A view of freed storage gives its offset for an address. */
#define CB_LEAST_USUAL_ADDRESS (1ULL << 33)

extern const char cb_has_no_memory[];
/* Raises, and gives -1. */
int cb_refuse_array(const char *reason);
/* Asks a tensor for what DLPack does not tell. False with an exception. */
bool cb_check_tensor(PyObject *object, cb_array_class class, const cb_array *array);

/* layout.c */

enum {
    CB_MOST_DIMENSIONS = 64
};

/* `strides` are in units of `stride_bits`, and null for C's order. */
cb_layout cb_layout_of(int count, const int64_t *shape, const int64_t *strides, size_t item_bits,
                       size_t stride_bits);

/* Whether the items are anywhere but side by side in C's order. `item` is an item's size in the
 * units of `strides`. */
static inline bool cb_is_strided(int count, const int64_t *shape, const int64_t *strides,
                                 uint64_t item) {
    bool differs = false;
    for (int i = strides ? count : 0; i-- > 0; item *= (uint64_t)shape[i])
        differs |= shape[i] != 1 && (uint64_t)strides[i] != item;
    return differs && item; /* an empty array has no order */
}

/* The layout of `size` bytes from `offset` on, which must not lie in or past a gap. */
cb_layout cb_layout_of_part(cb_layout whole, size_t offset, size_t size);

/* items.c */

static inline cb_item cb_item_of_tensor(const cb_dl_tensor *tensor) {
    return (cb_item){(uint32_t)tensor->bits * tensor->lanes, tensor->code, (uint8_t)tensor->lanes,
                     false};
}

/* From the array interface's text, such as "<f4". */
cb_item cb_item_of_typestr(const char *text);
/* From the format of a buffer, which may be null. */
cb_item cb_item_of_format(const char *format, size_t size);
/* A new str in NumPy's and PyTorch's words, such as "float32". */
PyObject *cb_item_name(cb_item item);

/* copies.c */

/* Call this for each array or buffer with an extent. If it is the second end of a copy, that must
 * not scramble the items. It must hold the site's `number`, if there is one. `array` is null for a
 * buffer, which must live as long as the call. */
bool cb_check_copy_end(const cb_site *site, PyObject *object, const cb_array *array, size_t size,
                       unsigned usage);

/* arguments.c */

/* Stores the array's address, after the checks that `usage` and the site ask for. Gives 1, or -1,
 * or 0 if `object` is to be taken as something else: a buffer, say, or a number. */
int cb_store_array(const cb_site *site, PyObject *object, size_t size, unsigned usage, void *to);

/* The same with no size, and gives the array's facts. Its capsule is not the caller's. */
int cb_store_and_describe_array(const cb_site *site, PyObject *object, unsigned usage, void *to,
                                cb_array *array);

/* Makes the checks of cb_store_array for what a struct keeps: an array, or a pinned owner. */
bool cb_check_kept_memory(const cb_site *site, cb_keep keep, size_t size, unsigned usage);

/* Sets `on_device` if it is a host array that the GPU can reach. Gives `on_device`. */
bool cb_find_on_device(cb_array *array);

/* A program for cuda.bindings may pass an address in a host array of one integer. */
bool cb_stands_for_number(const cb_site *site, cb_array *array, unsigned usage);

/* Notes an array that the call was given. */
bool cb_note_array(cb_call *call, PyObject *object, const cb_array *array);
/* Notes only the stream of an array that something else keeps. */
bool cb_note_stream_of_array(cb_call *call, PyObject *object);
/* Raises, and gives false. */
bool cb_refuse_to_free(const cb_site *site);

/* Checks the size and writability of a pinned handle's memory, if the handle is an owner. */
bool cb_check_owner(const cb_site *site, PyObject *handle, size_t size, unsigned usage);
