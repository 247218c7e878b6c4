/* Turns input that would crash or hang clang into an error with exit status 2: expressions
 * nested too deeply for its stack, and macros that expand without end. */
#pragma once

#include "parse/folders.h"

void guard_start(const Sources *sources);
void guard_stop(void);
