/* Suggests rules for a person to check. Nothing is ever bound from a suggestion. */
#pragma once

#include "plan/plan.h"

/* Fills in the suggestions of the plan's problems. Pasted together, they are all accepted. */
void add_suggestions(Plan *plan);
