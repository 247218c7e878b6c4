/* The shape of one parameter, from its C type and its rule. Only values and strings are inferred.
 */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

static bool is_char(const Type *type) {
    type = type_resolve(type);
    return is_byte(type) && equal(type->name, "char");
}

static const char *shape_callback(Plan *plan, BoundFunction *function, Slot *slot) {
    BoundType *type = callback_type(plan, function->library, slot->parameter->type,
                                    format("%s_%s", function->function->declared.name, slot->name));
    if (!has_word(slot->rule, WORD_CALLBACK))
        return "it is a callback, and has no rule that says so";
    return type->is_callable
               ? take_shape(slot, SHAPE_CALLBACK, type, ALLOW(WORD_CALLBACK, LIFETIMES))
               : "its type is left out";
}

static const char *shape_value(Slot *slot, BoundType *type) {
    if (!type || (type->kind == KIND_STRUCT && type->has_callback))
        return "no rule can express its type";
    if (has_any_word(slot->rule, WORDS(WORD_BYTES, WORD_PITCHED)) &&
        (type->protocol == PROTOCOL_ARRAY ||
         (type->kind == KIND_STRUCT && has_word(slot->rule, WORD_PITCHED))))
        return take_shape(slot, SHAPE_VALUE, type,
                          ALLOW(WORD_IN, WORD_OUT, WORD_INOUT, WORD_BYTES, WORD_PITCHED,
                                WORD_IN_ITEMS_OF, WORD_DEVICE));
    return take_shape(
        slot, SHAPE_VALUE, type,
        type->kind == KIND_OPAQUE
            ? ALLOW(WORD_DESTROYS, WORD_RELEASES, WORD_EXCLUSIVE, WORD_REPORTS, WORD_OWNED,
                    WORD_PARENT, WORD_LENT_TO, WORD_MOVES, WORD_REFERENCES, WORD_NULLABLE)
        : type->kind == KIND_SCALAR
            ? ALLOW(WORD_RELEASES, WORD_SPANS, WORD_OWNED, WORD_SIZED, WORD_PARENT, WORD_PER_THREAD)
            : ALLOW(WORD_PER_THREAD));
}

/* void *, char * and void **: what they stand for is all in the rule. */
static const char *shape_untyped(Plan *plan, const BoundFunction *function, Slot *slot,
                                 const Type *pointee) {
    const Rule *rule = slot->rule;
    BoundType *address = named_type(plan, "address");
    bool is_out = has_word(rule, WORD_OUT), is_table = item_type(plan, pointee) == address;
    bool is_void = type_resolve(pointee)->kind == TYPE_VOID;
    if (has_word(rule, WORD_OPTIONS))
        return take_shape(slot, SHAPE_OPTION_VALUES, is_table ? address : NULL,
                          ALLOW(WORD_INOUT, WORD_OPTIONS, WORD_COUNT, WORD_UNTIL));
    if (has_word(rule, WORD_KERNEL_PARAMS))
        return take_shape(slot, SHAPE_KERNEL_PARAMS, is_table ? address : NULL,
                          ALLOW(WORD_IN, WORD_UNCONST, WORD_KERNEL_PARAMS));
    if (has_word(rule, WORD_LAUNCH_EXTRA))
        return take_shape(slot, SHAPE_LAUNCH_EXTRA, is_table ? address : NULL,
                          ALLOW(WORD_IN, WORD_UNCONST, WORD_LAUNCH_EXTRA));
    if (has_word(rule, WORD_CHOSEN_BY) && is_out)
        return take_shape(slot, is_table ? SHAPE_OUT_CHOSEN_LIST : SHAPE_OUT_CHOSEN,
                          is_table || is_void ? address : NULL,
                          ALLOW(WORD_OUT, WORD_CHOSEN_BY, WORD_BYTES));
    if (has_word(rule, WORD_CHOSEN_BY))
        return take_shape(slot, SHAPE_CHOSEN, is_void ? address : NULL,
                          ALLOW(WORD_IN, WORD_UNCONST, WORD_CHOSEN_BY, WORD_IMMEDIATE));
    const char *size = word_argument(rule, WORD_BYTES, 0);
    slot->gives_str = is_out && slot->is_text && size && function->library->suffix;
    if (is_out && size &&
        (slot->grows || (!is_void && !has_word(rule, WORD_DEVICE) &&
                         (has_word(rule, WORD_TEXT) || is_fixed(plan, size)))))
        return take_shape(slot, SHAPE_OUT_BYTES,
                          is_void || is_byte(type_resolve(pointee)) ? named_type(plan, "uint8")
                                                                    : NULL,
                          ALLOW(WORD_OUT, WORD_BYTES, WORD_TEXT, WORD_GROWS));
    slot->usage |= slot->is_text ? USE_TEXT : 0;
    return take_shape(slot, SHAPE_BUFFER, address,
                      has_word(rule, WORD_SIZE_FROM)
                          ? ALLOW(WORD_OUT, WORD_SIZE_FROM, WORD_FILLS_BYTES, WORD_TEXT)
                      : has_word(rule, WORD_TEXT)
                          ? ALLOW(WORD_IN, WORD_UNCONST, WORD_ADDRESS, WORD_BYTES, WORD_TEXT)
                          : ALLOW(WORD_IN, WORD_OUT, WORD_INOUT, WORD_UNCONST, WORD_ADDRESS,
                                  WORD_BYTES, WORD_PITCHED, WORD_MATRIX, WORD_COUNT,
                                  WORD_IN_ITEMS_OF, WORD_DEVICE, WORD_AS, WORD_RELEASES,
                                  WORD_OWNED));
}

