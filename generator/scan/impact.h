/* Which findings of a comparison touch the user's code. */
#pragma once

#include "scan/uses.h"

/* Fills in each finding's `lines`. The lexicon's releases are OLD and NEW. Where the code uses a
 * name that NEW lacks and that no finding covers, such as a struct's tag, one is added. */
void find_touched_lines(List *findings, Usage *usage);
