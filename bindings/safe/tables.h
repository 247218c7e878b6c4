/* How generated code describes cubind.safe: what differs from the status modules, as data. */
#pragma once

#include "core/tables.h"

enum {
    CB_NONE = -1,
    CB_ITSELF = -2,
    CB_OUTPUT_0 = 64, /* an index from here on is that of an output */
    CB_MOST_DESTROY_ARGUMENTS = 3
};

/* A destroyer is a library's function that destroys a resource. It can be called without Python. */
typedef struct cb_destroyer {
    const cb_function *function;
    int (*call)(void *entry, const uint64_t *arguments);
    const cb_type *type; /* the type of the argument `ended` */
    int8_t ended;        /* the argument that says what to destroy */
    int8_t stream;       /* the argument with the stream to free on, or CB_NONE */
    const cb_type *stream_type;
    int8_t span;       /* the argument that says how many values it ends, or CB_NONE */
    int8_t references; /* the argument that says how many references it ends, or CB_NONE */
    const struct cb_destroyer *like; /* another destroyer for the same resources, or null */
} cb_destroyer;

/* A handle type that has owners. */
typedef struct {
    cb_type *type;
    const cb_destroyer *destroyer; /* the one that safe.own() uses, or null */
    bool is_explicit;              /* collection never destroys it */
    bool holds;                    /* it keeps alive the owners that it is given */
} cb_owner_type;

/* The owner of a `void *`. */
extern cb_type cb_host_memory;

/* A product is a handle that a call gives an owner to. The indexes are those of the status
 * function's arguments, or CB_NONE. */
typedef struct {
    const cb_owner_type *kind;
    const cb_destroyer *destroyer; /* null if borrowed */
    int8_t position;               /* the output that gets an owner; CB_NONE if `input` does */
    int8_t input;
    int8_t arguments[CB_MOST_DESTROY_ARGUMENTS]; /* of the destroyer; CB_ITSELF for the handle */
    int8_t parent, holds_like;
    const cb_type *parent_type;
    int8_t size[2];   /* the arguments or outputs to multiply for its size in bytes */
    bool unless_lent; /* if the stream has a loan of this handle, the result is borrowed */
    bool is_shared;   /* CUDA may give a handle that is open already, and one destroy ends both */
} cb_product;

/* A holder is an argument that keeps alive the other owners and buffers that the call was given. */
typedef struct {
    const cb_type *type; /* the holder's type; null if the call has no holder */
    int8_t holder;
    int8_t key;    /* the argument that says which of the holder's settings this is, or CB_NONE */
    bool replaces; /* the holder lets go of what it kept for that setting */
} cb_holding;

/* Where an argument of the status function comes from. */
typedef enum {
    CB_FROM_CALLER,    /* `other` is its index among the safe function's */
    CB_FROM_LENGTH,    /* of the list in argument `other` */
    CB_FROM_SIZE,      /* of the buffer in argument `other`, unless given as keyword `keyword` */
    CB_FROM_TEXT_ROOM, /* enough for any name */
    CB_FROM_TOTAL,     /* a first call with 0 gives it in output `other` */
    CB_FROM_COUNTER,   /* `sizer` gives the count when called with argument `other` */
    CB_FROM_SIZER,     /* a new buffer of the size that `sizer` gives for argument `other` */
} cb_source;

typedef struct {
    uint8_t source;
    int8_t other;
    int8_t keyword; /* with CB_FROM_SIZE and CB_FROM_TOTAL: where the caller may give it */
    int8_t count;   /* of a list: the argument that its length must equal */
    bool may_be_empty;
    const cb_function *sizer;
} cb_safe_argument;

/* One item of the safe function's result. */
typedef struct {
    int8_t position; /* an output of the status function, or CB_NONE for the new buffer */
    int8_t count;    /* the output that says how much of this list is filled */
    bool is_text;
} cb_safe_result;

typedef struct CB_UNPADDED cb_safe_function {
    cb_parameter_list signature; /* the name and parameters that Python sees */
    cb_method *method;
    const char *doc;
    const cb_function *function;
    uint8_t positional; /* the rest of the parameters are keyword-only */
    uint8_t argument_count, result_count, product_count;
    bool trims_result;
    int8_t lent, lent_to; /* the stream `lent_to` keeps the handle `lent` until its capture ends */
    const cb_safe_argument *arguments;
    const cb_safe_result *results;
    const cb_product *products;
    const cb_destroyer *destroyer; /* set if this function is a destroyer */
    cb_holding holding;
    const cb_type *lent_type;
} cb_safe_function;

typedef struct {
    cb_library *library;
    const cb_safe_function *const *functions; /* both end with a null */
    const cb_owner_type *const *owner_types;
} cb_safe_library;

/* Generated, and ended by a null. */
extern const cb_safe_library *const cb_safe_libraries[];
