/* The subcommands. Each returns the exit status. */
#pragma once

#include "support/list.h"

#include <stdbool.h>

typedef struct {
    List operands; /* char */
    List includes; /* char */
    List headers;  /* char; none for those of all built-in libraries */
    List rules;    /* char */
    const char *out;
    const char *library; /* null for the built-in ones */
    bool strict;
    const char *format, *fail_on, *accept;
} Options;

int generate_command(const Options *options);
int api_command(const Options *options);
int diff_command(const Options *options);
int explain_command(const Options *options);
