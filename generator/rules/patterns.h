/* Which patterns match a subject, and which of two is the more specific. */
#pragma once

#include "rules/rules.h"

/* What a rule can be about. */
typedef struct {
    List owners;      /* char: all the names of the function or type */
    const char *part; /* null for the owner itself */
    const char *type; /* the part's C type as declared, or null */
} Subject;

/* One way in which a pattern matches. */
typedef struct {
    const Rule *pattern;
    const Rule *rule;         /* the pattern, written out for this subject */
    const char *owner, *part; /* the pattern's alternatives that matched */
} Match;

bool glob_matches(const char *glob, const char *name);

/* A list of Match. */
List matching_patterns(const Rules *rules, int release, const Subject *subject);

/* Of two matches of one subject, neither may be the more specific. */
bool is_more_specific(const Match *match, const Match *other);

/* One spelling for those that C takes alike, such as `char const*` and `const char *`. */
const char *normal_type(const char *spelling);

/* Fails if a word has a `$N` for which the subject may have no `*`. */
void check_references(const Rule *pattern);
