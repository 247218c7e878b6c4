#pragma once

#include "rules/rules.h"

/* Fails unless `word` exists, suits the rule's subject and its other words, and has its arguments.
 */
void check_word(const Rule *rule, const Word *word);
