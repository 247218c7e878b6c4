/* The words of a rule that names and types make likely, or null if there is no guess. */
#pragma once

#include "plan/plan.h"

const char *guess_for_parameter(Plan *plan, const Function *function, const Parameter *parameter);
const char *guess_for_field(Plan *plan, const BoundType *owner, const Field *field,
                            bool is_union_arm);
const char *guess_for_choice(const char *enumerator);

/* Whether a struct's member seems to be the `void *` of a callback beside it. The callback's rule
 * names such a member, which has no rule of its own. */
bool is_likely_context(Plan *plan, const BoundType *owner, const Field *field);

/* The names of the typedefs that some function seems to create, or to destroy. */
typedef struct {
    Map created, destroyed;
} Lifecycles;

Lifecycles find_lifecycles(const Plan *plan);
/* A whole line about the typedef that `c_type` is spelled with, or null. */
const char *guess_number(Plan *plan, const Lifecycles *lifecycles, const Type *c_type);
const char *guess_handle(Plan *plan, const Lifecycles *lifecycles, const Type *c_type);
