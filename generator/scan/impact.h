/* Which findings of a comparison touch the user's code. */
#pragma once

#include "scan/uses.h"

/* Fills in each finding's `lines`. The lexicon's releases go from OLD to NEW. This adds findings
 * that only the code shows: for a name such as a struct's tag, or for what came after OLD. */
void find_touched_lines(List *findings, Usage *usage);
