/* The words that names and types make likely, or null. Nothing is ever bound from them. */
#pragma once

#include "plan/plan.h"

const char *suggest_for_parameter(Plan *plan, const Function *function, const Parameter *parameter);
const char *suggest_for_field(Plan *plan, const BoundType *owner, const Field *field,
                              bool is_union_arm);
const char *suggest_for_choice(const char *enumerator);
