/* What a comparison finds. */
#pragma once

#include "support/diagnostic.h"
#include "support/list.h"

#include <stdbool.h>

typedef enum {
    LEVEL_BREAK,
    LEVEL_REVIEW,
    LEVEL_OK,
    LEVEL_COUNT,
} Level;

typedef enum {
    FUNCTION_REMOVED, /* the removals come first */
    TYPE_REMOVED,
    MEMBER_REMOVED,
    ENUMERATOR_REMOVED,
    CONSTANT_REMOVED,
    VARIABLE_REMOVED,
    MACRO_REMOVED,
    SYMBOL_CHANGED,
    SIGNATURE_CHANGED,
    TYPE_CHANGED,
    LAYOUT_CHANGED,
    ALIGNMENT_CHANGED,
    MEMBER_RENAMED,
    VALUE_CHANGED,
    CONST_LOST,
    CONST_GAINED_DEEP,
    PARAMETER_RENAMED,
    DEPRECATED,
    RESERVED_USED,
    SENTINEL_MOVED,
    MACRO_CHANGED,
    CONST_GAINED,
    DEPRECATION_LIFTED,
    FUNCTION_ADDED,
    TYPE_ADDED,
    MEMBER_ADDED,
    ENUMERATOR_ADDED,
    CONSTANT_ADDED,
    VARIABLE_ADDED,
    MACRO_ADDED,
    DIFF_RULE_COUNT,
} DiffRule;

typedef struct {
    const char *declaration; /* null where the thing does not exist */
    Location location;
} Excerpt;

/* What a finding is about. */
typedef struct {
    const char *name; /* the public name of a function, type or constant */
    const char *part; /* its parameter or member, or null */
    Excerpt old, new;
} Subject;

/* A line of the user's code that a finding touches, and the C name on it that does. */
typedef struct {
    Location location;
    const char *name;
    bool is_likely; /* to be affected, but not certain */
} SourceLine;

typedef struct {
    DiffRule rule;
    Subject subject;
    const char *detail;
    const char *accepted; /* the reason in the accept file, or null */
    List other_names;     /* char: more names of the same declaration */
    bool follows_removal; /* a change of layout that only removed members cause */
    List lines;           /* SourceLine, with --used-in */
} Finding;

const char *diff_rule_name(DiffRule rule);
Level diff_rule_level(DiffRule rule);
/* That of its rule, but a break is only for review if none of its lines is certain. */
Level finding_level(const Finding *finding);
const char *level_name(Level level);

/* "name" or "name.part" */
const char *subject_path(const Subject *subject);

/* The same subject, one parameter or member further in. */
Subject subject_within(Subject subject, const char *part);

/* Sorted by level, rule and name, with one finding for each rule and subject. */
List distinct_findings(List *findings);