static bool is_untyped(const Rule *rule, const Type *pointee) {
    if (has_any_word(rule,
                     WORDS(WORD_OPTIONS, WORD_KERNEL_PARAMS, WORD_LAUNCH_EXTRA, WORD_CHOSEN_BY,
                           WORD_BYTES, WORD_PITCHED, WORD_MATRIX, WORD_ADDRESS)))
        return true;
    pointee = type_resolve(pointee);
    /* What may be on the GPU cannot be copied as a list is. */
    if (has_word(rule, WORD_COUNT) && has_word(rule, WORD_DEVICE) && type_size(pointee) &&
        !has_any_word(rule, WORDS(WORD_READS_EACH, WORD_WRITES_EACH)))
        return true;
    return has_word(rule, WORD_SIZE_FROM) && (pointee->kind == TYPE_VOID || is_byte(pointee));
}

static const char *shape_list(Plan *plan, Slot *slot, const Type *pointee) {
    BoundType *item = item_type(plan, pointee);
    const Type *lent = pointee_of(plan, pointee);
    if (has_word(slot->rule, WORD_OUT) && !item && lent && type_is_const(lent))
        return take_shape(slot, SHAPE_OUT_LENT_LIST, value_type(plan, lent),
                          ALLOW(WORD_OUT, WORD_COUNT, WORD_NULLABLE, WORD_BORROWED));
    if (has_word(slot->rule, WORD_OUT))
        return take_shape(slot, SHAPE_OUT_LIST, item,
                          ALLOW(WORD_OUT, WORD_COUNT, WORD_SIZE_FROM, WORD_COUNT_FROM, WORD_QUERY,
                                WORD_GROWS, WORD_SKIPPED_BY, WORD_BORROWED));
    if (has_any_word(slot->rule, WORDS(WORD_READS_EACH, WORD_WRITES_EACH)))
        return take_shape(
            slot, SHAPE_BUFFERS,
            item && (item->kind == KIND_ADDRESS || item->protocol == PROTOCOL_ARRAY) ? item : NULL,
            ALLOW(WORD_IN, WORD_UNCONST, WORD_COUNT, WORD_READS_EACH, WORD_WRITES_EACH,
                  WORD_DEVICE));
    if (item && item->has_callback)
        return "a list cannot hold callbacks";
    if (item && item->kind != KIND_STRUCT && has_word(slot->rule, WORD_INOUT))
        return item->is_portable ? take_shape(slot, SHAPE_NUMBERS, item,
                                              ALLOW(WORD_INOUT, WORD_COUNT, WORD_NULLABLE))
                                 : "only a list of numbers or structs can be updated";
    if (item && item->kind == KIND_STRING && slot->is_text)
        return take_shape(slot, SHAPE_LIST, item,
                          ALLOW(WORD_IN, WORD_UNCONST, WORD_COUNT, WORD_NULLABLE, WORD_TEXT));
    return take_shape(slot, SHAPE_LIST, item,
                      ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_COUNT, WORD_NULLABLE,
                            WORD_OR_ONE, WORD_OR_ADDRESS));
}

