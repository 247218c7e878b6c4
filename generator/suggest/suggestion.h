/* One suggested rule, about one subject. */
#pragma once

#include "plan/planner.h"

typedef struct {
    const Rule *rule;
    const char *question; /* null if the declaration alone proves the rule */
} Suggestion;

/* questions.c */

/* `line` must be a well-formed rule. */
Suggestion *new_suggestion(Plan *plan, const char *line);

/* As it is printed: a comment if there is a question. `remark` may be empty. */
const char *suggestion_line(const Suggestion *suggestion, const char *subject, const char *remark);

/* groups.c */

/* Lines that say the same as the suggestions, with patterns. Each line is right on its own: it
 * applies to no part for which something else, or nothing, is suggested. */
List grouped_lines(Plan *plan, const List *suggestions);
