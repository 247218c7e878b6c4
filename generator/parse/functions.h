/* The public names of functions: those that are declared, and the macros that lead to them. */
#pragma once

#include "parse/types.h"

typedef struct {
    Map names_of;  /* from a declared function's name, the List of macros that expand to it */
    Map target_of; /* the other way */
} Aliases;

void add_alias(Aliases *aliases, const char *macro, const char *function);

List read_functions(TypeReader *reader, const List *top_level, const Aliases *aliases);

void add_per_thread_symbols(const Sources *sources, const List *functions);
