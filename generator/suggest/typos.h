#pragma once

#include "plan/plan.h"

/* Warns of each rule in the user's files whose subject neither the headers nor any known release
 * declare. The planner passes over such a rule, since it may be meant for another release. */
void warn_of_typos(const Plan *plan);
