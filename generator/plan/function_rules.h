/* Finds the rules for a function and its parameters. */
#pragma once

#include "plan/matching.h"

/* The trial's context is the function. */
const Rule *choose_function_rule(Plan *plan, BoundFunction *function, Trial *trial);
/* Sets the rule of each slot. */
void choose_slot_rules(Plan *plan, BoundFunction *function);
/* Whether a rule says that the result is a value, although it has the type of a status. */
bool has_result_rule(Plan *plan, const BoundFunction *function);
/* The rules that name parameters of the function, or else of another name for its symbol. */
List rules_of_parameters(Plan *plan, const Function *function);
/* A misfit if the slot's `count` or `bytes` has a name that does not exist. */
const char *extent_typo(Plan *plan, const BoundFunction *function, const Slot *slot);
