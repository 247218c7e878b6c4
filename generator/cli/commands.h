/* The subcommands. Each returns the exit status. */
#pragma once

#include "support/list.h"

#include <stdbool.h>

typedef struct {
    List operands; /* char */
    List includes; /* char */
    List headers;  /* char */
    List rules;    /* char */
    const char *out;
    bool strict;
} Options;

int generate_command(const Options *options);
int explain_command(const Options *options);
