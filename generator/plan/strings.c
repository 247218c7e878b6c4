/* A `const char *` is taken to end with a NUL, unless a number beside it could be its length. The
 * names of the numbers are not consulted, since that would be a guess. */
#include "plan/drafts.h"

#include "support/terms.h"
#include "support/text.h"

#include <string.h>

/* Any rule will do for a function of CUDA's, since a user's rule replaces the built-in one. */
static bool is_said_to_end(const Plan *plan, const Slot *slot) {
    return has_any_word(slot->rule, WORDS(WORD_TEXT, WORD_PATH)) ||
           (slot->shape == SHAPE_STRING && has_word(slot->rule, WORD_IN)) ||
           (slot->rule && !plan->is_standalone);
}

/* An integer typedef that no rule describes may be a number too. */
static bool may_be_length(const BoundType *type) {
    return is_count(type) ||
           (type && type->kind == KIND_SCALAR && !type->rule && type->protocol == PROTOCOL_NONE);
}

static bool has_identifier(const char *text, const char *name) {
    for (size_t length; *text; text += length ? length : 1)
        if ((length = identifier_length(text)) == strlen(name) && starts_with(text, name))
            return true;
    return false;
}

/* Whether the rule says that the number `name` measures its own subject. */
static bool is_measured_by(const Rule *rule, const char *name) {
    const WordId *extents =
        WORDS(WORD_COUNT, WORD_BYTES, WORD_PITCHED, WORD_MATRIX, WORD_IN_ITEMS_OF, WORD_SIZED);
    for (const char *term; *extents; extents++)
        for (size_t i = 0; (term = word_argument(rule, *extents, i)); i++)
            if (has_identifier(term, name))
                return true;
    return false;
}

static const char *asks_about(const char *name) {
    return format("'%s' could be its length, so its rule must give 'bytes', or 'text' if a NUL "
                  "ends it",
                  name);
}

static bool measures_another(const BoundFunction *function, const Slot *number) {
    EACH(Slot, slot, function->slots) {
        if (is_measured_by(slot->rule, number->name))
            return true;
        for (size_t i = 0; number->rule && i < number->rule->parts.count; i++)
            if (is_measured_by(slot->rule, number->rule->parts.items[i]))
                return true;
    }
    return false;
}

static bool flows_alike(const Slot *string, const Slot *other) {
    return string->shape == SHAPE_OUT_VALUE
               ? other->shape == SHAPE_UPDATED || other->shape == SHAPE_OUT_VALUE
               : other->shape <= SHAPE_UPDATED;
}

const char *string_misfit(const Plan *plan, const BoundFunction *function, const Slot *slot) {
    bool is_one = slot->shape == SHAPE_STRING;
    if (slot->type->kind != KIND_STRING || is_said_to_end(plan, slot) ||
        !(is_one || slot->shape == SHAPE_LIST || slot->shape == SHAPE_OUT_VALUE))
        return NULL;
    const Slot *previous = NULL;
    EACH(Slot, other, function->slots) {
        bool follows = previous == slot && is_one;
        previous = other;
        if (follows && other->shape == SHAPE_STRING && mentions(other->name, "end"))
            return format("'%s' could point at its end, so its rule must say 'text' if a NUL does",
                          other->name);
        if (!may_be_length(other->type) || !flows_alike(slot, other) ||
            (slot->shape == SHAPE_LIST && other->shape != SHAPE_LIST))
            continue;
        /* In `copy(dst, src, n)`, one number measures both. */
        if (follows || !measures_another(function, other))
            return asks_about(other->name);
    }
    return NULL;
}

const char *callback_string_misfit(Plan *plan, const List *drafts, const Draft *draft) {
    if (draft->rule || !is_string(draft->field.c_type))
        return NULL;
    EACH(Draft, number, *drafts) {
        bool is_explained = false;
        EACH(Draft, other, *drafts) {
            is_explained |= is_measured_by(other->rule, number->field.name);
        }
        bool follows = number_index && drafts->items[number_index - 1] == draft;
        if (may_be_length(value_type(plan, number->field.c_type)) && (follows || !is_explained))
            return asks_about(number->field.name);
    }
    return NULL;
}
