/* The table of an enum whose enumerators choose the type of a value. */
#include "plan/planner.h"

#include "plan/matching.h"
#include "support/memory.h"
#include "support/text.h"

static bool is_enumerator_of(const BoundType *selector, const char *name) {
    EACH(Enumerator, enumerator, selector->enumeration->enumerators) {
        if (equal(enumerator->name, name))
            return true;
    }
    return false;
}

static const char *plan_choice(Plan *plan, const BoundType *selector, const Rule *rule,
                               Choice *choice) {
    const char *type = word_argument(rule, WORD_TYPE, 0);
    const char *bytes = word_argument(rule, WORD_BYTES, 0),
               *count = word_argument(rule, WORD_COUNT, 0);
    if (has_word(rule, WORD_NONE))
        return word_misfit(rule, WORDS(WORD_NONE));
    if (!type && !bytes)
        return "no rule gives the type of its value";
    if (!(choice->type = named_type(plan, type ? type : "uint8")))
        return format("there is no type %s", type);
    choice->usage = usage_of(rule);
    choice->extent = bytes ? bytes : count;
    if (bytes && has_word(rule, WORD_TEXT)) {
        choice->form = FORM_BYTES;
        return *bytes >= '1' && *bytes <= '9'
                   ? word_misfit(rule, WORDS(WORD_TEXT, WORD_BYTES, WORD_PATH))
                   : "its size is no number";
    }
    if (choice->extent && !is_enumerator_of(selector, choice->extent))
        return format("%s is not of the same enum", choice->extent);
    if (bytes) {
        choice->form = FORM_BUFFER;
        return word_misfit(rule, WORDS(WORD_IN, WORD_OUT, WORD_BYTES));
    }
    if (count || has_word(rule, WORD_LIST) || has_word(rule, WORD_OR_ONE)) {
        choice->form = FORM_LIST;
        return word_misfit(rule, WORDS(WORD_TYPE, WORD_COUNT, WORD_LIST, WORD_OR_ONE));
    }
    choice->usage = choice->usage & USE_WRITTEN ? USE_OUTPUT : 0;
    return word_misfit(rule, WORDS(WORD_TYPE, WORD_OUT, WORD_INOUT));
}

/* An option's value is stored in a `void *` itself, so it must be small. An attribute's value is
 * behind a pointer, and has no second option that could give its size. */
static const char *place_misfit(const Choice *choice, bool is_option) {
    if (is_option && (choice->form == FORM_BYTES || (choice->form == FORM_VALUE && choice->type &&
                                                     choice->type->kind == KIND_STRUCT)))
        return "its value does not fit the slot of an option";
    if (!is_option &&
        (choice->form == FORM_BUFFER || (choice->form == FORM_LIST && choice->extent)))
        return "only an option's size can be given by another";
    return NULL;
}

typedef struct {
    const BoundType *selector;
    bool is_option;
} ChoiceTrial;

static const char *try_on_choice(Plan *plan, const Rule *rule, void *context) {
    const ChoiceTrial *trial = context;
    Choice choice = {0};
    const char *misfit = plan_choice(plan, trial->selector, rule, &choice);
    return misfit ? misfit : place_misfit(&choice, trial->is_option);
}

void plan_choices(Plan *plan, BoundType *selector, bool is_option) {
    if (selector->is_planned)
        return;
    selector->is_planned = true;
    const char *name = selector->c_names.items[0];
    EACH(Enumerator, enumerator, selector->enumeration->enumerators) {
        Choice *choice = NEW(Choice);
        const Query query = {.subject = {selector->c_names, enumerator->name, NULL},
                             .trial = try_on_choice,
                             .context = &(ChoiceTrial){selector, is_option}};
        const char *misfit = plan_choice(plan, selector, choose_rule(plan, &query), choice);
        if (misfit || (misfit = place_misfit(choice, is_option))) {
            Problem *problem = add_problem(plan, enumerator->location, name,
                                           "%s cannot be used: %s", enumerator->name, misfit);
            problem->kind = PROBLEM_ENUMERATOR;
            problem->part = enumerator->name;
            plan->left_out_count++;
            *choice = (Choice){0};
        }
        choice->key = enumerator->name;
        list_add(&selector->choices, choice);
    }
}
