/* Turns what would crash clang or keep it busy for good into an error with status 2: expressions
 * nested past its stack, and macros that multiply without end. */
#pragma once

#include "parse/folders.h"

void guard_start(const Sources *sources);
void guard_stop(void);
