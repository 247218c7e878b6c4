/* The shape of one parameter, from its C type and its rule. Only values and strings are inferred.
 */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

#define LIFETIMES WORD_DURING_CALL, WORD_ONCE, WORD_QUEUED, WORD_IN_GRAPH, WORD_IN_NODE, WORD_UNTIL
#define OWNERSHIP                                                                                  \
    WORD_OWNED, WORD_BORROWED, WORD_PARENT, WORD_SHARED, WORD_HOLDS_LIKE, WORD_HOLDS_ARGUMENTS,    \
        WORD_UNLESS_LENT, WORD_SIZED
/* The words that a shape allows, with those that every parameter may have. */
#define ALLOW(...) WORDS(WORD_KEYWORD, WORD_HELD_BY, WORD_REPLACES, __VA_ARGS__)

static const char *take(Slot *slot, Shape shape, BoundType *type, const WordId *allowed) {
    slot->shape = shape;
    slot->type = type;
    return type ? word_misfit(slot->rule, allowed) : "no rule can express what it points at";
}

/* The parameter whose rule names this one in `word`, or null. */
static Slot *named_by(const BoundFunction *function, const Slot *slot, WordId word) {
    EACH(Slot, other, function->slots) {
        const char *name = word_argument(other->rule, word, 0);
        if (name && find_slot(function, name) == slot)
            return other;
    }
    return NULL;
}

static bool is_char(const Type *type) {
    type = type_resolve(type);
    return is_byte(type) && equal(type->name, "char");
}

static const char *shape_callback(Plan *plan, BoundFunction *function, Slot *slot) {
    const Type *c_type = slot->parameter->type;
    BoundType *type = value_type(plan, c_type);
    if (!type && !(type = named_type(plan, address_key(slot->parameter)))) {
        const char *name = format("%s_%s", function->function->declared.name, slot->name);
        type = add_unnamed_type(plan, function->library, KIND_CALLBACK, name, slot->parameter);
        type->signature = callback_signature(c_type);
        type->definition = type_declare(c_type, type->c_name);
    }
    plan_callback(plan, type);
    if (!has_word(slot->rule, WORD_CALLBACK))
        return "it is a callback, and has no rule that says so";
    return type->is_callable ? take(slot, SHAPE_CALLBACK, type, ALLOW(WORD_CALLBACK, LIFETIMES))
                             : "its type is left out";
}

static const char *shape_value(Slot *slot, BoundType *type) {
    if (!type || (type->kind == KIND_STRUCT && type->has_callback))
        return "no rule can express its type";
    if (has_any_word(slot->rule, WORDS(WORD_BYTES, WORD_PITCHED)) &&
        (type->protocol == PROTOCOL_ARRAY ||
         (type->kind == KIND_STRUCT && has_word(slot->rule, WORD_PITCHED))))
        return take(
            slot, SHAPE_VALUE, type,
            ALLOW(WORD_IN, WORD_OUT, WORD_INOUT, WORD_BYTES, WORD_PITCHED, WORD_IN_ITEMS_OF));
    return take(slot, SHAPE_VALUE, type,
                type->kind == KIND_OPAQUE
                    ? ALLOW(WORD_DESTROYS, WORD_RELEASES, WORD_EXCLUSIVE, WORD_REPORTS, WORD_OWNED,
                            WORD_PARENT, WORD_LENT_TO, WORD_MOVES, WORD_REFERENCES)
                : type->kind == KIND_SCALAR ? ALLOW(WORD_RELEASES, WORD_SPANS, WORD_OWNED,
                                                    WORD_SIZED, WORD_PARENT, WORD_PER_THREAD)
                                            : ALLOW(WORD_PER_THREAD));
}

