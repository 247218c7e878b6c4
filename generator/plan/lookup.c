/* Questions about libraries and parameters, which every pass may ask. */
#include "plan/planner.h"

#include "support/text.h"

#include <string.h>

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
        if (!is_further_output(slot) &&
            (equal(slot->name, name) || (slot->rule && has_string(&slot->rule->parts, name))))
            return slot;
    }
    return NULL;
}

bool is_member_slot(const Slot *slot) {
    return slot->field && slot->partner;
}

bool is_further_output(const Slot *slot) {
    return is_member_slot(slot) && slot->shape == SHAPE_OUT_STRUCT;
}

bool has_parameter(const Slot *slot) {
    return !slot->is_result && !slot->is_flag && !is_member_slot(slot);
}

List parameter_slots(const BoundFunction *function) {
    List slots = {0};
    EACH(Slot, slot, function->slots) {
        if (has_parameter(slot))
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

int field_number(const BoundType *type, const Field *field) {
    int number = 0;
    while (type->fields.items[number] != field)
        number++;
    return number;
}

const Field *find_field(const BoundType *type, const char *name) {
    EACH(Field, field, type->fields) {
        if (equal(field->name, name))
            return field;
    }
    return NULL;
}

bool is_constant(const Plan *plan, const char *name) {
    return map_get(&plan->enumerators, name) || map_get(&plan->constants, name);
}

bool is_fixed(const Plan *plan, const char *text) {
    const char *digits = text + (*text == '-');
    return (*digits && !digits[strspn(digits, "0123456789")]) || is_constant(plan, text);
}

Slot *named_by(const BoundFunction *function, const Slot *slot, WordId word) {
    EACH(Slot, other, function->slots) {
        const char *name = word_argument(other->rule, word, 0);
        if (name && find_slot(function, name) == slot)
            return other;
    }
    return NULL;
}

bool is_bare_int(const BoundType *type) {
    return type->is_plain_int && !type->is_destroyed && !type->is_owned;
}

bool may_be_absent(const Slot *slot) {
    return slot->usage & USE_OUTPUT || (slot->shape == SHAPE_MEMBER && slot->usage & USE_NULLABLE);
}
