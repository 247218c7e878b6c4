/* The checks that parameters, members and callback parameters have in common. */
#include "plan/planner.h"

#include "support/text.h"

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
    return usage;
}
