/* A name as the English words in it: numRootNodes is "num", "root" and "nodes". */
#pragma once

#include "support/list.h"

#include <stdbool.h>

/* In lower case. */
List terms_of(const char *name);

/* Whether `name` has one of `terms`, which are lower case and separated by spaces. */
bool mentions(const char *name, const char *terms);

/* How many of the words of `name` are in `other` too, in the singular or the plural. */
int shared_terms(const char *name, const char *other);
