/* Finds the rule for a subject: its own, one for another of its names, or a pattern. */
#pragma once

#include "plan/plan.h"
#include "rules/patterns.h"

/* Plans the subject with `rule`, which may be null, and undoes that. Gives the misfit, or null. */
typedef const char *Trial(Plan *plan, const Rule *rule, void *context);

typedef struct {
    Subject subject;
    List siblings; /* char: the parts that a rule's arguments can name */
    Trial *trial;
    void *context;
} Query;

typedef struct {
    const char *owner, *part;
    const Rule *rule;
} AppliedRule;

/* The most specific pattern that matched a subject but did not fit it. */
typedef struct {
    const Rule *rule;
    const char *misfit;
} PassedOver;

/* Null if there is none. Fails if two patterns fit and neither is the more specific. */
const Rule *choose_rule(Plan *plan, const Query *query);

/* The rule for a type that has no class yet, if it has that word. `name` may be null. */
const Rule *rule_with_word(Plan *plan, const char *name, WordId word);

/* The same as choose_rule without patterns. */
const Rule *stated_rule(const Plan *plan, const Query *query);
const Rule *type_rule(const Plan *plan, const BoundType *type, const char *part);

/* The first name in `argument` that is no sibling and that the headers lack, or null. */
const char *unknown_name(Plan *plan, const Query *query, const char *argument);

/* The function's name, and then the other names of its symbol. */
List names_of_function(Plan *plan, const Function *function);

/* As a line about `owner` alone, which ends with the rule's place. */
const char *quote_rule(const char *owner, const Rule *rule);

/* For a message: where the rule is, or why a pattern did not apply. May be empty. */
const char *rule_origin(const Plan *plan, const Rule *rule, const char *owner, const char *part);
