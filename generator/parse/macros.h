/* Finds the object-like macros that may be a constant, or another name for a function. */
#pragma once

#include "parse/unit.h"

/* A list of Constant with no values yet. Macros that would derail the parser in an expression are
 * left out. */
List expression_macros(Unit *unit, const List *top_level);
