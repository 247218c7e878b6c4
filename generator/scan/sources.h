/* Finds the source files under the paths that the user named, and reads them. */
#pragma once

#include "diff/searched.h"
#include "scan/lexer.h"
#include "support/list.h"

/* `text` is valid only during the call. */
typedef void SourceReader(void *context, const char *path, const char *text, Language language);

/* Reads each file once, in the order of names. `excluded` are glob patterns. Fails if one of
 * `paths` is missing or if there is no source file at all. The result's `names` is left at 0. */
Searched read_sources(const List *paths, const List *excluded, SourceReader *reader, void *context);
