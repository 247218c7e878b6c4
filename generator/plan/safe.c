#include "plan/safe.h"

#include "plan/names.h"
#include "plan/planner.h"
#include "support/memory.h"
#include "support/text.h"

bool makes_owner(const Slot *slot) {
    return slot->ownership && (slot->ownership->destroy || slot->ownership->parent);
}

bool has_owners(const BoundType *type) {
    return type->library && (is_resource(type) || type->is_owned);
}

const char *owner_class(const BoundType *type) {
    return type->library ? format("Owned%s", (char *)type->c_names.items[0]) : "HostMemory";
}

/* The parameter of `function` that is passed on to `sizer`, if that takes just one. Else null. */
static const Slot *sole_argument(const BoundFunction *function, const BoundFunction *sizer) {
    EACH(Slot, theirs, sizer->slots) {
        if (theirs->index == 0 && sizer->argument_count == 1)
            return find_slot(function, theirs->name);
    }
    return NULL;
}

/* The argument is the length of `user`. Decides whether the caller can leave it out. */
static void derive_from(const BoundFunction *function, const Slot *user, SafeArgument *argument) {
    argument->other = user;
    if (user->shape == SHAPE_OPTION_VALUES)
        *argument = (SafeArgument){argument->slot, FROM_LENGTH, .other = user->partner};
    else if (((user->shape == SHAPE_LIST || user->shape == SHAPE_NUMBERS) &&
              !(user->usage & USE_NULLABLE)) ||
             user->shape == SHAPE_BUFFERS)
        argument->source = FROM_LENGTH;
    else if (user->shape == SHAPE_BUFFER && !(user->usage & USE_ON_DEVICE))
        argument->source = FROM_SIZE;
    else if (user->shape == SHAPE_OUT_BYTES && user->is_text)
        argument->source = FROM_TEXT_ROOM;
    else if (user->counter && sole_argument(function, user->counter))
        *argument = (SafeArgument){argument->slot, FROM_COUNTER,
                                   sole_argument(function, user->counter), .sizer = user->counter};
    else if (argument->slot->is_total)
        argument->source = FROM_TOTAL;
}

static SafeArgument *plan_argument(const BoundFunction *function, const Slot *slot) {
    SafeArgument *argument = NEW(SafeArgument);
    argument->slot = slot;
    const BoundFunction *sizer = slot->extent.sizer.function;
    if (sizer && sole_argument(function, sizer))
        *argument =
            (SafeArgument){slot, FROM_SIZER, sole_argument(function, sizer), .sizer = sizer};
    EACH(Slot, user, function->slots) {
        const Extent *extent = &user->extent;
        if (argument->source == FROM_CALLER && extent->slot == slot && !extent->unit)
            derive_from(function, user, argument);
    }
    argument->index = -1;
    if (function->library->renames)
        list_add(&argument->keywords, python_identifier(slot->name));
    else
        argument->keywords = slot->keywords;
    return argument;
}

static void add_parameter(SafeFunction *safe, SafeArgument *argument) {
    argument->index = (int)safe->parameters.count;
    list_add(&safe->parameters, argument);
}

static bool has_empty_default(const Slot *slot) {
    return (slot->shape == SHAPE_LIST && !(slot->usage & USE_WRITTEN)) ||
           slot->shape == SHAPE_OPTION_KEYS || slot->shape == SHAPE_OPTION_VALUES ||
           slot->shape == SHAPE_LAUNCH_EXTRA || slot->shape == SHAPE_CONTEXT || slot->is_flag ||
           may_be_absent(slot);
}

static void plan_parameters(SafeFunction *safe) {
    /* Keep a required in/out count as a parameter: it is also an input. */
    EACH(SafeArgument, argument, safe->arguments) {
        if (argument->source == FROM_CALLER ||
            (argument->source == FROM_TOTAL && !argument->slot->is_optional))
            add_parameter(safe, argument);
        safe->is_reshaped |= argument->source != FROM_CALLER;
    }
    for (size_t i = safe->parameters.count; i > 0; i--) {
        SafeArgument *argument = safe->parameters.items[i - 1];
        if (!has_empty_default(argument->slot))
            break;
        argument->is_optional = true;
        safe->is_reshaped = true;
    }
    EACH(SafeArgument, argument, safe->arguments) {
        if (argument->source != FROM_SIZE)
            continue;
        argument->is_optional = argument->is_keyword_only = true;
        add_parameter(safe, argument);
    }
}