/* One number, on the host or on the GPU. For an output, the caller may give the place. */
static const char *shape_anywhere(Slot *slot, BoundType *type) {
    slot->usage |= USE_TOUCHED | (has_word(slot->rule, WORD_OUT) ? USE_OUTPUT : 0);
    return take_shape(slot, slot->usage & USE_WRITTEN ? SHAPE_UPDATED : SHAPE_POINTED,
                      type && type->is_portable ? type : NULL,
                      ALLOW(WORD_IN, WORD_OUT, WORD_INOUT, WORD_UNCONST, WORD_DEVICE));
}

static const char *shape_single(Plan *plan, Slot *slot, const Type *pointee) {
    const Rule *rule = slot->rule;
    BoundType *type = item_type(plan, pointee);
    if (has_word(rule, WORD_IN_PLACE))
        return take_shape(slot, SHAPE_IN_PLACE, type && type->kind == KIND_OPAQUE ? type : NULL,
                          ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_IN_PLACE, WORD_RELEASES));
    /* A char * is nearly always text, which would overrun the room for one byte. */
    if (type_resolve(pointee)->kind == TYPE_VOID || is_char(pointee))
        return "its rule does not say how much it points at";
    if (has_word(rule, WORD_DEVICE))
        return shape_anywhere(slot, value_type(plan, pointee));
    if (type && type->kind == KIND_STRUCT && has_word(rule, WORD_OUT) && has_word(rule, WORD_AS))
        return take_shape(slot, SHAPE_OUT_STRUCT, type, ALLOW(WORD_OUT, WORD_AS, WORD_OWNED));
    if (type && type->kind == KIND_STRUCT && has_any_word(rule, WORDS(WORD_OUT, WORD_TAKES)))
        return shape_request(slot, type);
    if (type && type->kind == KIND_STRUCT)
        return take_shape(slot, SHAPE_STRUCT, type,
                          type->has_callback
                              ? ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_NULLABLE, LIFETIMES)
                              : ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_NULLABLE));
    if (has_word(rule, WORD_OUT))
        return take_shape(
            slot, SHAPE_OUT_VALUE, type,
            ALLOW(WORD_OUT, WORD_NONNULL, WORD_VALID_ON_ERROR, WORD_AS, WORD_TYPE, OWNERSHIP));
    if (has_word(rule, WORD_IN))
        return take_shape(slot, SHAPE_POINTED, value_type(plan, pointee),
                          ALLOW(WORD_IN, WORD_UNCONST, WORD_NULLABLE));
    if (has_word(rule, WORD_DESTROYS))
        return take_shape(slot, SHAPE_CLEARED, type && type->kind == KIND_OPAQUE ? type : NULL,
                          ALLOW(WORD_INOUT, WORD_DESTROYS));
    if (has_word(rule, WORD_SIZE_OF))
        return take_shape(slot, SHAPE_SIZE_OF, is_count(type) ? type : NULL,
                          ALLOW(WORD_INOUT, WORD_SIZE_OF));
    return take_shape(slot, SHAPE_UPDATED, value_type(plan, pointee),
                      ALLOW(WORD_INOUT, WORD_NULLABLE));
}

