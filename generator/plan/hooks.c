/* The hooks of a function: the one that its rule names, and those that other words stand for. */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

static Hook *add_hook(BoundFunction *function, const char *name) {
    Hook *hook = NEW(Hook);
    hook->name = name;
    list_add(&function->hooks, hook);
    return hook;
}

static bool fits_in_64_bits(const Slot *slot) {
    return slot->shape != SHAPE_VALUE ||
           (slot->type->kind != KIND_STRUCT && slot->type->kind != KIND_FLOAT);
}

static const char *plan_named_hook(BoundFunction *function, const char *name) {
    Hook *hook = add_hook(function, name);
    const char *parameter;
    for (size_t i = 1; (parameter = word_argument(function->rule, WORD_HOOK, i)); i++) {
        Slot *slot = find_slot(function, parameter);
        if (!slot || slot->is_result || !fits_in_64_bits(slot))
            return format(
                "its hook needs '%s' to be an integer, a handle or a pointer among its parameters",
                parameter);
        list_add(&hook->slots, slot);
    }
    for (size_t i = 0; (parameter = word_argument(function->rule, WORD_CHANGES, i)); i++) {
        Slot *slot = find_slot(function, parameter);
        if (!list_has(&hook->slots, slot) ||
            (slot->shape != SHAPE_VALUE && slot->shape != SHAPE_LIST))
            return format("'%s' is no value or list that its hook gets", parameter);
        list_add(&hook->changed, slot);
    }
    return NULL;
}

const char *plan_hooks(const Plan *plan, BoundFunction *function) {
    EACH(Slot, slot, function->slots) {
        if (!slot->ownership || !slot->ownership->is_shared)
            continue;
        if (slot->is_result || slot->shape != SHAPE_OUT_VALUE || function->hooks.count)
            return "only one output parameter can be 'shared'";
        list_add(&add_hook(function, "shared")->slots, slot);
    }
    if (plan->is_standalone &&
        (has_word(function->rule, WORD_RELAXED) || has_word(function->rule, WORD_HOOK)))
        return "'hook' and 'relaxed' are only for cubind's own libraries";
    if (function->queues)
        add_hook(function, plan->is_standalone ? "queues_in_cubind" : "queues");
    if (has_word(function->rule, WORD_RELAXED))
        add_hook(function, "relaxed");
    const char *name = word_argument(function->rule, WORD_HOOK, 0);
    if (!name && has_word(function->rule, WORD_CHANGES))
        return "'changes' needs a 'hook'";
    return name ? plan_named_hook(function, name) : NULL;
}
