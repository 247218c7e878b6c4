/* Suggests rules for a person to check. Nothing is ever bound from a suggestion. */
#pragma once

#include "plan/plan.h"

/* Lines for a rules file that would solve the plan's problems: all of them, or those of the
 * function `only`. A guess is a comment, with the question that decides it. Uncommented together,
 * the lines are all accepted. */
List suggest_rules(Plan *plan, const char *only);
