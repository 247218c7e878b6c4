#pragma once

#include "rules/rules.h"

/* Fails if the language has no such word. */
WordId look_up_word(const char *name, Location where);

/* Fails unless `word` suits the rule's subject and its other words, and has its arguments. */
void check_word(const Rule *rule, const Word *word);

bool takes_formulas(WordId id);