/* The words that name no other parameter. links.c resolves the rest. */
static void read_flags(Slot *slot) {
    const Rule *rule = slot->rule;
    slot->usage = usage_of(rule);
    slot->effect = has_word(rule, WORD_DESTROYS)    ? EFFECT_DESTROYS
                   : has_word(rule, WORD_RELEASES)  ? EFFECT_RELEASES
                   : has_word(rule, WORD_EXCLUSIVE) ? EFFECT_EXCLUSIVE
                                                    : EFFECT_NONE;
    slot->is_text = has_word(rule, WORD_TEXT);
    slot->is_nonnull = has_word(rule, WORD_NONNULL);
    slot->is_valid_on_error = has_word(rule, WORD_VALID_ON_ERROR);
    slot->is_immediate = has_word(rule, WORD_IMMEDIATE);
    slot->grows = has_word(rule, WORD_GROWS);
    slot->too_small = word_argument(rule, WORD_GROWS, 0);
    slot->preset = word_argument(rule, WORD_PRESET, 0);
    slot->is_query = has_word(rule, WORD_QUERY);
    slot->is_called_once = has_word(rule, WORD_ONCE);
    slot->expires_when_run = has_any_word(rule, WORDS(WORD_ONCE, WORD_QUEUED));
    slot->reports_options = has_word(rule, WORD_REPORTS);
}

static bool counts_what_grows(const BoundFunction *function, const Slot *slot) {
    const Slot *list = named_by(function, slot, WORD_COUNT);
    list = list ? list : named_by(function, slot, WORD_BYTES);
    return list && has_word(list->rule, WORD_GROWS);
}

static bool is_flexible_struct(const BoundType *type) {
    const Field *last = type && type->kind == KIND_STRUCT && type->fields.count
                            ? type->fields.items[type->fields.count - 1]
                            : NULL;
    return last && last->is_flexible;
}

static const char *shape_preset(Plan *plan, Slot *slot) {
    const Type *c_type = slot->parameter->type;
    BoundType *type = type_resolve(c_type)->kind == TYPE_POINTER ? named_type(plan, "address")
                                                                 : value_type(plan, c_type);
    return type && type->kind != KIND_STRUCT
               ? take_shape(slot, SHAPE_PRESET, type, WORDS(WORD_PRESET))
               : "only a number or a pointer can be preset";
}

