#include "suggest/suggest.h"

#include "suggest/sounds.h"
#include "suggest/view.h"
#include "support/memory.h"
#include "support/text.h"

static void add_doubts(List *doubts, Plan *plan, const BoundFunction *function) {
    const char *name = function->function->declared.name;
    List slots = parameter_slots(function);
    for (size_t i = 0; i + 1 < slots.count; i++) {
        const Slot *slot = slots.items[i];
        ParameterView next = view_at(plan, function->function, i + 1);
        /* A name such as `nArg` counts something else. */
        bool counts_others =
            *next.parameter->name && !sounds_like_size(next.name) && terms_of(next.name).count > 1;
        if (slot->shape != SHAPE_STRING || slot->rule || !may_be_length(&next) || counts_others)
            continue;
        Doubt *doubt = NEW(Doubt);
        *doubt = (Doubt){
            name, slot->parameter->location,
            format("%s reads '%s' unchecked if '%s' is its length; give it bytes(%s), or just 'in' "
                   "if the NUL ends it",
                   name, slot->name, next.name, next.name),
            format("%s.%s in bytes(%s) text", name, slot->name, next.name)};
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