/* void *, char * and void **: what they stand for is all in the rule. */
static const char *shape_untyped(Plan *plan, Slot *slot, const Type *pointee) {
    const Rule *rule = slot->rule;
    BoundType *address = named_type(plan, "address");
    bool is_out = has_word(rule, WORD_OUT), is_table = item_type(plan, pointee) == address;
    bool is_void = type_resolve(pointee)->kind == TYPE_VOID;
    if (has_word(rule, WORD_OPTIONS))
        return take(slot, SHAPE_OPTION_VALUES, is_table ? address : NULL,
                    ALLOW(WORD_INOUT, WORD_OPTIONS, WORD_COUNT, WORD_UNTIL));
    if (has_word(rule, WORD_KERNEL_PARAMS))
        return take(slot, SHAPE_KERNEL_PARAMS, is_table ? address : NULL,
                    ALLOW(WORD_IN, WORD_UNCONST, WORD_KERNEL_PARAMS));
    if (has_word(rule, WORD_LAUNCH_EXTRA))
        return take(slot, SHAPE_LAUNCH_EXTRA, is_table ? address : NULL,
                    ALLOW(WORD_IN, WORD_UNCONST, WORD_LAUNCH_EXTRA));
    if (has_word(rule, WORD_CHOSEN_BY) && is_out)
        return take(slot, is_table ? SHAPE_OUT_CHOSEN_LIST : SHAPE_OUT_CHOSEN,
                    is_table || is_void ? address : NULL,
                    ALLOW(WORD_OUT, WORD_CHOSEN_BY, WORD_BYTES));
    if (has_word(rule, WORD_CHOSEN_BY))
        return take(slot, SHAPE_CHOSEN, is_void ? address : NULL,
                    ALLOW(WORD_IN, WORD_UNCONST, WORD_CHOSEN_BY, WORD_IMMEDIATE));
    const char *size = word_argument(rule, WORD_BYTES, 0);
    if (is_out && size && !is_void && (has_word(rule, WORD_TEXT) || !identifier_length(size)))
        return take(slot, SHAPE_OUT_BYTES,
                    is_byte(type_resolve(pointee)) ? named_type(plan, "uint8") : NULL,
                    ALLOW(WORD_OUT, WORD_BYTES, WORD_TEXT));
    slot->usage |= slot->is_text ? USE_TEXT : 0;
    return take(slot, SHAPE_BUFFER, address,
                has_word(rule, WORD_SIZE_FROM)
                    ? ALLOW(WORD_OUT, WORD_SIZE_FROM, WORD_FILLS_BYTES, WORD_TEXT)
                : has_word(rule, WORD_TEXT)
                    ? ALLOW(WORD_IN, WORD_UNCONST, WORD_ADDRESS, WORD_BYTES, WORD_TEXT)
                    : ALLOW(WORD_IN, WORD_OUT, WORD_INOUT, WORD_UNCONST, WORD_ADDRESS, WORD_BYTES,
                            WORD_PITCHED, WORD_DEVICE, WORD_AS, WORD_RELEASES, WORD_OWNED));
}

static bool is_untyped(const Rule *rule, const Type *pointee) {
    if (has_any_word(rule, WORDS(WORD_OPTIONS, WORD_KERNEL_PARAMS, WORD_LAUNCH_EXTRA,
                                 WORD_CHOSEN_BY, WORD_BYTES, WORD_PITCHED, WORD_ADDRESS)))
        return true;
    pointee = type_resolve(pointee);
    return has_word(rule, WORD_SIZE_FROM) && (pointee->kind == TYPE_VOID || is_byte(pointee));
}

static const char *shape_list(Plan *plan, Slot *slot, const Type *pointee) {
    BoundType *item = item_type(plan, pointee);
    const Type *lent = pointee_of(plan, pointee);
    if (has_word(slot->rule, WORD_OUT) && !item && lent && type_is_const(lent))
        return take(slot, SHAPE_OUT_LENT_LIST, value_type(plan, lent),
                    ALLOW(WORD_OUT, WORD_COUNT, WORD_NULLABLE, WORD_BORROWED));
    if (has_word(slot->rule, WORD_OUT))
        return take(slot, SHAPE_OUT_LIST, item,
                    ALLOW(WORD_OUT, WORD_COUNT, WORD_SIZE_FROM, WORD_COUNT_FROM, WORD_QUERY,
                          WORD_SKIPPED_BY, WORD_BORROWED));
    if (has_any_word(slot->rule, WORDS(WORD_READS_EACH, WORD_WRITES_EACH)))
        return take(slot, SHAPE_BUFFERS,
                    item && (item->kind == KIND_ADDRESS || item->protocol == PROTOCOL_ARRAY) ? item
                                                                                             : NULL,
                    ALLOW(WORD_IN, WORD_UNCONST, WORD_COUNT, WORD_READS_EACH, WORD_WRITES_EACH,
                          WORD_DEVICE));
    if (item && item->has_callback)
        return "a list cannot hold callbacks";
    if (item && item->kind != KIND_STRUCT && has_word(slot->rule, WORD_INOUT))
        return "only the items of a list of structs can be updated";
    return take(slot, SHAPE_LIST, item,
                ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_COUNT, WORD_NULLABLE, WORD_OR_ONE,
                      WORD_OR_ADDRESS));
}

static const char *shape_result(Plan *plan, const BoundFunction *function, Slot *slot) {
    BoundType *type = item_type(plan, function->function->signature->result);
    if (type->kind != KIND_STRING)
        return take(slot, SHAPE_OUT_VALUE, type,
                    type->kind == KIND_STRUCT ? WORDS(WORD_OUT)
                                              : WORDS(WORD_OUT, WORD_NONNULL, WORD_AS, OWNERSHIP));
    slot->gives_str = function->library->has_bare_results;
    slot->is_nonnull |= !slot->gives_str && !(slot->usage & USE_NULLABLE);
    return take(slot, SHAPE_OUT_VALUE, type, WORDS(WORD_OUT, WORD_NONNULL, WORD_NULLABLE));
}

