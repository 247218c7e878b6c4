/* The names that one release declares, for looking up what source code mentions. */
#pragma once

#include "model/api.h"
#include "scan/lexer.h"
#include "support/map.h"

typedef enum {
    ENTRY_FUNCTION,
    ENTRY_SYMBOL, /* such as cuFoo_v2, where only a macro leads to it */
    ENTRY_TYPE,
    ENTRY_ENUMERATOR,
    ENTRY_CONSTANT,
    ENTRY_VARIABLE,
    ENTRY_MACRO,
} EntryKind;

typedef struct {
    EntryKind kind;
    const char *name, *header;
    const Type *type; /* for an enumerator its enum; null for a macro and for a function of C++ */
    const char *stands_for; /* the function behind a symbol, or what a macro expands to; or null */
    const char *text;       /* of an ENTRY_MACRO */
    Location location;
    Arity in_cxx;  /* of a function or symbol */
    Map *contents; /* see contents_of */
} Entry;

typedef struct {
    const Api *api;
    List entries; /* Entry */
    Map by_name;
    Map public_names; /* of records, by their tags */
    Map elsewhere;    /* the names of other headers than those that are compared */
} Catalog;

Catalog *make_catalog(const Api *api);

/* Null if the release lacks the name. */
Entry *find_entry(const Catalog *catalog, const char *name);

/* Whether #ifdef sees it. */
bool is_macro(const Entry *entry);

/* Of a function or symbol that C has; null for any other entry. */
const Signature *signature_of(const Entry *entry);

/* Of a function or symbol, in C, C++ or CUDA. */
bool takes_arguments(const Entry *entry, int count, Language language);

/* How many parameters have the same types in both, from the first on. */
size_t same_parameters(const Signature *one, const Signature *other);
bool is_same_signature(const Signature *one, const Signature *other);

/* Looser: the parameters agree in number and in what kind of value each is. */
bool passes_same_values(const Signature *one, const Signature *other);

/* The name that programs know a struct by: CUfoo and not CUfoo_v1 or CUfoo_st. */
const char *public_name(const Catalog *catalog, const Record *record);

/* All that the entry's type is made of, at any depth and through pointers. A function's status
 * does not count. The keys are each type's name, and for each member both ".member" and
 * "holder.member", where the holder is the member that holds its struct. A member's value is its
 * Record. */
const Map *contents_of(Entry *entry);

/* The tag of the struct, union or enum that `type` is, or null. */
const char *tag_name(const Type *type);

/* The struct behind any typedefs, pointers and arrays, or null. */
const Record *record_behind(const Type *type);

/* Null if the record has no such member. */
const Member *find_member(const Record *record, const char *name);

/* Follows a path such as "sm.flags" from `type`. Gives the last member's struct, or null. */
const Record *follow_members(const Type *type, const char *path);
