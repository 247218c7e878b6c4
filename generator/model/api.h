/* The API model: what a set of headers declares, with no trace of libclang.
 * Lists are in declaration order. Only the named headers' own declarations are listed. */
#pragma once

#include "support/diagnostic.h"
#include "support/list.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TYPE_VOID,
    TYPE_INTEGER, /* also char, _Bool, and the system's typedefs such as size_t */
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_FUNCTION,
    TYPE_TYPEDEF,
    TYPE_RECORD,
    TYPE_ENUM,
} TypeKind;

typedef struct Type Type;

typedef struct {
    const char *name;   /* null where a record or enum has no tag */
    const char *header; /* as it was asked for: "cuda.h" */
    Location location;
    bool deprecated;
} Declaration;

typedef struct {
    const char *name; /* "" if unnamed */
    Type *type;
    Location location;
    /* A parameter that is written as an array has a pointer as its `type`. */
    int64_t length;              /* the 4 of `v[4]`, or 0 */
    const char *variable_length; /* the n of `v[n]`, or null; not in manifests */
} Parameter;

typedef struct {
    Type *result;
    List parameters; /* Parameter */
    bool variadic;
} Signature;

typedef struct {
    Declaration declared;
    Type *type;
    int64_t alignment; /* 0 unless an attribute makes it differ from the type's */
    bool is_macro;     /* it is really a macro whose text is the type's name */
} Typedef;

typedef struct {
    const char *name; /* null for an anonymous struct or union, whose members are the parent's */
    Type *type;
    Location location;
    int64_t bit_offset;
    int bit_width; /* 0 unless a bit-field */
    bool deprecated;
} Member;

typedef struct {
    Declaration declared;
    bool is_union;
    bool is_complete; /* false for the structs behind opaque handles */
    int64_t size, alignment;
    List members; /* Member */
} Record;

typedef struct {
    const char *name;
    int64_t value;
    Location location;
    bool deprecated;
} Enumerator;

typedef struct {
    Declaration declared;
    int size;
    bool is_signed;
    List enumerators; /* Enumerator */
} Enum;

struct Type {
    TypeKind kind;
    bool is_const;
    const char *name;     /* void, integer, float: "unsigned int", "size_t" */
    const char *builtin;  /* the same behind a system typedef: "unsigned long" */
    int size;             /* integer, float */
    bool is_signed;       /* integer */
    Type *target;         /* pointer, array */
    int64_t length;       /* array */
    Signature *signature; /* function */
    Typedef *alias;       /* typedef */
    Record *record;       /* record */
    Enum *enumeration;    /* enum */
};

/* One per public name. Two names that reach one symbol are two Functions. */
typedef struct {
    Declaration declared;          /* the name as a C program writes it, before any macro */
    const char *symbol;            /* what the library exports, behind macros and inline wrappers */
    const char *per_thread_symbol; /* with the per-thread default stream; null if no other */
    Signature *signature;          /* of `symbol` */
    Signature *inline_signature;   /* of the inline wrapper in front of `symbol`, or null */
    const char *group;             /* identifier of the last \defgroup before it, or null */
} Function;

typedef struct {
    Declaration declared;
    Type *type;
} Variable;

/* An object-like macro with an integer value, or an integer cast to a pointer. */
typedef struct {
    Declaration declared;
    int64_t value;
    bool is_unsigned;
    const char *alias_of; /* the enumerator or macro that is its whole text, or null */
    bool is_wrapped; /* a line of it starts with a bracket, which hid it from format 1 of manifests
                      */
} Constant;

/* How many arguments a call may have. */
typedef struct {
    int fewest, most;
} Arity;

enum {
    ANY_NUMBER = 9999
};

/* A macro that is no constant, type or function. */
typedef struct {
    Declaration declared;
    const char *text; /* its tokens, with the list of parameters if it has one */
    bool is_called;
    Arity arity;
} Macro;

/* The calls that one header allows in C++, for a name that is no Function or where they go beyond
 * the Function's. Default arguments, overloads, templates and inline functions make these. */
typedef struct {
    Declaration declared;
    Arity arity;
} CxxCalls;

typedef struct {
    int major, minor; /* the CUDA release; 0.0 if the headers do not tell */
    List headers;     /* char */
    List folders;     /* char: where headers were looked for; none in a manifest */
    List defines;     /* char: NAME or NAME=VALUE; none in a manifest */
    List functions;   /* Function */
    List typedefs;    /* Typedef */
    List records;     /* Record, nested and untagged ones too */
    List enums;       /* Enum */
    List constants;   /* Constant */
    List macros;      /* Macro; only for a manifest, like the next two and the macro typedefs */
    List overloads;   /* CxxCalls */
    List variables;   /* Variable */
    bool is_format_1; /* it comes from a manifest that could not hold those */
    /* A named header that declares nothing itself, and those that it takes functions from. */
    const char *facade;
    List behind_facade; /* char */
} Api;

/* The type behind all typedefs. Use type_is_const for its qualifier. */
const Type *type_resolve(const Type *type);
bool type_is_const(const Type *type);

int64_t type_size(const Type *type); /* 0 for void, a function or an incomplete type */

int64_t type_alignment(const Type *type);

/* Whether it is written as an array with a length other than 1, and that length as text. */
bool declares_several_items(const Parameter *parameter);
const char *declared_length(const Parameter *parameter);

Arity signature_arity(const Signature *signature);
Arity wider_arity(Arity one, Arity other);
const char *arity_text(Arity arity); /* "2 to 3 arguments" */

/* A copy in the arena. */
Type *new_type(Type value);

/* As C writes it: "const CUgraphNode *nodes". With the name "" it is the bare type. */
const char *type_declare(const Type *type, const char *name);

/* "CUresult cuInit(unsigned int Flags)" */
const char *signature_declare(const Signature *signature, const char *name);

/* `__name_13_5`, a symbol that carries its release, gives `name`. Others are unchanged. */
const char *symbol_without_release(const char *symbol);

/* Whether a constant of this name is the release's number. */
bool is_release_constant(const char *name);

/* Whether a macro of this name is a library's own version number, whose change is no finding. */
bool is_version_macro(const char *name);

/* The length of `name` without a final `_v2` or the like. */
size_t length_without_version(const char *name);

/* In decimal. */
const char *integer_text(int64_t value, bool is_unsigned);
