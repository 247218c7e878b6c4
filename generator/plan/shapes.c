/* The shape of one parameter, from its C type and its rule. Only values and strings are inferred.
 */
#include "plan/planner.h"

#include "support/text.h"

#define LIFETIMES "during_call once queued in_graph in_node until "
#define OWNERSHIP "owned borrowed parent shared holds_like holds_arguments unless_lent "

static const char *take(Slot *slot, Shape shape, BoundType *type, const char *allowed) {
    slot->shape = shape;
    slot->type = type;
    if (!type)
        return "no rule can express what it points at";
    return word_misfit(slot->rule, format(" keyword held_by%s", allowed));
}

/* Whether another parameter's rule names this one in `word`. */
static Slot *named_by(const BoundFunction *function, const Slot *slot, const char *word) {
    EACH(Slot, other, function->slots) {
        const char *name = word_argument(other->rule, word, 0);
        if (name && find_slot(function, name) == slot)
            return other;
    }
    return NULL;
}

static const char *shape_callback(Plan *plan, BoundFunction *function, Slot *slot) {
    const Type *c_type = slot->parameter->type;
    BoundType *type = value_type(plan, c_type);
    if (!type) {
        const char *name = format("%s_%s", function->function->declared.name, slot->name);
        type = add_unnamed_type(plan, function->library, KIND_CALLBACK, name, slot->parameter);
        type->signature = callback_signature(c_type);
        type->definition = type_declare(c_type, type->c_name);
    }
    plan_callback(plan, type);
    if (!has_word(slot->rule, "callback"))
        return "it is a callback, and has no rule that says so";
    return type->is_callable ? take(slot, SHAPE_CALLBACK, type, " callback " LIFETIMES)
                             : "its type is left out";
}

static const char *shape_value(Slot *slot, BoundType *type) {
    if (!type || (type->kind == KIND_STRUCT && type->has_callback))
        return "no rule can express its type";
    return take(slot, SHAPE_VALUE, type,
                type->kind == KIND_OPAQUE
                    ? " destroys releases exclusive reports owned parent lent_to moves "
                : type->kind == KIND_SCALAR ? " releases owned parent per_thread "
                                            : " per_thread ");
}

/* void *, char * and void **: what they stand for is all in the rule. */
static const char *shape_untyped(Plan *plan, Slot *slot, const Type *pointee) {
    const Rule *rule = slot->rule;
    BoundType *address = named_type(plan, "address");
    bool is_out = has_word(rule, "out"), is_table = item_type(plan, pointee) == address;
    bool is_void = type_resolve(pointee)->kind == TYPE_VOID;
    if (has_word(rule, "options"))
        return take(slot, SHAPE_OPTION_VALUES, is_table ? address : NULL,
                    " inout options count until ");
    if (has_word(rule, "kernel_params"))
        return take(slot, SHAPE_KERNEL_PARAMS, is_table ? address : NULL,
                    " in unconst kernel_params ");
    if (has_word(rule, "launch_extra"))
        return take(slot, SHAPE_LAUNCH_EXTRA, is_table ? address : NULL,
                    " in unconst launch_extra ");
    if (has_word(rule, "chosen_by") && is_out)
        return take(slot, is_table ? SHAPE_OUT_CHOSEN_LIST : SHAPE_OUT_CHOSEN,
                    is_table || is_void ? address : NULL, " out chosen_by bytes ");
    if (has_word(rule, "chosen_by"))
        return take(slot, SHAPE_CHOSEN, is_void ? address : NULL,
                    " in unconst chosen_by immediate ");
    const char *size = word_argument(rule, "bytes", 0);
    if (is_out && size && !is_void && (has_word(rule, "text") || !identifier_length(size)))
        return take(slot, SHAPE_OUT_BYTES,
                    is_byte(type_resolve(pointee)) ? named_type(plan, "uint8") : NULL,
                    " out bytes text ");
    slot->usage |= has_word(rule, "text") ? USE_TEXT : 0;
    return take(slot, SHAPE_BUFFER, address,
                has_word(rule, "size_from") ? " out size_from fills_bytes text "
                : has_word(rule, "text")
                    ? " in unconst address bytes text "
                    : " in out inout unconst address bytes device releases owned ");
}

