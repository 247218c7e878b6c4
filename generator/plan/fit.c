/* The checks that parameters, members and callback parameters have in common. */
#include "plan/planner.h"

#include "support/text.h"

#include <string.h>

const char *direction_misfit(const Rule *rule, const Type *pointee) {
    bool is_const = type_is_const(pointee), is_in = has_word(rule, "in");
    if (!is_in && !has_word(rule, "out") && !has_word(rule, "inout"))
        return rule && rule->words.count ? "its rule has none of 'in', 'out' and 'inout'"
                                         : "it is a pointer, and has no rule";
    if (!is_in && is_const)
        return "it points to const, so CUDA cannot write through it";
    if (is_in && !is_const && !has_word(rule, "unconst"))
        return "it is 'in' but does not point to const; if CUDA still only reads it, add 'unconst'";
    if (!is_in && has_word(rule, "unconst"))
        return "'unconst' goes with 'in'";
    return NULL;
}

const char *word_misfit(const Rule *rule, const char *allowed) {
    for (size_t i = 0; rule && i < rule->words.count; i++) {
        const char *word = ((Word *)rule->words.items[i])->name;
        if (!strstr(format(" since before%s", allowed), format(" %s ", word)))
            return format("'%s' does not fit its type or its other words", word);
    }
    return NULL;
}

unsigned usage_of(const Rule *rule) {
    static const struct {
        const char *word;
        unsigned usage;
    } usages[] = {
        {"out", USE_WRITTEN},     {"inout", USE_WRITTEN},           {"nullable", USE_NULLABLE},
        {"path", USE_PATH},       {"fills_bytes", USE_FILLS_BYTES}, {"device", USE_ON_DEVICE},
        {"or_one", USE_OR_ONE},   {"or_address", USE_OR_ADDRESS},   {"hex", USE_HEX},
        {"address", USE_UNSIZED},
    };
    unsigned usage = 0;
    for (size_t i = 0; i < sizeof usages / sizeof *usages; i++)
        usage |= has_word(rule, usages[i].word) ? usages[i].usage : 0;
    return usage;
}
