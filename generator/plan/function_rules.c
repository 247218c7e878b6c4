#include "plan/function_rules.h"

#include "plan/names.h"
#include "plan/planner.h"
#include "support/text.h"

static Query query_about(Plan *plan, const Function *function, Trial *trial, void *context) {
    Query query = {
        .subject.owners = names_of_function(plan, function), .trial = trial, .context = context};
    EACH(Parameter, parameter, function->signature->parameters) {
        list_add(&query.siblings, parameter_name(parameter, parameter_index));
    }
    return query;
}

const Rule *choose_function_rule(Plan *plan, BoundFunction *function, Trial *trial) {
    Query query = query_about(plan, function->function, trial, function);
    return choose_rule(plan, &query);
}

typedef struct {
    BoundFunction *function;
    Slot *slot;
} SlotTrial;

static const char *try_on_slot(Plan *plan, const Rule *rule, void *context) {
    BoundFunction *function = ((SlotTrial *)context)->function;
    Slot *slot = ((SlotTrial *)context)->slot, before = *slot;
    slot->rule = rule;
    const char *misfit = choose_shape(plan, function, slot);
    misfit = misfit ? misfit : length_misfit(slot);
    misfit = misfit ? misfit : ownership_misfit(slot);
    *slot = before;
    return misfit;
}

void choose_slot_rules(Plan *plan, BoundFunction *function) {
    SlotTrial trial = {function, NULL};
    Query query = query_about(plan, function->function, try_on_slot, &trial);
    /* A part that another's rule names, as a callback's context is, needs none of its own. So all
     * stated rules are found first, and callbacks get their patterns before the rest. */
    EACH(Slot, slot, function->slots) {
        query.subject.part = slot->name;
        slot->rule = stated_rule(plan, &query);
    }
    for (int pass = 0; pass < 2; pass++) {
        EACH(Slot, slot, function->slots) {
            const Type *type = slot->parameter->type;
            if ((callback_signature(type) != NULL) == pass)
                continue;
            trial.slot = slot;
            query.subject.part = slot->name;
            query.subject.type = type_declare(slot->is_result ? type->target : type, "");
            slot->rule = choose_rule(plan, &query);
        }
    }
}

static const char *try_as_value(Plan *plan, const Rule *rule, void *context) {
    (void)plan, (void)context;
    return rule ? word_misfit(rule, WORDS(WORD_OUT, WORD_FAILS)) : NULL;
}

bool has_result_rule(Plan *plan, const BoundFunction *function) {
    Query query = query_about(plan, function->function, try_as_value, NULL);
    query.subject.part = "return";
    query.subject.type = type_declare(function->function->signature->result, "");
    return choose_rule(plan, &query);
}

List rules_of_parameters(Plan *plan, const Function *function) {
    List names = names_of_function(plan, function), rules = {0};
    for (size_t i = 0; i < names.count && !rules.count; i++)
        rules = rules_of_parts(plan->rules, plan->release, names.items[i]);
    return rules;
}

const char *extent_typo(Plan *plan, const BoundFunction *function, const Slot *slot) {
    const Query query = query_about(plan, function->function, NULL, NULL);
    const char *extent =
        word_argument(slot->rule, has_word(slot->rule, WORD_COUNT) ? WORD_COUNT : WORD_BYTES, 0);
    const char *name = extent ? unknown_name(plan, &query, extent) : NULL;
    return name && !find_slot(function, name) ? format("there is no parameter '%s'", name) : NULL;
}