static bool is_untyped(const Rule *rule, const Type *pointee) {
    static const char *const words[] = {"options",   "kernel_params", "launch_extra",
                                        "chosen_by", "bytes",         "address"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (has_word(rule, words[i]))
            return true;
    pointee = type_resolve(pointee);
    return has_word(rule, "size_from") && (pointee->kind == TYPE_VOID || is_byte(pointee));
}

static const char *shape_list(Plan *plan, Slot *slot, const Type *pointee) {
    BoundType *item = item_type(plan, pointee);
    const Type *lent = pointee_of(plan, pointee);
    if (has_word(slot->rule, "out") && !item && lent && type_is_const(lent))
        return take(slot, SHAPE_OUT_LENT_LIST, value_type(plan, lent),
                    " out count nullable borrowed ");
    if (has_word(slot->rule, "out"))
        return take(slot, SHAPE_OUT_LIST, item, " out count size_from count_from query borrowed ");
    if (item && item->has_callback)
        return "a list cannot hold callbacks";
    if (item && item->kind != KIND_STRUCT && has_word(slot->rule, "inout"))
        return "only the items of a list of structs can be updated";
    return take(slot, SHAPE_LIST, item, " in inout unconst count nullable or_one or_address ");
}

static const char *shape_single(Plan *plan, Slot *slot, const Type *pointee) {
    const Rule *rule = slot->rule;
    BoundType *type = item_type(plan, pointee);
    if (type_resolve(pointee)->kind == TYPE_VOID || is_byte(type_resolve(pointee)))
        return "its rule does not say how much it points at";
    if (type && type->kind == KIND_STRUCT && has_word(rule, "out"))
        return take(slot, SHAPE_OUT_STRUCT, type, " out valid_on_error ");
    if (type && type->kind == KIND_STRUCT)
        return take(slot, SHAPE_STRUCT, type,
                    type->has_callback ? " in inout unconst " LIFETIMES : " in inout unconst ");
    if (has_word(rule, "out"))
        return take(slot, SHAPE_OUT_VALUE, type, " out nonnull valid_on_error " OWNERSHIP);
    if (has_word(rule, "in"))
        return "its rule does not say how much it points at";
    if (has_word(rule, "destroys"))
        return take(slot, SHAPE_CLEARED, type && type->kind == KIND_OPAQUE ? type : NULL,
                    " inout destroys ");
    if (has_word(rule, "size_of"))
        return take(slot, SHAPE_SIZE_OF, is_count(type) ? type : NULL, " inout size_of ");
    return take(slot, SHAPE_UPDATED, value_type(plan, pointee), " inout nullable ");
}

const char *choose_shape(Plan *plan, BoundFunction *function, Slot *slot) {
    const Type *c_type = slot->parameter->type, *pointee = pointee_of(plan, c_type);
    const Rule *rule = slot->rule;
    slot->usage = usage_of(rule);
    if (callback_signature(c_type))
        return shape_callback(plan, function, slot);
    if (!pointee)
        return shape_value(slot, value_type(plan, c_type));
    if (is_string(c_type) && !has_word(rule, "bytes") && !has_word(rule, "out") &&
        !has_word(rule, "inout"))
        return take(slot, SHAPE_STRING, named_type(plan, "string"), " in path nullable ");
    if ((slot->partner = named_by(function, slot, "callback")))
        return take(slot, SHAPE_CONTEXT,
                    type_resolve(pointee)->kind == TYPE_VOID ? named_type(plan, "address") : NULL,
                    " context ");
    if ((slot->partner = named_by(function, slot, "options"))) {
        BoundType *key = value_type(plan, pointee);
        return take(slot, SHAPE_OPTION_KEYS, key && key->kind == KIND_ENUM ? key : NULL,
                    " in unconst ");
    }
    const char *misfit = direction_misfit(rule, pointee);
    if (misfit)
        return misfit;
    if (is_untyped(rule, pointee))
        return shape_untyped(plan, slot, pointee);
    if (has_word(rule, "count") || has_word(rule, "size_from"))
        return shape_list(plan, slot, pointee);
    return shape_single(plan, slot, pointee);
}
