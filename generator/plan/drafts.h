/* A member of a struct or a parameter of a callback, while it is planned. */
#pragma once

#include "plan/planner.h"

typedef struct {
    Field field;
    const BoundType *owner;
    const Rule *rule;
    Location location;
    bool is_union_arm;
} Draft;

/* Gives the misfit, or null. */
typedef const char *DraftPlanner(Plan *plan, BoundType *owner, const List *drafts, Draft *draft);

Draft *new_draft(Plan *plan, const BoundType *owner, const char *name, const Type *type,
                 Location location);
void draft_members(Plan *plan, const BoundType *owner, const Record *record, int64_t bit_offset,
                   List *drafts);
Draft *find_draft(const List *drafts, const char *name);
void choose_rules(Plan *plan, BoundType *owner, const List *drafts, DraftPlanner *planner);

/* Adds the word's arguments to the field's extent. Each is a sibling, a number or a macro. */
const char *take_extent(Plan *plan, const List *drafts, Draft *draft, WordId word);

/* As string_misfit, for a callback's parameter. */
const char *callback_string_misfit(Plan *plan, const List *drafts, const Draft *draft);

void report_field(Plan *plan, const BoundType *owner, const Draft *draft, const char *outcome,
                  const char *misfit);
