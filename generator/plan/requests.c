/* Structs that the wrapper makes itself. Some members may be arguments, and one the output. */
#include "plan/planner.h"

#include "plan/names.h"
#include "support/memory.h"
#include "support/text.h"

static const char *members_misfit(const Slot *slot, const BoundType *type) {
    const char *name;
    for (size_t i = 0; (name = word_argument(slot->rule, WORD_TAKES, i)); i++) {
        const Field *field = find_field(type, name);
        if (!field || field->is_flexible || field->type->has_callback ||
            (field->form != FORM_VALUE && field->form != FORM_BYTES && field->form != FORM_STRING))
            return format("%s has no member '%s' that is a value or text", type->name, name);
    }
    name = word_argument(slot->rule, WORD_GIVES, 0);
    return name && !find_field(type, name) ? format("%s has no member '%s'", type->name, name)
                                           : NULL;
}

const char *shape_request(Slot *slot, BoundType *type) {
    const char *misfit = members_misfit(slot, type);
    if (misfit)
        return misfit;
    slot->has_arguments = has_word(slot->rule, WORD_TAKES);
    if (!has_word(slot->rule, WORD_OUT))
        return take_shape(slot, SHAPE_REQUEST, type, WORDS(WORD_IN, WORD_UNCONST, WORD_TAKES));
    const char *given = word_argument(slot->rule, WORD_GIVES, 0);
    slot->field = given ? find_field(type, given) : NULL;
    EACH(Field, field, type->fields) {
        if (field->grows && slot->growing)
            return "only one member of a struct can grow";
        if (field->grows)
            slot->growing = field;
    }
    return take_shape(slot, SHAPE_OUT_STRUCT, type,
                      given || slot->growing
                          ? ALLOW(WORD_OUT, WORD_TAKES, WORD_GIVES)
                          : ALLOW(WORD_OUT, WORD_TAKES, WORD_TYPE, WORD_VALID_ON_ERROR));
}

List member_slots(Slot *request) {
    List slots = {0};
    const char *name;
    for (size_t i = 0;
         request->has_arguments && (name = word_argument(request->rule, WORD_TAKES, i)); i++) {
        const Field *field = find_field(request->type, name);
        Slot *slot = NEW(Slot);
        *slot = (Slot){.parameter = request->parameter,
                       .name = name,
                       .local = local_name(name),
                       .shape = SHAPE_MEMBER,
                       .type = field->type,
                       .resource_type = field->type,
                       .partner = request,
                       .field = field};
        list_add(&slots, slot);
    }
    return slots;
}
