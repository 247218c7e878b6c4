/* Counts the arguments of calls. */
#pragma once

#include "scan/uses.h"

enum {
    DEEPEST_CALLS = 8
};

typedef struct {
    Use *use;
    int open_brackets, open_angles; /* within its arguments */
    int count, tokens;              /* the arguments so far, and the tokens of the last one */
    bool is_uncountable, follows_comma;
    int64_t number; /* the value of the last token, or -1 */
} OpenCall;

typedef struct {
    Use *callee;        /* the function that the last token named, or null */
    bool follows_comma; /* or the token before it, as in MACRO(function, (arguments)) */
    OpenCall open[DEEPEST_CALLS];
    int depth;
} Calls;

/* Takes each token of a file. Sets the `call` of a callee's Use. */
void read_call(Calls *calls, Token token, Language language);
