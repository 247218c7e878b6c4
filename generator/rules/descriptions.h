/* A library's description: all of its `@name` lines, read as one. */
#pragma once

#include "rules/rules.h"

/* For use before the headers have told their release. */
enum {
    ANY_RELEASE = -1
};

typedef struct Description {
    const Rules *rules;
    const char *name;
    int release;
} Description;

/* The word from the last line in force that has it, or null. */
const Word *described_word(const Description *description, WordId id);
/* Empty if the word is absent. */
List described_list(const Description *description, WordId id);
/* Its first argument, or null. */
const char *described_text(const Description *description, WordId id);
/* The same, but the word must be there. */
const Word *required_word(const Description *description, WordId id);

/* The names of all described libraries, each after those that it uses. */
List library_names(const Rules *rules);
