/* A facade is a header such as cublas_v2.h, which only includes and renames another's functions. */
#pragma once

#include "parse/functions.h"

/* Sets `api->facade` and `api->behind_facade`, once all else in `api` has been read. */
void find_facade(Api *api, Unit *unit, const List *top_level, const Aliases *aliases);

/* If the named headers declare no function, what they include of their own library counts as a
 * part of them. `others` are the names of headers that belong to other libraries. */
void follow_facades(Unit *unit, const List *top_level, const List *others);
