/* Which libraries a command is about, and so which headers it reads. */
#pragma once

#include "cli/commands.h"
#include "plan/plan.h"

/* With no `headers`, those of every built-in library that `folders` hold. */
Api *read_api(const List *folders, const List *headers);

/* Whether these include the main header of each library that no release is without. */
bool has_required_headers(const List *headers);

/* For cubind's own libraries, or for the one that --library names. */
Plan *plan_for(const Options *options);

/* With suggested rules. `only` is a function's name, or null for all problems. */
void report_problems(Plan *plan, const char *only, const char *severity);
