/* The options of all commands, and how they are read. */
#pragma once

#include "cli/commands.h"

typedef struct {
    const char *name;
    int (*run)(const Options *options);
    size_t fewest_operands, most_operands;
    unsigned allowed, required; /* sets of options */
    const char *usage, *help;
} Command;

enum {
    OPTION_INCLUDE = 1 << 0,
    OPTION_HEADER = 1 << 1,
    OPTION_OUT = 1 << 2,
    OPTION_RULES = 1 << 3,
    OPTION_LIBRARY = 1 << 4,
    OPTION_STRICT = 1 << 5,
    OPTION_FORMAT = 1 << 6,
    OPTION_FAIL_ON = 1 << 7,
    OPTION_ACCEPT = 1 << 8,
    OPTION_USED_IN = 1 << 9,
    OPTION_EXCLUDE = 1 << 10,
    OPTION_SHOW = 1 << 11,
    OPTION_AT_MOST = 1 << 12,
};

/* `words` starts with the command's name. Fails with the usage if they are wrong. */
Options read_options(const Command *command, int count, char **words);

void print_options(unsigned options);
