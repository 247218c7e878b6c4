/* A function's result: a status, a value, or a pointer whose target is copied. */
#include "plan/planner.h"

#include "support/text.h"

static const char *written_name(const Type *type) {
    return type->kind == TYPE_TYPEDEF  ? type->alias->declared.name
           : type->kind == TYPE_RECORD ? type->record->declared.name
                                       : type->name;
}

bool returns_status(Plan *plan, const BoundFunction *function) {
    const Library *library = function->library;
    const Type *result = function->function->signature->result;
    if (library->status && value_type(plan, result) == library->status)
        return true;
    const char *name = written_name(result);
    return library->status_type && name && equal(name, library->status_type);
}

/* The pointer that the library gives out. */
static const Type *given_pointer(Plan *plan, const Slot *slot) {
    const Type *outer = pointee_of(plan, slot->parameter->type);
    return outer && (slot->is_result || has_word(slot->rule, WORD_OUT)) ? outer : NULL;
}

bool is_copied_pointer(Plan *plan, const Slot *slot) {
    const Type *pointer = given_pointer(plan, slot);
    if (!pointer || !pointee_of(plan, pointer) || callback_signature(pointer))
        return false;
    /* On a parameter, an extent is that of the list that the caller gives room for. */
    if (!slot->is_result && has_any_word(slot->rule, WORDS(WORD_COUNT, WORD_BYTES, WORD_SIZE_FROM,
                                                           WORD_PITCHED, WORD_ADDRESS)))
        return false;
    return !item_type(plan, pointer) ||
           has_any_word(slot->rule, WORDS(WORD_TEXT, WORD_BYTES, WORD_SIZE_FROM));
}

/* The function need not be bound, so `omit` can keep it from Python. */
static const char *take_freer(Plan *plan, Slot *slot) {
    const char *name = word_argument(slot->rule, WORD_OWNED, 0);
    if (!name)
        return NULL;
    EACH(Function, function, plan->api->functions) {
        const List *parameters = &function->signature->parameters;
        if (equal(function->declared.name, name) && parameters->count == 1 &&
            pointee_of(plan, ((Parameter *)parameters->items[0])->type))
            slot->freer = function->symbol;
    }
    if (!slot->freer && equal(name, "free"))
        slot->freer = name;
    return slot->freer && !word_argument(slot->rule, WORD_OWNED, 1)
               ? NULL
               : format("there is no function %s that takes just a pointer", name);
}

#define COPIED(...)                                                                                \
    WORDS(WORD_OUT, WORD_KEYWORD, WORD_OWNED, WORD_BORROWED, WORD_FAILS, WORD_NONNULL, __VA_ARGS__)

static const char *shape_string(Plan *plan, const BoundFunction *function, Slot *slot,
                                const WordId *allowed) {
    slot->gives_str = function->library->has_bare_results;
    slot->is_nonnull |= slot->is_result && !slot->gives_str && !(slot->usage & USE_NULLABLE);
    return take_shape(slot, SHAPE_OUT_VALUE, named_type(plan, "string"), allowed);
}

const char *shape_copied_pointer(Plan *plan, const BoundFunction *function, Slot *slot) {
    const Rule *rule = slot->rule;
    const Type *target = pointee_of(plan, given_pointer(plan, slot));
    if (has_word(rule, WORD_ADDRESS))
        return take_shape(slot, SHAPE_OUT_VALUE, named_type(plan, "address"),
                          WORDS(WORD_OUT, WORD_ADDRESS, WORD_NONNULL, WORD_FAILS, OWNERSHIP));
    if (!rule)
        return "it is a pointer, and has no rule";
    if (!type_is_const(target) && !has_any_word(rule, WORDS(WORD_OWNED, WORD_BORROWED)))
        return "it gives out memory, and its rule says neither 'owned' nor 'borrowed'";
    const char *misfit = take_freer(plan, slot);
    if (misfit)
        return misfit;
    slot->is_copied = true;
    bool is_bytes = is_byte(type_resolve(target));
    if (has_word(rule, WORD_TEXT))
        return is_bytes ? shape_string(plan, function, slot,
                                       COPIED(WORD_TEXT, WORD_NULLABLE, WORD_VALID_ON_ERROR))
                        : "only a pointer to bytes is 'text'";
    is_bytes |= type_resolve(target)->kind == TYPE_VOID;
    if (has_word(rule, WORD_BYTES) || (is_bytes && has_word(rule, WORD_SIZE_FROM)))
        return take_shape(slot, SHAPE_OUT_LENT_BYTES, named_type(plan, "uint8"),
                          COPIED(WORD_BYTES, WORD_SIZE_FROM, WORD_NULLABLE));
    if (has_any_word(rule, WORDS(WORD_COUNT, WORD_SIZE_FROM)))
        return take_shape(slot, SHAPE_OUT_LENT_LIST, item_type(plan, target),
                          COPIED(WORD_COUNT, WORD_SIZE_FROM));
    if (is_bytes)
        return "its rule does not say how much it points at";
    slot->usage |= slot->is_nonnull ? 0 : USE_NULLABLE;
    return take_shape(slot, SHAPE_OUT_POINTEE, value_type(plan, target), COPIED(WORD_NULLABLE));
}

const char *shape_result(Plan *plan, const BoundFunction *function, Slot *slot) {
    const Type *result = function->function->signature->result;
    BoundType *type = item_type(plan, result);
    if (!type)
        return format("no rule can express %s", type_declare(result, ""));
    if (type->kind == KIND_STRING)
        return shape_string(plan, function, slot,
                            WORDS(WORD_OUT, WORD_NONNULL, WORD_NULLABLE, WORD_FAILS));
    return take_shape(slot, SHAPE_OUT_VALUE, type,
                      type->kind == KIND_STRUCT || type->kind == KIND_FLOAT
                          ? WORDS(WORD_OUT)
                          : WORDS(WORD_OUT, WORD_NONNULL, WORD_AS, WORD_FAILS, OWNERSHIP));
}

const char *link_failure(Plan *plan, BoundFunction *function, const Slot *slot) {
    const char *how = word_argument(slot->rule, WORD_FAILS, 0);
    if (!how)
        return NULL;
    if (!slot->is_result)
        return "'fails' is for a result";
    const Type *result = type_resolve(function->function->signature->result);
    bool is_signed = result->kind == TYPE_INTEGER && result->is_signed;
    if (equal(how, "negative")) {
        function->failure = FAILS_IF_NEGATIVE;
        return is_signed ? NULL : "it cannot be negative";
    }
    if (equal(how, "errno")) {
        function->failure = FAILS_WITH_ERRNO;
        return is_signed || result->kind == TYPE_POINTER ? NULL : "it cannot be -1 or null";
    }
    if (is_constant(plan, how)) {
        function->failure = FAILS_IF_NULL;
        function->null_status = how;
        return !function->library->status     ? "the library has no status"
               : result->kind != TYPE_POINTER ? "it cannot be null"
                                              : NULL;
    }
    BoundFunction *judge = function->judge = map_get(&plan->functions, how);
    const Slot *judged = judge && judge->slots.count == 1 ? judge->slots.items[0] : NULL;
    function->failure = FAILS_IF_JUDGED;
    return judged && judge->returns_status && !judge->library->status_member &&
                   judged->shape == SHAPE_VALUE && judged->type == slot->type
               ? NULL
               : format("%s is no function that gives the status for it", how);
}
