/* A name as the English words in it: numRootNodes is "num", "root" and "nodes". */
#pragma once

#include <stdbool.h>

/* Whether `name` has one of `terms`, which are lower case and separated by spaces. */
bool mentions(const char *name, const char *terms);

/* How many of the words of `name` are in `other` too, in the singular or the plural. */
int shared_terms(const char *name, const char *other);

bool sounds_like_count(const char *name);
bool sounds_like_size(const char *name);
bool sounds_like_context(const char *name);
bool sounds_like_list(const char *name);
