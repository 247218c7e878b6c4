/* What the guessers of a parameter's rule share. */
#pragma once

#include "plan/planner.h"

/* The parameter that a rule is wanted for. */
typedef struct {
    Plan *plan;
    const Function *function;
    const Parameter *parameter;
    const Type *pointee;   /* null if it is a value */
    const BoundType *type; /* of the value, or of what it points at; may be null */
    const char *name;
    int position;
} Subject;

const List *parameters_of(const Function *function);
Subject subject_at(Plan *plan, const Function *function, size_t position);

/* For the result, given as the parameter that the planner makes of it. */
Subject result_subject(Plan *plan, const Function *function, const Parameter *result);

/* Whether the function's name has one of these words. */
bool does(const Subject *own, const char *verbs);
bool has_kind(const Subject *own, Kind kind);
bool is_writable(const Subject *own);
bool points_at_void(const Subject *own);
/* "in", or "in unconst" */
const char *input_words(const Subject *own);

/* The parameter beside `own` with the best score above 0. Its name is null if there is none. */
Subject best_other(const Subject *own, int (*score)(const Subject *, const Subject *));

/* A shared word counts for more than any distance. Of two as near, the later one wins. */
int affinity(const Subject *own, const Subject *other);
int as_size(const Subject *own, const Subject *other);
int as_handle(const Subject *own, const Subject *other);

/* ownership.c */

/* The words after `out`, each with a space before it. */
const char *suggest_ownership(const Subject *own, bool is_one);
/* For the parameter of a function that destroys. Null if it is no resource. */
const char *suggest_ending(const Subject *own);
