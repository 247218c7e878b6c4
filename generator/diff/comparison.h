/* The state that the parts of a comparison share.
 *
 * One cause gives one finding. For that, a typedef, struct or enum that both sides have is queued
 * and compared once, on its own. Wherever it is used, it counts as unchanged. */
#pragma once

#include "diff/finding.h"
#include "model/api.h"
#include "support/map.h"
#include "support/text.h"

/* A struct, union or enum. */
typedef struct Tag {
    const Type *type;
    const Declaration *declared;
    const char *name, *part; /* for reports; an untagged type gets those of its first use */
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
bool is_in_named_header(const Side *side, const Declaration *declared);
/* Those of a named header, by name. Each item starts with its Declaration. */
Map in_scope(const Side *side, const List *declarations);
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

/* types.c. These add the findings about const and parameter names themselves. They return whether
 * all else is the same, which the caller reports. */
bool compare_types(Comparison *comparison, Subject subject, const Type *old, const Type *new);
bool compare_signatures(Comparison *comparison, Subject subject, const Signature *old,
                        const Signature *new, Text *differences);
const char *type_change(const Type *old, const Type *new);

/* excerpts.c */
Excerpt typedef_excerpt(const Typedef *alias);
Excerpt tag_excerpt(const Tag *tag);

void compare_functions(Comparison *comparison);
void compare_variables(Comparison *comparison);
void compare_records(Comparison *comparison, Subject subject, const Record *old, const Record *new);
void compare_values(Comparison *comparison);
void compare_untyped(Comparison *comparison);
