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
    List used_in, excluded; /* char */
    const char *format, *fail_on, *show, *accept, *at_most;
} Options;

int generate_command(const Options *options);
int api_command(const Options *options);
int diff_command(const Options *options);
int needs_command(const Options *options);
int explain_command(const Options *options);
int rules_command(const Options *options);
