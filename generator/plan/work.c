/* What a function means for work on the GPU: whether it queues any, and how it frees. */
#include "plan/planner.h"

static bool has_stream_member(const BoundType *type) {
    EACH(Field, field, type->fields) {
        if (field->type && field->form == FORM_VALUE &&
            (field->type->protocol == PROTOCOL_STREAM ||
             (field->type->kind == KIND_STRUCT && has_stream_member(field->type))))
            return true;
    }
    return false;
}

static bool takes_stream(const BoundFunction *function) {
    EACH(Slot, slot, function->slots) {
        if (slot->index >= 0 && slot->type &&
            (slot->type->protocol == PROTOCOL_STREAM ||
             (slot->type->kind == KIND_STRUCT && has_stream_member(slot->type))))
            return true;
    }
    return false;
}

/* The latest rule that has one of the words. A user's rule that is silent about them does not undo
 * what a built-in rule says, since these are facts about the library. */
static const Rule *rule_with(const Plan *plan, const BoundFunction *function, const WordId *words) {
    if (has_any_word(function->rule, words))
        return function->rule;
    const List *all = map_get(&plan->rules->by_subject, function->function->declared.name);
    for (size_t i = all ? all->count : 0; i > 0; i--) {
        const Rule *rule = all->items[i - 1];
        if (rule->since <= plan->release && plan->release < rule->before &&
            has_any_word(rule, words))
            return rule;
    }
    return NULL;
}

bool plan_work(const Plan *plan, BoundFunction *function) {
    const Rule *rule = rule_with(plan, function, WORDS(WORD_QUEUES, WORD_QUEUES_NOTHING));
    function->takes_stream = takes_stream(function);
    function->queues = rule ? has_word(rule, WORD_QUEUES) : function->takes_stream;
    function->waits = rule_with(plan, function, WORDS(WORD_WAITS));
    function->outlives_reset = rule_with(plan, function, WORDS(WORD_OUTLIVES_RESET));
    return rule ? !(function->queues && has_word(rule, WORD_QUEUES_NOTHING))
                : plan->is_standalone || !function->takes_stream;
}

void mark_freeing_functions(const List *functions) {
    EACH(BoundFunction, function, *functions) {
        function->frees = function->ended;
    }
    EACH(BoundFunction, function, *functions) {
        EACH(Slot, slot, function->slots) {
            bool registers_buffer = slot->shape == SHAPE_BUFFER && slot->ownership;
            if (registers_buffer && slot->ownership->destroy)
                slot->ownership->destroy->frees = false;
        }
    }
}
