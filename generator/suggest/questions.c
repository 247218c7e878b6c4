/* Tells a rule that the declaration proves from a guess, and asks what a guess assumes. */
#include "suggest/suggestion.h"

#include "support/memory.h"
#include "support/text.h"

/* Each completes "Is it ...?". A final space stands for the word's first argument. */
static const struct {
    WordId word;
    const char *clause;
} CLAUSES[] = {
    {WORD_IN, "only read"},
    {WORD_OUT, "only written"},
    {WORD_INOUT, "updated"},
    {WORD_COUNT, "a list whose length is "},
    {WORD_BYTES, "a buffer whose size in bytes is "},
    {WORD_SIZE_FROM, "as large as the answer of "},
    {WORD_SIZE_OF, "the size of "},
    {WORD_ADDRESS, "of a size that no count(N) or bytes(N) can check"},
    {WORD_KERNEL_PARAMS, "a kernel's arguments"},
    {WORD_LAUNCH_EXTRA, "a launch's extra list"},
    {WORD_CHOSEN_BY, "of a type that depends on "},
    {WORD_OPTIONS, "the values for the keys in "},
    {WORD_TYPE, "a value of the type "},
    {WORD_NONE, "without a value"},
    {WORD_WHEN, "in use only for that value of "},
    {WORD_TEXT, "text that ends with a NUL"},
    {WORD_CONTEXT, "the data that came with the callback"},
    {WORD_CALLBACK, "called with the data in "},
    {WORD_DURING_CALL, "never called after the function returns"},
    {WORD_ONCE, "called exactly once"},
    {WORD_QUEUED, "called once, as work on "},
    {WORD_IN_GRAPH, "called only through "},
    {WORD_IN_NODE, "called only through "},
    {WORD_UNTIL, "never used after the end of "},
    {WORD_OWNED, "the caller's to free with "},
    {WORD_BORROWED, "never the caller's to free"},
    {WORD_DESTROYS, "destroyed by the call"},
    {WORD_RELEASES, "released by the call"},
    {WORD_DESTROYS_NOTHING, "true that the call frees nothing that it is given"},
    {WORD_NUMBER, "a plain number, and no resource"},
    {WORD_HANDLE, "opaque to callers (the rules that it then needs come in the next run)"},
    {WORD_OMIT, "to be left out, since no guess fits"},
};

static bool is_one_item(const Rule *rule) {
    return has_any_word(rule, WORDS(WORD_IN, WORD_OUT, WORD_INOUT)) &&
           !has_any_word(rule, WORDS(WORD_COUNT, WORD_BYTES, WORD_PITCHED, WORD_SIZE_FROM,
                                     WORD_SIZE_OF, WORD_ADDRESS, WORD_KERNEL_PARAMS,
                                     WORD_LAUNCH_EXTRA, WORD_CHOSEN_BY, WORD_TYPE, WORD_TEXT));
}

static const char *question_about(const Plan *plan, const Rule *rule) {
    List clauses = {0};
    bool is_result = has_string(&rule->parts, "return");
    if (rule->parts.count > 1)
        list_add(&clauses,
                 format("the parameter that was called %s", (char *)rule->parts.items[1]));
    if (is_one_item(rule) && !is_result)
        list_add(&clauses, "one item (not an array)");
    for (size_t i = 0; i < sizeof CLAUSES / sizeof *CLAUSES; i++) {
        const char *argument = word_argument(rule, CLAUSES[i].word, 0);
        if (!has_word(rule, CLAUSES[i].word) || (is_result && CLAUSES[i].word == WORD_OUT) ||
            (CLAUSES[i].word == WORD_TEXT && has_word(rule, WORD_IN) && has_word(rule, WORD_BYTES)))
            continue;
        if (!ends_with(CLAUSES[i].clause, " "))
            list_add(&clauses, CLAUSES[i].clause);
        else if (argument)
            list_add(&clauses, format("%s%s", CLAUSES[i].clause, argument));
    }
    if (map_get(&plan->functions, rule->owners.items[0]) &&
        has_any_word(rule, WORDS(WORD_IN, WORD_INOUT)) && !has_word(rule, WORD_RELEASES))
        list_add(&clauses, "not kept after the call");
    if (!clauses.count)
        return "Does the manual agree?";
    const char *last = clauses.items[--clauses.count];
    return format("Is it %s%s%s?", joined(&clauses, ", "), clauses.count ? " and " : "", last);
}

/* `const float v[4]` says which bytes are read. */
static bool is_declared_input(Plan *plan, const Slot *slot, const Rule *rule) {
    if (!declares_several_items(slot->parameter))
        return false;
    const Type *item = type_resolve(slot->parameter->type)->target;
    const BoundType *type = value_type(plan, item);
    const char *extent =
        word_argument(rule, has_word(rule, WORD_COUNT) ? WORD_COUNT : WORD_BYTES, 0);
    return type_is_const(item) && type && type->is_portable && extent &&
           equal(extent, declared_length(slot->parameter));
}

static bool takes_only_numbers(const BoundFunction *function) {
    bool only_numbers = true;
    EACH(Slot, slot, function->slots) {
        only_numbers &= slot->type && slot->type->is_portable && slot->shape == SHAPE_VALUE;
    }
    return only_numbers;
}

static bool is_proven(Plan *plan, const Rule *rule) {
    const BoundFunction *function = map_get(&plan->functions, rule->owners.items[0]);
    if (!function)
        return false;
    if (rule->parts.count) {
        const Slot *slot = find_slot(function, rule->parts.items[0]);
        return slot && !slot->rule && is_declared_input(plan, slot, rule);
    }
    /* A function that no rule can express gets no slots. */
    return !function->rule &&
           (has_word(rule, WORD_OMIT) ? !function->slots.count : takes_only_numbers(function));
}

Suggestion *new_suggestion(Plan *plan, const char *line) {
    Suggestion *suggestion = NEW(Suggestion);
    const Rule *rule = suggestion->rule = parse_rules(NEW(Rules), "", line)->rules.items[0];
    suggestion->question = is_proven(plan, rule) ? NULL : question_about(plan, rule);
    return suggestion;
}

const char *suggestion_line(const Suggestion *suggestion, const char *subject, const char *remark) {
    const char *rule = format("%s %s", subject, suggestion->rule->text);
    return suggestion->question ? format("# %s  # %s%s", rule, suggestion->question, remark) : rule;
}
