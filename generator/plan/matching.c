#include "plan/matching.h"

#include "plan/planner.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

static void index_headers(Plan *plan) {
    if (plan->declared_names.count)
        return;
    EACH(Function, function, plan->api->functions) {
        if (!map_get(&plan->names_by_symbol, function->symbol))
            map_put(&plan->names_by_symbol, function->symbol, NEW(List));
        list_add(map_get(&plan->names_by_symbol, function->symbol), function->declared.name);
        map_put(&plan->declared_names, function->declared.name, function);
    }
    EACH(Constant, constant, plan->api->constants) {
        map_put(&plan->declared_names, constant->declared.name, constant);
    }
}

List names_of_function(Plan *plan, const Function *function) {
    index_headers(plan);
    List names = {0};
    list_add(&names, function->declared.name);
    EACH(char, name, *(List *)map_get(&plan->names_by_symbol, function->symbol)) {
        if (!equal(name, function->declared.name))
            list_add(&names, name);
    }
    return names;
}

static bool invents_names(WordId word) {
    return word == WORD_KEYWORD || word == WORD_SKIPPED_BY || word == WORD_HOOK ||
           word == WORD_ALIAS || word == WORD_PREFIX || word == WORD_MAKER ||
           word == WORD_PROTOCOL || word == WORD_TAKES || word == WORD_GIVES || word == WORD_MACROS;
}

/* Arguments that belong to the language. */
static bool is_reserved(WordId word, const char *argument) {
    return (word == WORD_DEVICE && equal(argument, "always")) ||
           (word == WORD_OWNED && equal(argument, "free")) ||
           (word == WORD_FAILS && (equal(argument, "negative") || equal(argument, "errno")));
}

const char *unknown_name(Plan *plan, const Query *query, const char *argument) {
    index_headers(plan);
    for (const char *at = argument; *at;) {
        size_t length = identifier_length(at);
        const char *name = copy_bytes(at, length);
        if (length && (at == argument || at[-1] != '.') && at[length] != '(' &&
            !has_string(&query->siblings, name) && !map_get(&plan->declared_names, name) &&
            !map_get(&plan->enumerators, name) && !named_type(plan, name))
            return name;
        at += length ? length : 1;
    }
    return *argument ? NULL : argument;
}

static const char *pattern_misfit(Plan *plan, const Query *query, const Rule *rule) {
    EACH(Word, word, rule->words) {
        EACH(char, argument, word->arguments) {
            const char *name = invents_names(word->id) || is_reserved(word->id, argument)
                                   ? NULL
                                   : unknown_name(plan, query, argument);
            if (name)
                return format("there is no '%s'", name);
        }
    }
    return query->trial(plan, rule, query->context);
}

/* A pattern that selects parts by neither name nor type is only for those that need a rule. */
static bool is_wanted(Plan *plan, const Query *query, const Match *match) {
    if (!match->part || !strchr(match->part, '*') || match->pattern->types.count)
        return true;
    bool ends_only_part = query->siblings.count == 1 &&
                          has_any_word(match->rule, WORDS(WORD_DESTROYS, WORD_RELEASES));
    return ends_only_part || query->trial(plan, NULL, query->context);
}

/* These words are about one name of a function, and not about the symbol behind it. */
static bool is_for_another_name(const Plan *plan, const Query *query, const Rule *rule,
                                const char *name) {
    const char *own = query->subject.owners.items[0];
    return !query->subject.part && !equal(name, own) && !named_type(plan, own) &&
           has_any_word(rule, WORDS(WORD_OMIT, WORD_ALIAS, WORD_LIKE, WORD_KEYWORD));
}

static const char *subject_name(const char *owner, const char *part) {
    return part ? joined_pair(owner, '.', part) : owner;
}

static List fitting_patterns(Plan *plan, const Query *query, const char *name) {
    List fitting = {0}, all = matching_patterns(plan->rules, plan->release, &query->subject);
    const Match *closest = NULL;
    EACH(Match, match, all) {
        if (is_for_another_name(plan, query, match->rule, match->rule->owners.items[0]) ||
            !is_wanted(plan, query, match))
            continue;
        const char *misfit = pattern_misfit(plan, query, match->rule);
        if (!misfit) {
            list_add(&fitting, match);
        } else if (!closest || is_more_specific(match, closest)) {
            closest = match;
            PassedOver *passed = NEW(PassedOver);
            *passed = (PassedOver){match->rule, misfit};
            map_put(&plan->passed_over, name, passed);
        }
    }
    return fitting;
}