static const char *shape_slot(Plan *plan, BoundFunction *function, Slot *slot) {
    const Type *c_type = slot->parameter->type, *pointee = pointee_of(plan, c_type);
    const Rule *rule = slot->rule;
    if (slot->preset && !is_fixed(plan, slot->preset))
        return format("%s is no number, and no macro for one", slot->preset);
    if (slot->too_small && !is_constant(plan, slot->too_small))
        return format("there is no status %s", slot->too_small);
    if (is_copied_pointer(plan, slot))
        return shape_copied_pointer(plan, function, slot);
    if (slot->is_result)
        return shape_result(plan, function, slot);
    if (pointee && counts_what_grows(function, slot)) {
        BoundType *count = type_is_const(pointee) ? NULL : value_type(plan, pointee);
        return take_shape(slot, SHAPE_ROOM, is_count(count) ? count : NULL,
                          WORDS(WORD_OUT, WORD_INOUT, WORD_PRESET));
    }
    if (slot->preset)
        return shape_preset(plan, slot);
    if (callback_signature(c_type))
        return shape_callback(plan, function, slot);
    if (!pointee)
        return shape_value(slot, value_type(plan, c_type));
    if (is_string(c_type) && !has_word(rule, WORD_BYTES) && !has_word(rule, WORD_OUT) &&
        !has_word(rule, WORD_INOUT))
        return take_shape(slot, SHAPE_STRING, named_type(plan, "string"),
                          ALLOW(WORD_IN, WORD_TEXT, WORD_PATH, WORD_NULLABLE));
    if ((slot->partner = named_by(function, slot, WORD_CALLBACK)))
        return take_shape(slot, SHAPE_CONTEXT,
                          type_resolve(pointee)->kind == TYPE_VOID ? named_type(plan, "address")
                                                                   : NULL,
                          ALLOW(WORD_CONTEXT));
    if ((slot->partner = named_by(function, slot, WORD_OPTIONS))) {
        BoundType *key = value_type(plan, pointee);
        return take_shape(slot, SHAPE_OPTION_KEYS, key && key->kind == KIND_ENUM ? key : NULL,
                          ALLOW(WORD_IN, WORD_UNCONST));
    }
    const char *misfit = direction_misfit(rule, pointee);
    if (misfit)
        return misfit;
    if (slot->grows && has_word(rule, WORD_BYTES) && is_flexible_struct(value_type(plan, pointee)))
        return take_shape(slot, SHAPE_OUT_STRUCT, value_type(plan, pointee),
                          ALLOW(WORD_OUT, WORD_BYTES, WORD_GROWS));
    if (is_untyped(rule, pointee))
        return shape_untyped(plan, function, slot, pointee);
    if (has_word(rule, WORD_COUNT) || has_word(rule, WORD_SIZE_FROM))
        return shape_list(plan, slot, pointee);
    return shape_single(plan, slot, pointee);
}

/* `out type(address)` on a void * stands for the void ** that the header means, and `type(Struct)`
 * for a later version of the struct that it declares. */
static const char *retype(Plan *plan, Slot *slot) {
    const Type *c_type = slot->parameter->type, *pointee = pointee_of(plan, c_type);
    const BoundType *stated = named_type(plan, word_argument(slot->rule, WORD_TYPE, 0));
    Parameter *parameter = NEW(Parameter);
    *parameter = *slot->parameter;
    Type *target = parameter->type;
    if (stated && stated->kind == KIND_STRUCT && pointee && type_resolve(pointee)->record) {
        target = new_type(*type_resolve(pointee));
        target->record = (Record *)(uintptr_t)stated->record;
        slot->is_retyped = true;
    } else if (stated != named_type(plan, "address") || item_type(plan, c_type) != stated) {
        return "the only 'type' of a parameter is 'address' for a void *, or a struct for another";
    }
    parameter->type = new_type((Type){.kind = TYPE_POINTER, .target = target});
    slot->parameter = parameter;
    return NULL;
}

/* Whether it is an output struct whose first member is an address that stands for `handle`. */
static bool begins_with(const Slot *slot, const BoundType *handle) {
    const List *fields = &slot->type->fields;
    const Field *first = slot->shape == SHAPE_OUT_STRUCT && fields->count ? fields->items[0] : NULL;
    return first && first->form == FORM_BUFFER && first->type == handle;
}

const char *choose_shape(Plan *plan, BoundFunction *function, Slot *slot) {
    read_flags(slot);
    const char *name = word_argument(slot->rule, WORD_AS, 0);
    BoundType *handle = name ? named_type(plan, name) : NULL,
              *address = named_type(plan, "address");
    const char *misfit = has_word(slot->rule, WORD_TYPE) ? retype(plan, slot) : NULL;
    if (misfit)
        return misfit;
    if (handle && handle->kind == KIND_OPAQUE && item_type(plan, slot->parameter->type) == address)
        misfit = take_shape(slot, SHAPE_VALUE, handle, ALLOW(WORD_AS));
    else if (!(misfit = shape_slot(plan, function, slot)) && name &&
             (!handle || handle->protocol != PROTOCOL_ARRAY ||
              (slot->type != address && !begins_with(slot, handle))))
        misfit = format("it cannot stand for a %s", name);
    slot->resource_type = handle ? handle : slot->type;
    return misfit;
}
