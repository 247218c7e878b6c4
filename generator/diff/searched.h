/* What a search of sources saw. Each report says so, lest an empty search look like a pass. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t files, unread;
    size_t names; /* the distinct ones of the headers that the files use */
} Searched;

/* A sentence. */
const char *searched_text(const Searched *searched);
const char *searched_json(const Searched *searched);
