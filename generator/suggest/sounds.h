/* What a name suggests. */
#pragma once

#include "support/terms.h"

bool sounds_like_count(const char *name);
bool sounds_like_size(const char *name);
bool sounds_like_stride(const char *name);
bool sounds_like_context(const char *name);
bool sounds_like_list(const char *name);
/* Of a function: it surely ends its argument, unlike one that unloads or releases something. */
bool sounds_final(const char *name);
bool may_destroy(const char *name);
bool sounds_like_create(const char *name);
