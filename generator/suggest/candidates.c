#include "suggest/candidates.h"

#include "plan/matching.h"
#include "plan/planner.h"
#include "suggest/guesses.h"
#include "support/terms.h"
#include "support/text.h"

#include <string.h>

static void add_words(List *candidates, const Problem *problem, const char *words) {
    if (words)
        list_add(candidates, format("%s.%s %s", problem->subject, problem->part, words));
}

static const char *as_address(const Type *pointee) {
    return !pointee ? NULL : type_is_const(pointee) ? "in address" : "inout address";
}

static bool names_left_out_function(const Plan *plan, const Rule *rule, WordId word) {
    const char *name = word_argument(rule, word, 0);
    const BoundFunction *function = name ? map_get(&plan->functions, name) : NULL;
    return function && function->is_left_out;
}

/* Whether the rule may be right, and fail only because something else is left out. */
static bool depends_on_another(const Plan *plan, const Rule *rule) {
    return has_word(rule, WORD_CALLBACK) || names_left_out_function(plan, rule, WORD_OWNED) ||
           names_left_out_function(plan, rule, WORD_SIZE_FROM) ||
           names_left_out_function(plan, rule, WORD_COUNT_FROM);
}

/* The planner asks for no rule on a destroy function such as `x_delete`, so one goes with the rule
 * that names it. */
static const char *line_for_destroy(Plan *plan, const char *guess) {
    const char *owned = strstr(guess, "owned(");
    owned = owned ? owned + strlen("owned(") : "";
    const char *name = copy_bytes(owned, identifier_length(owned));
    const BoundFunction *destroy = map_get(&plan->functions, name);
    List slots = destroy && !sounds_like_destroy(name) ? parameter_slots(destroy) : (List){0};
    const Slot *first = slots.count && !destroy->ended ? slots.items[0] : NULL;
    const char *words =
        first ? guess_for_parameter(plan, destroy->function, first->parameter) : NULL;
    return words ? format("\n%s.%s %s", name, first->name, words) : "";
}

static void add_for_parameter(List *candidates, Plan *plan, const Problem *problem,
                              const BoundFunction *function) {
    const Slot *slot = find_slot(function, problem->part);
    const Type *pointee = pointee_of(plan, slot->parameter->type);
    const char *guess = guess_for_parameter(plan, function->function, slot->parameter);
    const BoundType *item = pointee ? item_type(plan, pointee) : NULL;
    if (depends_on_another(plan, slot->rule) || (!guess && !slot->rule))
        list_add(candidates, "");
    const PassedOver *passed =
        map_get(&plan->passed_over, format("%s.%s", problem->subject, problem->part));
    /* A pattern that names the part is likely to be meant for it. */
    bool is_named = passed && has_string(&passed->rule->pattern->parts, slot->name);
    const Rule *meant = slot->rule || !is_named ? slot->rule : passed->rule;
    if (meant && pointee && !type_is_const(pointee) && has_word(meant, WORD_IN))
        add_words(candidates, problem, format("%s unconst", meant->text));
    add_words(candidates, problem,
              guess ? format("%s%s", guess, line_for_destroy(plan, guess)) : NULL);
    if (callback_signature(slot->parameter->type)) {
        add_words(candidates, problem, "callback during_call");
        return;
    }
    if (item && item->kind == KIND_STRING && (slot->rule || guess))
        add_words(candidates, problem, format("%s text", slot->rule ? slot->rule->text : guess));
    if (item && is_resource(item) && guess && starts_with(guess, "out nonnull"))
        add_words(candidates, problem, "out borrowed");
    add_words(candidates, problem, slot->is_result ? NULL : as_address(pointee));
}

