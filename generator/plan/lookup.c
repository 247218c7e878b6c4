/* Questions about libraries and parameters, which every pass may ask. */
#include "plan/planner.h"

#include "support/text.h"

Library *library_of(const Plan *plan, const Declaration *declared) {
    EACH(Library, library, plan->libraries) {
        if (declared->header && has_string(&library->headers, declared->header))
            return library;
    }
    return NULL;
}

bool can_use(const Library *library, const Library *other) {
    bool is_used = other == library;
    EACH(Library, used, library->uses) {
        is_used |= used == other;
    }
    return is_used;
}

Slot *find_slot(const BoundFunction *function, const char *name) {
    EACH(Slot, slot, function->slots) {
        if (equal(slot->name, name) || (slot->rule && has_string(&slot->rule->parts, name)))
            return slot;
    }
    return NULL;
}

List parameter_slots(const BoundFunction *function) {
    List slots = {0};
    EACH(Slot, slot, function->slots) {
        if (!slot->is_result && !slot->is_flag)
            list_add(&slots, slot);
    }
    return slots;
}

bool gives_list(const Slot *slot) {
    return slot->shape == SHAPE_OUT_LIST || slot->shape == SHAPE_OUT_LENT_LIST;
}

bool ends_resource(const Slot *slot) {
    return slot->effect == EFFECT_DESTROYS || slot->effect == EFFECT_RELEASES;
}
