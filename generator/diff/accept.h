/* Accept files: lines of `RULE NAME[.PART]: reason`, for findings that are known. */
#pragma once

#include "diff/finding.h"

#include <stdbool.h>

enum {
    MAX_ACCEPT_BYTES = 4 << 20
};

typedef struct {
    const char *rule, *path, *reason;
    Location location;
    bool is_used;
} Acceptance;

List parse_accept_file(const char *path, const char *text);

/* Gives findings their reasons, and returns the entries that fit none. */
List apply_acceptances(const List *acceptances, const List *findings);