/* The parameter without a rule that is likeliest to be the lost one under a new name. */
static void add_for_renaming(List *candidates, Plan *plan, const Problem *problem,
                             const BoundFunction *function) {
    const Rule *rule = find_rule(plan->rules, plan->release, problem->subject, problem->part);
    if (!rule)
        return; /* it is for another name of the function */
    bool is_for_pointer = has_any_word(rule, WORDS(WORD_IN, WORD_OUT, WORD_INOUT));
    const Slot *best = NULL;
    EACH(Slot, slot, function->slots) {
        if (slot->rule || slot->is_result ||
            is_for_pointer != (pointee_of(plan, slot->parameter->type) != NULL))
            continue;
        if (!best ||
            shared_terms(slot->name, problem->part) > shared_terms(best->name, problem->part))
            best = slot;
    }
    if (best)
        list_add(candidates, format("%s.%s|%s %s", problem->subject, best->name,
                                    joined(&rule->parts, "|"), rule->text));
}

static void add_for_destroy(List *candidates, Plan *plan, const BoundFunction *function) {
    const char *name = function->function->declared.name, *ending = "";
    const Slot *ended = function->ended;
    EACH(Slot, slot, function->slots) {
        if (ended || slot->rule || slot->is_result || !is_resource(slot->type))
            continue;
        const char *words = guess_for_parameter(plan, function->function, slot->parameter);
        ended = words ? slot : NULL;
        ending = words ? format("%s.%s %s\n", name, slot->name, words) : "";
    }
    if (ended)
        list_add(candidates, ending);
    /* No function gives out the handle, so only `safe.own` can make its owner. */
    if (ended && ended->type->library && !ended->type->rule && function->argument_count == 1)
        list_add(candidates,
                 format("%s%s owned(%s)", ending, (char *)ended->type->c_names.items[0], name));
    list_add(candidates,
             format("%s %s%sdestroys_nothing", name, function->rule ? function->rule->text : "",
                    function->rule ? " " : ""));
}

static void add_for_field(List *candidates, Plan *plan, const Problem *problem) {
    const Type *pointee = pointee_of(plan, problem->field->c_type);
    const char *guess =
        guess_for_field(plan, problem->type, problem->field, problem->kind == PROBLEM_UNION_ARM);
    if (is_likely_context(plan, problem->type, problem->field) ||
        depends_on_another(plan, type_rule(plan, problem->type, problem->part)))
        list_add(candidates, "");
    add_words(candidates, problem, guess);
    if (pointee)
        add_words(candidates, problem,
                  type_is_const(pointee)               ? "in address"
                  : problem->type->kind == KIND_STRUCT ? "inout address"
                                                       : "in unconst address");
    if (problem->type->kind == KIND_STRUCT)
        add_words(candidates, problem, "omit");
}

List candidates_for(Plan *plan, const Problem *problem) {
    List candidates = {0};
    const BoundFunction *function = map_get(&plan->functions, problem->subject);
    switch (problem->kind) {
    case PROBLEM_IGNORED_RULE:
        return candidates;
    case PROBLEM_MEMBER:
    case PROBLEM_UNION_ARM:
        add_for_field(&candidates, plan, problem);
        return candidates;
    case PROBLEM_ENUMERATOR:
        add_words(&candidates, problem, guess_for_choice(problem->part));
        add_words(&candidates, problem, "none");
        return candidates;
    case PROBLEM_UNUSED_DESTROY:
        add_for_destroy(&candidates, plan, function);
        return candidates;
    case PROBLEM_UNKNOWN_WORK: /* keeping too much is safe */
        list_add(&candidates,
                 format("%s %s%squeues", problem->subject,
                        function->rule ? function->rule->text : "", function->rule ? " " : ""));
        break;
    case PROBLEM_PARAMETER:
        add_for_parameter(&candidates, plan, problem, function);
        break;
    case PROBLEM_MISSING_PARAMETER:
        add_for_renaming(&candidates, plan, problem, function);
        break;
    case PROBLEM_FUNCTION:
        list_add(&candidates, "");
        break;
    }
    list_add(&candidates, format("%s omit", problem->subject));
    return candidates;
}
