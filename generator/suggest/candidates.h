/* The rules that might solve a problem. */
#pragma once

#include "plan/plan.h"

/* Texts of rule lines, from the likeliest to the last resort. An empty text stands for no rule:
 * the problem may go away with the solution of another. */
List candidates_for(Plan *plan, const Problem *problem);
