/* From a declared function to what a library exports. */
#pragma once

#include "parse/unit.h"

/* The function itself, or the one that it passes its arguments on to if it is an inline wrapper.
 * A null cursor for other inline functions. */
CXCursor exported_function(CXCursor function);

/* Whether it has a body that is not one call with its own parameters, in their order. Calling the
 * exported function in its place would then do something else. */
bool does_more_than_forward(CXCursor function);

const char *symbol_name(CXCursor exported);
