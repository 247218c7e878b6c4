/* The checks that parameters, members and callback parameters have in common. */
#include "plan/planner.h"

#include "support/text.h"

#include <stdlib.h>

const char *direction_misfit(const Rule *rule, const Type *pointee) {
    bool is_const = type_is_const(pointee), is_in = has_word(rule, WORD_IN);
    if (!is_in && !has_word(rule, WORD_OUT) && !has_word(rule, WORD_INOUT))
        return rule && rule->words.count ? "its rule has none of 'in', 'out' and 'inout'"
                                         : "it is a pointer, and has no rule";
    if (!is_in && is_const)
        return "it points to const, so CUDA cannot write through it";
    if (is_in && !is_const && !has_word(rule, WORD_UNCONST))
        return "it is 'in' but does not point to const; if CUDA still only reads it, add 'unconst'";
    if (!is_in && has_word(rule, WORD_UNCONST))
        return "'unconst' goes with 'in'";
    return NULL;
}

static bool is_among(WordId id, const WordId *words) {
    while (*words && *words != id)
        words++;
    return *words;
}

const char *word_misfit(const Rule *rule, const WordId *allowed) {
    for (size_t i = 0; rule && i < rule->words.count; i++) {
        WordId id = ((Word *)rule->words.items[i])->id;
        if (!is_among(id, allowed) && id != WORD_SINCE && id != WORD_BEFORE)
            return format("'%s' does not fit its type or its other words", word_name(id));
    }
    return NULL;
}

static bool has_room_for_one(const Slot *slot) {
    switch (slot->shape) {
    case SHAPE_STRING: /* with these words, the rule vouches that reading stops at the NUL */
        return !has_any_word(slot->rule, WORDS(WORD_IN, WORD_TEXT));
    case SHAPE_POINTED:
    case SHAPE_STRUCT:
    case SHAPE_CLEARED:
    case SHAPE_UPDATED:
    case SHAPE_OUT_VALUE:
    case SHAPE_OUT_STRUCT:
    case SHAPE_SIZE_OF:
    case SHAPE_ROOM:
    case SHAPE_REQUEST:
        return true;
    default:
        return false;
    }
}

static bool is_number_below(const char *extent, int64_t needed) {
    char *end = NULL;
    return extent && strtoll(extent, &end, 10) < needed && !*end;
}

const char *length_misfit(const Slot *slot) {
    const Parameter *parameter = slot->parameter;
    if (!declares_several_items(parameter))
        return NULL;
    int64_t bytes = parameter->length * type_size(parameter->type->target);
    if (!has_room_for_one(slot) &&
        !is_number_below(word_argument(slot->rule, WORD_COUNT, 0), parameter->length) &&
        !is_number_below(word_argument(slot->rule, WORD_BYTES, 0), bytes))
        return NULL;
    return format("it is declared with %s items, and no rule makes room for them all",
                  declared_length(parameter));
}

unsigned usage_of(const Rule *rule) {
    static const struct {
        WordId word;
        unsigned usage;
    } usages[] = {
        {WORD_OUT, USE_WRITTEN},
        {WORD_INOUT, USE_WRITTEN},
        {WORD_NULLABLE, USE_NULLABLE},
        {WORD_PATH, USE_PATH},
        {WORD_FILLS_BYTES, USE_FILLS_BYTES},
        {WORD_DEVICE, USE_ON_DEVICE},
        {WORD_OR_ONE, USE_OR_ONE},
        {WORD_OR_ADDRESS, USE_OR_ADDRESS},
        {WORD_HEX, USE_HEX},
        {WORD_ADDRESS, USE_UNSIZED},
    };
    unsigned usage = 0;
    for (size_t i = 0; i < sizeof usages / sizeof *usages; i++)
        usage |= has_word(rule, usages[i].word) ? usages[i].usage : 0;
    const char *place = word_argument(rule, WORD_DEVICE, 0);
    return usage | (place && equal(place, "always") ? USE_DEVICE_ONLY : 0);
}

const char *take_shape(Slot *slot, Shape shape, BoundType *type, const WordId *allowed) {
    slot->shape = shape;
    slot->type = type;
    return type ? word_misfit(slot->rule, allowed) : "no rule can express what it points at";
}
