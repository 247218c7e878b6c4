/* The names that one release declares, for looking up what source code mentions. */
#pragma once

#include "model/api.h"
#include "support/map.h"

typedef enum {
    ENTRY_FUNCTION,
    ENTRY_SYMBOL, /* such as cuFoo_v2, where only a macro leads to it */
    ENTRY_TYPE,
    ENTRY_ENUMERATOR,
    ENTRY_CONSTANT,
} EntryKind;

typedef struct {
    EntryKind kind;
    const char *name, *header;
    const Type *type;       /* for an enumerator its enum; null for a constant */
    const char *stands_for; /* the function behind a symbol, or what a macro expands to; or null */
    Map *contents;          /* see contents_of */
} Entry;

typedef struct {
    const Api *api;
    List entries; /* Entry */
    Map by_name;
} Catalog;

Catalog *make_catalog(const Api *api);

/* Null if the release lacks the name. */
Entry *find_entry(const Catalog *catalog, const char *name);

/* All that the entry's type is made of, at any depth and through pointers. A function's status
 * does not count. The keys are each type's name, and for each member both ".member" and
 * "holder.member", where the holder is the member that holds its struct. A member's value is its
 * Record. */
const Map *contents_of(Entry *entry);

/* The tag of the struct, union or enum that `type` is, or null. */
const char *tag_name(const Type *type);

/* Follows a path such as "sm.flags" from `type`. Gives the last member's struct, or null. */
const Record *follow_members(const Type *type, const char *path);
