/* What a wrapper checks about each parameter, before the call and after it. */
#include "plan/planner.h"

static unsigned checks_before(const Slot *slot) {
    bool is_handle = slot->type->kind == KIND_OPAQUE;
    unsigned checks = 0;
    if ((slot->shape <= SHAPE_POINTED || slot->shape == SHAPE_MEMBER) && !is_handle)
        checks |= CHECK_RANGE;
    if (slot->shape <= SHAPE_CLEARED && is_handle)
        checks |= CHECK_ALIVE;
    if (slot->effect == EFFECT_DESTROYS || slot->effect == EFFECT_EXCLUSIVE)
        checks |= CHECK_UNUSED;
    if (slot->shape == SHAPE_STRING)
        checks |= CHECK_NO_NUL;
    if ((slot->shape == SHAPE_BUFFER || slot->shape == SHAPE_NUMBERS ||
         slot->usage & USE_TOUCHED) &&
        slot->usage & USE_WRITTEN)
        checks |= CHECK_WRITABLE;
    if (slot->index >= 0 && slot->extent.is_given)
        checks |= CHECK_LENGTH;
    if (slot->shape == SHAPE_STRUCT)
        checks |= CHECK_COUNTS;
    if (has_word(slot->rule, WORD_CHOSEN_BY))
        checks |= CHECK_CHOICE;
    return checks;
}

static unsigned checks_after(const Slot *slot) {
    unsigned checks = 0;
    if (slot->is_nonnull)
        checks |= CHECK_NONNULL;
    if (slot->shape == SHAPE_OUT_LENT_LIST && !(slot->usage & USE_NULLABLE))
        checks |= CHECK_ITEMS_NONNULL;
    if (slot->is_text && slot->usage & USE_WRITTEN && !slot->is_copied)
        checks |= CHECK_TEXT_ENDS;
    if ((slot->is_capacity && !slot->is_total) || slot->shape == SHAPE_SIZE_OF)
        checks |= CHECK_WITHIN_ROOM;
    if (slot->position >= 0 && !slot->is_result && !slot->is_valid_on_error)
        checks |= CHECK_SUCCESS_FIRST;
    return checks;
}

unsigned plan_checks(const Slot *slot) {
    return checks_before(slot) | checks_after(slot);
}
