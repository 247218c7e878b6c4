/* The state that the parts of a comparison share.
 *
 * One cause gives one finding because a change is charged to the innermost declaration that both
 * sides have: a typedef, struct or enum is compared once, and to its users it is then the same. */
#pragma once

#include "diff/finding.h"
#include "model/api.h"
#include "support/map.h"
#include "support/text.h"

/* A struct, union or enum. */
typedef struct Tag {
    const Type *type;
    const Declaration *declared;
    const char *name, *part; /* public; null until known, for an untagged type */
    bool has_typedef;        /* also through pointers, as behind a handle */
    bool is_queued;
    struct Tag *partner; /* the same type on the other side */
} Tag;

typedef struct {
    const Api *api;
    Map headers;
    Map typedefs;
    List tags;
    Map tag_by_address; /* of the Record or Enum */
} Side;

typedef struct {
    Side old, new;
    List findings;
    List typedef_queue; /* old Typedef */
    Map queued_typedefs;
    List tag_queue; /* old Tag */
} Comparison;

/* comparison.c */
Finding *add_finding(Comparison *comparison, DiffRule rule, Subject subject, const char *detail);
void compare_deprecation(Comparison *comparison, Subject subject, bool old, bool new);
bool is_own(const Side *side, const Declaration *declared);
void queue_typedef(Comparison *comparison, const Typedef *old);
void queue_tag(Comparison *comparison, Tag *old);
/* Appends to a list of clauses that semicolons separate. */
void add_clause(Text *text, const char *clause);

/* pairing.c */
void index_side(Side *side, const Api *api);
Tag *tag_of(const Side *side, const Type *type); /* null for other kinds of type */
const Type *without_pointers(const Type *type);
bool pair_tags(Tag *old, Tag *new); /* true if they are partners afterwards */
void pair_by_name(Comparison *comparison);
void pair_by_content(Comparison *comparison);

/* types.c. These report const and parameter names, and return whether all else is the same. */
bool compare_types(Comparison *comparison, Subject subject, const Type *old, const Type *new);
bool compare_signatures(Comparison *comparison, Subject subject, const Signature *old,
                        const Signature *new, Text *differences);
const char *type_change(const Type *old, const Type *new);

/* excerpts.c */
Excerpt typedef_excerpt(const Typedef *alias);
Excerpt tag_excerpt(const Tag *tag);

void compare_functions(Comparison *comparison);
void compare_records(Comparison *comparison, Subject subject, const Record *old, const Record *new);
void compare_values(Comparison *comparison);
