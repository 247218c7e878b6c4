/* A parameter as the guesses see it, and the questions that they ask about it. */
#pragma once

#include "plan/planner.h"
#include "suggest/guesses.h"

typedef struct {
    Plan *plan;
    const Function *function;
    const Parameter *parameter;
    const Type *pointee;   /* null if it is a value */
    const BoundType *type; /* of the value, or of what it points at; may be null */
    const char *name;
    int position;
} ParameterView;

const List *parameters_of(const Function *function);
ParameterView view_at(Plan *plan, const Function *function, size_t position);

/* For the result, given as the parameter that the planner makes of it. */
ParameterView result_view(Plan *plan, const Function *function, const Parameter *result);

/* Whether the function's name has one of these words. */
bool does(const ParameterView *own, const char *verbs);
bool has_kind(const ParameterView *own, Kind kind);
bool is_writable(const ParameterView *own);
bool points_at_void(const ParameterView *own);
/* "in", or "in unconst" */
const char *input_words(const ParameterView *own);
/* For a pointer that is no output: "in" if it is to const, and else "inout", which is safe either
 * way. */
const char *safe_direction(const ParameterView *own);

/* The parameter beside `own` with the best score above 0. Its name is null if there is none. */
ParameterView best_other(const ParameterView *own,
                         int (*score)(const ParameterView *, const ParameterView *));

/* How likely `other` belongs with `own`. Words shared by their names count most, then nearness;
 * of two equally near, the later one wins. */
int affinity(const ParameterView *own, const ParameterView *other);
bool is_buffer(ParameterView view);
/* Whether it would be the length of a pointer just before it. */
bool may_be_length(const ParameterView *own);
int as_size(const ParameterView *own, const ParameterView *other);
int as_handle(const ParameterView *own, const ParameterView *other);

/* ownership.c */

/* The words after `out`, each with a space before it. */
const char *guess_ownership(const ParameterView *own, bool is_one);
/* Null unless the function seems to destroy or release this parameter. */
const char *guess_ending(const ParameterView *own);
