/* In which releases a line is compiled, as far as its #if lines depend on the release alone. */
#pragma once

#include "scan/lexicon.h"

enum {
    LONGEST_CONDITION = 128 /* tokens; a longer one may be true or false */
};

typedef struct {
    int kind; /* as in Token, but an operator is its two characters */
    int64_t number;
    const char *name; /* of a word that a condition's value can depend on, or null */
} ConditionToken;

typedef struct {
    const Lexicon *lexicon;
    Language language;
    Releases active;
    List open; /* the #if groups around this line */
    bool has_include, may_include_driver;
    char directive[16]; /* the conditional that is being read, or "" */
    ConditionToken tokens[LONGEST_CONDITION];
    size_t token_count;
} Conditions;

/* Takes each token of a file. True if it is part of a conditional directive. */
bool read_condition(Conditions *conditions, Token token);
