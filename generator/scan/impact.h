/* Which findings of a comparison touch the user's code. */
#pragma once

#include "scan/uses.h"

/* The findings that do, each with its `lines` filled in. The lexicon's releases are OLD and NEW. */
List findings_in_use(const List *findings, Usage *usage);
