/* Asks clang what names mean to a program that has included the headers. */
#pragma once

#include "parse/folders.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *function; /* the declared function that the name leads to, or null */
    const char *symbol;   /* the exported symbol that it calls; null if it is only inline */
    bool is_value;
    bool is_unsigned;
    int64_t value;
} Meaning;

/* One Meaning for each name, in order. */
Meaning *probe_names(const Sources *sources, bool per_thread_stream, const List *names);
