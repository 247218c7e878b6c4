/* The public names of functions: those that are declared, and the macros that lead to them. */
#pragma once

#include "parse/types.h"

typedef struct {
    Map names_of;  /* maps a declared function's name to the List of macros for it */
    Map target_of; /* maps a macro to the function that it expands to */
} Aliases;

void add_alias(Aliases *aliases, const char *macro, const char *function);

List read_functions(TypeReader *reader, const List *top_level, const Aliases *aliases);

void add_per_thread_symbols(const Sources *sources, const List *functions);