static const Rule *best_pattern(Plan *plan, const Query *query) {
    const char *name = subject_name(query->subject.owners.items[0], query->subject.part);
    List fitting = fitting_patterns(plan, query, name);
    const Rule *best = NULL;
    EACH(Match, match, fitting) {
        bool is_beaten = false;
        EACH(Match, other, fitting) {
            is_beaten |= is_more_specific(other, match);
        }
        if (is_beaten)
            continue;
        if (best && !equal(best->text, match->rule->text))
            fail(match->rule->location,
                 "%s fits both %s and %s (%s:%d), and neither is the more specific; narrow one, "
                 "or add a rule that is narrower than both",
                 name, match->rule->subject, best->subject, best->location.file,
                 best->location.line);
        best = match->rule;
    }
    EACH(Match, match, fitting) {
        if (best && equal(match->rule->text, best->text))
            map_put(&plan->applied_patterns, address_key(match->pattern), match->pattern);
    }
    return best;
}

/* A function's own name counts first. Among the names of a type, the latest file does. */
const Rule *stated_rule(const Plan *plan, const Query *query) {
    const Rule *best = NULL;
    EACH(char, name, query->subject.owners) {
        const Rule *rule = find_rule(plan->rules, plan->release, name, query->subject.part);
        if (rule && !name_index && map_get(&plan->declared_names, name))
            return rule;
        if (rule && !is_for_another_name(plan, query, rule, name) &&
            (!best || rule->file_number > best->file_number))
            best = rule;
    }
    return best;
}

const Rule *type_rule(const Plan *plan, const BoundType *type, const char *part) {
    return stated_rule(plan, &(Query){.subject = {.owners = type->c_names, .part = part}});
}

static void note_applied(Plan *plan, const Subject *subject, const Rule *rule) {
    const char *owner = subject->owners.items[0], *name = subject_name(owner, subject->part);
    if (map_get(&plan->ruled_subjects, name))
        return;
    AppliedRule *applied = NEW(AppliedRule);
    *applied = (AppliedRule){owner, subject->part, rule};
    map_put(&plan->ruled_subjects, name, applied);
    list_add(&plan->applied_rules, applied);
}

const Rule *choose_rule(Plan *plan, const Query *query) {
    const Rule *rule = stated_rule(plan, query);
    if (!rule && plan->rules->patterns.count)
        rule = best_pattern(plan, query);
    if (rule)
        note_applied(plan, &query->subject, rule);
    return rule;
}

const char *quote_rule(const char *owner, const Rule *rule) {
    bool is_own = !rule->pattern && has_string(&rule->owners, owner);
    return format("%s%s%s%s%s  # %s:%d%s", owner, rule->parts.count ? "." : "",
                  joined(&rule->parts, "|"), *rule->text ? " " : "", rule->text,
                  rule->location.file, rule->location.line,
                  is_own ? "" : format(", from %s", rule->subject));
}

const char *rule_origin(const Plan *plan, const Rule *rule, const char *owner, const char *part) {
    if (rule)
        return format(" (%s at %s:%d)", rule->pattern ? "pattern" : "rule", rule->location.file,
                      rule->location.line);
    const PassedOver *passed = map_get(&plan->passed_over, subject_name(owner, part));
    return passed ? format(" (the pattern at %s:%d does not fit: %s)", passed->rule->location.file,
                           passed->rule->location.line, passed->misfit)
                  : "";
}

static const char *try_for_word(Plan *plan, const Rule *rule, void *word) {
    (void)plan;
    return has_word(rule, *(WordId *)word)
               ? NULL
               : format("it does not say '%s'", word_name(*(WordId *)word));
}

const Rule *rule_with_word(Plan *plan, const char *name, WordId word) {
    Query query = {.trial = try_for_word, .context = &word};
    list_add(&query.subject.owners, name);
    const Rule *rule = name ? choose_rule(plan, &query) : NULL;
    return has_word(rule, word) ? rule : NULL;
}
