/* Finds headers under what the user named, in the toolkit, conda and wheel layouts. */
#pragma once

#include "support/list.h"

#include <stdbool.h>

typedef struct {
    const char *name; /* as it was asked for */
    const char *path;
    const char *text;
    bool is_built_in; /* from the include/ of a library's folder; `path` is not on disk */
} Header;

typedef struct {
    List folders; /* char, in search order */
    List headers; /* Header */
    List defines; /* char */
} Sources;

/* A built-in header is one that the generator carries. If it is asked for by name, it wins over
 * the user's folders. If another header only includes it, it is the last resort. */
#define BUILT_IN_HEADERS_FOLDER "/cubind-gen/libraries"
#define LAST_RESORT_FOLDER "/cubind-gen/last-resort"

/* The name under which an embedded file is included, or null if it is no library's header. */
const char *built_in_header_name(const char *path);

/* Whether the generator carries a small header of this name, in place of a third party's. */
bool is_built_in_header(const char *name);

bool has_header(const List *roots, const char *name);

/* Fails if a header is missing or unreadable, or if one root holds two of that name. */
Sources find_sources(const List *roots, const List *header_names);
