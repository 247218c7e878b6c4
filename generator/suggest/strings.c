#include "suggest/suggest.h"

#include "suggest/sounds.h"
#include "suggest/view.h"
#include "support/memory.h"
#include "support/text.h"

/* The parameter after a string, or one that is named after it, as `srcSize` is for `src`. */
static int as_its_length(const ParameterView *own, const ParameterView *other) {
    if (!may_be_length(other))
        return 0;
    bool is_named_after =
        sounds_like_size(other->name) && *own->parameter->name &&
        (shared_terms(own->name, other->name) || starts_with(other->name, own->name));
    /* A name such as `nArg` counts something else. */
    bool counts_others = *other->parameter->name && !sounds_like_size(other->name) &&
                         terms_of(other->name).count > 1;
    return 2 * is_named_after + (other->position == own->position + 1 && !counts_others);
}

static void add_doubts(List *doubts, Plan *plan, const BoundFunction *function) {
    const char *name = function->function->declared.name;
    for (size_t i = 0; i < parameters_of(function->function)->count; i++) {
        const ParameterView own = view_at(plan, function->function, i);
        const Slot *slot = find_slot(function, own.name);
        if (!slot || slot->shape != SHAPE_STRING || slot->rule)
            continue;
        const ParameterView length = best_other(&own, as_its_length);
        if (!length.name)
            continue;
        Doubt *doubt = NEW(Doubt);
        *doubt = (Doubt){
            name, slot->parameter->location,
            format("%s reads '%s' unchecked if '%s' is its length; give it bytes(%s), or just 'in' "
                   "if the NUL ends it",
                   name, slot->name, length.name, length.name),
            format("%s.%s in bytes(%s) text", name, slot->name, length.name)};
        list_add(doubts, doubt);
    }
}

List doubtful_strings(Plan *plan) {
    List doubts = {0};
    EACH(Function, source, plan->api->functions) {
        if (plan->is_standalone)
            add_doubts(&doubts, plan, map_get(&plan->functions, source->declared.name));
    }
    return doubts;
}
