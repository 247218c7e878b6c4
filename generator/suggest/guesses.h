/* The words of a rule that names and types make likely, or null if there is no guess. */
#pragma once

#include "plan/plan.h"

const char *guess_for_parameter(Plan *plan, const Function *function, const Parameter *parameter);
const char *guess_for_field(Plan *plan, const BoundType *owner, const Field *field,
                            bool is_union_arm);
/* Whether an integer typedef seems to be no resource, since nothing destroys one. */
bool is_likely_number(Plan *plan, const BoundType *type);
const char *guess_for_choice(const char *enumerator);

/* Whether a struct's member seems to be the `void *` of a callback beside it. The callback's rule
 * names such a member, which has no rule of its own. */
bool is_likely_context(Plan *plan, const BoundType *owner, const Field *field);
