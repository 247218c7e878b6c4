/* From a declared function to what a library exports. */
#pragma once

#include "parse/unit.h"

/* The function itself, or the one that it passes its arguments on to if it is an inline wrapper.
 * A null cursor for other inline functions. */
CXCursor exported_function(CXCursor function);

const char *symbol_name(CXCursor exported);
