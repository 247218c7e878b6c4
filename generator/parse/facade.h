/* A facade is a header such as cublas_v2.h, which only includes and renames another's functions. */
#pragma once

#include "parse/functions.h"

/* Sets `api->facade` and `api->behind_facade`, once all else in `api` has been read. */
void find_facade(Api *api, Unit *unit, const List *top_level, const Aliases *aliases);
