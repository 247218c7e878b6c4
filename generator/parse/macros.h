/* The macros that the named headers define. */
#pragma once

#include "parse/unit.h"

typedef struct {
    Macro macro;
    /* Whether it is object-like, and can stand in an expression without derailing the parser. */
    bool is_expression;
    bool is_wrapped;       /* see Constant */
    const char *only_word; /* the identifier that is its whole text, or null */
} Definition;

/* The last Definition of each name. An #undef is not seen. */
List macro_definitions(Unit *unit, const List *top_level);

/* Those that a program can name and that `api` has in no other form go to api->macros, or to
 * api->typedefs if they stand for one of its types. */
void add_other_macros(Api *api, const Sources *sources, const List *definitions);