static bool counts_a_list(const BoundFunction *function, const Slot *slot) {
    EACH(Slot, list, function->slots) {
        if ((gives_list(list) || list->shape == SHAPE_OUT_LENT_BYTES) && list->extent.slot == slot)
            return true;
    }
    return false;
}

static bool is_text(const Slot *slot) {
    bool may_be_text = false;
    for (size_t i = 0; slot->shape == SHAPE_OUT_CHOSEN && i < slot->partner->type->choices.count;
         i++)
        may_be_text |= ((Choice *)slot->partner->type->choices.items[i])->form == FORM_BYTES;
    if (slot->shape == SHAPE_OUT_STRUCT && slot->field)
        return slot->field->form == FORM_STRING || slot->field->usage & USE_TEXT;
    return may_be_text || slot->is_text ||
           (slot->shape == SHAPE_OUT_VALUE && slot->type->kind == KIND_STRING);
}

static void add_result(SafeFunction *safe, SafeResult result) {
    SafeResult *added = NEW(SafeResult);
    *added = result;
    list_add(&safe->results, added);
    safe->trims_result |=
        result.is_text || result.count || (result.slot->position < 0 && !result.is_owner);
}

static void plan_results(SafeFunction *safe) {
    const BoundFunction *function = safe->function;

    EACH(Slot, slot, function->slots) {
        const SafeArgument *argument = slot->index < 0 ? NULL : safe->arguments.items[slot->index];
        if (slot->position < 0 && !makes_owner(slot) &&
            (!argument || argument->source != FROM_SIZER))
            continue;
        /* A list has its own length, closing an owner gives nothing, and a failure's text goes into
         * the exception. */
        if (counts_a_list(function, slot) || function->is_destroyer ||
            (is_text(slot) && slot->is_valid_on_error)) {
            safe->trims_result = true;
            continue;
        }
        const Slot *count = gives_list(slot) ? slot->extent.slot : NULL;
        add_result(safe,
                   (SafeResult){slot, count && count->position >= 0 ? count : NULL, is_text(slot),
                                makes_owner(slot) && slot->shape != SHAPE_OUT_STRUCT});
    }
}

/* The count that is taken from the length of this list, or null. */
static const Slot *derived_count(const SafeFunction *safe, const Slot *list) {
    const Extent *extent =
        list->shape == SHAPE_OPTION_KEYS ? &list->partner->extent : &list->extent;
    if (!extent->slot || extent->slot->index < 0)
        return NULL;
    const SafeArgument *count = safe->arguments.items[extent->slot->index];
    return count->source == FROM_LENGTH ? extent->slot : NULL;
}

static void plan_lifetimes(SafeFunction *safe) {
    EACH(Slot, slot, safe->function->slots) {
        if (slot->ownership && slot->ownership->holds_arguments)
            safe->holder = slot->ownership->parent;
        else if (slot->held_by)
            safe->holder = slot->held_by;
        if (slot->held_under)
            safe->held_under = slot->held_under;
        safe->replaces |= slot->replaces;
        if (slot->lent_to)
            safe->lent = slot;
        if (slot->type->protocol == PROTOCOL_STREAM)
            safe->stream = slot;
    }
}

SafeFunction *plan_safe(const BoundFunction *function) {
    SafeFunction *safe = NEW(SafeFunction);
    safe->function = function;
    safe->answers = function->answer;
    EACH(Slot, slot, function->slots) {
        if (slot->index >= 0)
            list_add(&safe->arguments, plan_argument(function, slot));
    }
    EACH(SafeArgument, argument, safe->arguments) {
        argument->count = derived_count(safe, argument->slot);
    }
    plan_parameters(safe);
    plan_results(safe);
    plan_lifetimes(safe);
    safe->is_reshaped |= safe->trims_result || function->library->renames || function->is_destroyer;
    return safe;
}
