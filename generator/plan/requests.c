/* Structs that the wrapper makes itself. Some members may be arguments, and some outputs. */
#include "plan/planner.h"

#include "plan/names.h"
#include "support/memory.h"
#include "support/text.h"

#include <assert.h>
#include <string.h>

/* A name in `takes` may be outer.inner. */
typedef struct {
    const Field *outer, *field;
} Taken;

static Taken find_taken(const BoundType *type, const char *name) {
    size_t length = identifier_length(name);
    const Field *first = find_field(type, copy_bytes(name, length));
    if (!first || !name[length])
        return (Taken){.field = first};
    bool is_nested =
        name[length] == '.' && first->form == FORM_VALUE && first->type->kind == KIND_STRUCT;
    return (Taken){first, is_nested ? find_field(first->type, name + length + 1) : NULL};
}

static const char *members_misfit(const Slot *slot, const BoundType *type) {
    const char *name;
    for (size_t i = 0; (name = word_argument(slot->rule, WORD_TAKES, i)); i++) {
        const Field *field = find_taken(type, name).field;
        if (!field || field->is_flexible || field->type->has_callback ||
            (field->form != FORM_VALUE && field->form != FORM_BYTES && field->form != FORM_STRING))
            return format("%s has no member '%s' that is a value or text", type->name, name);
        const char *other;
        for (size_t j = 0; field->filled && (other = word_argument(slot->rule, WORD_TAKES, j)); j++)
            if (equal(other, format("%.*s%s", (int)(strlen(name) - strlen(field->name)), name,
                                    field->filled)))
                return format("'%s' is the length of '%s', so it is no argument", other, name);
    }
    for (size_t i = 0; (name = word_argument(slot->rule, WORD_GIVES, i)); i++)
        if (!find_field(type, name))
            return format("%s has no member '%s'", type->name, name);
    return NULL;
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
    slot->gives_more = word_argument(slot->rule, WORD_GIVES, 1);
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
    if (!request->type) /* its rule does not fit */
        return slots;
    for (size_t i = 0;
         request->has_arguments && (name = word_argument(request->rule, WORD_TAKES, i)); i++) {
        Taken taken = find_taken(request->type, name);
        const Field *field = taken.field;
        assert(field); /* members_misfit has found it */
        Slot *slot = NEW(Slot);
        *slot = (Slot){.parameter = request->parameter,
                       .name = field->name,
                       .local = local_name(field->name),
                       .shape = SHAPE_MEMBER,
                       .type = field->type,
                       .resource_type = field->type,
                       .partner = request,
                       .outer = taken.outer,
                       .field = field};
        list_add(&slots, slot);
    }
    for (size_t i = 1; request->gives_more && (name = word_argument(request->rule, WORD_GIVES, i));
         i++) {
        Slot *slot = NEW(Slot);
        *slot = (Slot){.parameter = request->parameter,
                       .name = name,
                       .local = request->local,
                       .shape = SHAPE_OUT_STRUCT,
                       .type = request->type,
                       .resource_type = request->type,
                       .partner = request,
                       .field = find_field(request->type, name)};
        list_add(&slots, slot);
    }
    return slots;
}