static const char *shape_single(Plan *plan, Slot *slot, const Type *pointee) {
    const Rule *rule = slot->rule;
    BoundType *type = item_type(plan, pointee);
    if (has_word(rule, WORD_IN_PLACE))
        return take(slot, SHAPE_IN_PLACE, type && type->kind == KIND_OPAQUE ? type : NULL,
                    ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_IN_PLACE, WORD_RELEASES));
    /* A char * is nearly always text, which would overrun the room for one byte. */
    if (type_resolve(pointee)->kind == TYPE_VOID || is_char(pointee))
        return "its rule does not say how much it points at";
    if (type && type->kind == KIND_STRUCT && has_word(rule, WORD_OUT))
        return take(slot, SHAPE_OUT_STRUCT, type,
                    has_word(rule, WORD_AS) ? ALLOW(WORD_OUT, WORD_AS, WORD_OWNED)
                                            : ALLOW(WORD_OUT, WORD_VALID_ON_ERROR));
    if (type && type->kind == KIND_STRUCT)
        return take(slot, SHAPE_STRUCT, type,
                    type->has_callback ? ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST, LIFETIMES)
                                       : ALLOW(WORD_IN, WORD_INOUT, WORD_UNCONST));
    if (has_word(rule, WORD_OUT))
        return take(
            slot, SHAPE_OUT_VALUE, type,
            ALLOW(WORD_OUT, WORD_NONNULL, WORD_VALID_ON_ERROR, WORD_AS, WORD_TYPE, OWNERSHIP));
    if (has_word(rule, WORD_IN))
        return take(slot, SHAPE_POINTED, value_type(plan, pointee),
                    ALLOW(WORD_IN, WORD_UNCONST, WORD_NULLABLE));
    if (has_word(rule, WORD_DESTROYS))
        return take(slot, SHAPE_CLEARED, type && type->kind == KIND_OPAQUE ? type : NULL,
                    ALLOW(WORD_INOUT, WORD_DESTROYS));
    if (has_word(rule, WORD_SIZE_OF))
        return take(slot, SHAPE_SIZE_OF, is_count(type) ? type : NULL,
                    ALLOW(WORD_INOUT, WORD_SIZE_OF));
    return take(slot, SHAPE_UPDATED, value_type(plan, pointee), ALLOW(WORD_INOUT, WORD_NULLABLE));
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
    slot->is_query = has_word(rule, WORD_QUERY);
    slot->is_called_once = has_word(rule, WORD_ONCE);
    slot->expires_when_run = has_any_word(rule, WORDS(WORD_ONCE, WORD_QUEUED));
    slot->reports_options = has_word(rule, WORD_REPORTS);
}

static const char *shape_slot(Plan *plan, BoundFunction *function, Slot *slot) {
    const Type *c_type = slot->parameter->type, *pointee = pointee_of(plan, c_type);
    const Rule *rule = slot->rule;
    if (slot->is_result)
        return shape_result(plan, function, slot);
    if (callback_signature(c_type))
        return shape_callback(plan, function, slot);
    if (!pointee)
        return shape_value(slot, value_type(plan, c_type));
    if (is_string(c_type) && !has_word(rule, WORD_BYTES) && !has_word(rule, WORD_OUT) &&
        !has_word(rule, WORD_INOUT))
        return take(slot, SHAPE_STRING, named_type(plan, "string"),
                    ALLOW(WORD_IN, WORD_PATH, WORD_NULLABLE));
    if ((slot->partner = named_by(function, slot, WORD_CALLBACK)))
        return take(slot, SHAPE_CONTEXT,
                    type_resolve(pointee)->kind == TYPE_VOID ? named_type(plan, "address") : NULL,
                    ALLOW(WORD_CONTEXT));
    if ((slot->partner = named_by(function, slot, WORD_OPTIONS))) {
        BoundType *key = value_type(plan, pointee);
        return take(slot, SHAPE_OPTION_KEYS, key && key->kind == KIND_ENUM ? key : NULL,
                    ALLOW(WORD_IN, WORD_UNCONST));
    }
    const char *misfit = direction_misfit(rule, pointee);
    if (misfit)
        return misfit;
    if (is_untyped(rule, pointee))
        return shape_untyped(plan, slot, pointee);
    if (has_word(rule, WORD_COUNT) || has_word(rule, WORD_SIZE_FROM))
        return shape_list(plan, slot, pointee);
    return shape_single(plan, slot, pointee);
}

/* `out type(address)` on a void * stands for the void ** that the header means. */
static const char *retype(Plan *plan, Slot *slot) {
    const Type *c_type = slot->parameter->type;
    if (item_type(plan, c_type) != named_type(plan, "address") ||
        !equal(word_argument(slot->rule, WORD_TYPE, 0), "address"))
        return "the only 'type' of a parameter is 'address', for a void *";
    Parameter *parameter = NEW(Parameter);
    *parameter = *slot->parameter;
    parameter->type = new_type((Type){.kind = TYPE_POINTER, .target = parameter->type});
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
        misfit = take(slot, SHAPE_VALUE, handle, ALLOW(WORD_AS));
    else if (!(misfit = shape_slot(plan, function, slot)) && name &&
             (!handle || handle->protocol != PROTOCOL_ARRAY ||
              (slot->type != address && !begins_with(slot, handle))))
        misfit = format("it cannot stand for a %s", name);
    slot->resource_type = handle ? handle : slot->type;
    return misfit;
}
