/* Finds headers under what the user named, in the toolkit, conda and wheel layouts. */
#pragma once

#include "support/list.h"

typedef struct {
    const char *name; /* as it was asked for */
    const char *path;
    const char *text;
} Header;

typedef struct {
    List folders; /* char, in search order */
    List headers; /* Header */
} Sources;

/* Fails if a header is missing or unreadable, or if one root holds two of that name. */
Sources find_sources(const List *roots, const List *header_names);
