/* Guesses the rule for a member, a callback's parameter or an enumerator, for a person to check. */
#include "suggest/guesses.h"

#include "plan/names.h"
#include "plan/planner.h"
#include "suggest/sounds.h"
#include "support/text.h"

/* The integer beside `field` with a fitting name, and the most words in common with it. */
static const char *measure_of(Plan *plan, const BoundType *owner, const Field *field,
                              bool (*fits)(const char *name), int least_shared) {
    const char *best = NULL;
    int best_score = least_shared - 1;
    for (size_t i = 0; owner->record && i < owner->record->members.count; i++) {
        const Member *member = owner->record->members.items[i];
        if (!member->name || !fits(member->name) || !is_count(value_type(plan, member->type)))
            continue;
        if (shared_terms(member->name, field->name) > best_score) {
            best = member->name;
            best_score = shared_terms(member->name, field->name);
        }
    }
    return best;
}

static bool sounds_like_length(const char *name) {
    return sounds_like_count(name) || sounds_like_size(name);
}

static bool is_total_size(const char *name) {
    return sounds_like_size(name) && !mentions(name, "in offset pitch");
}

/* The last `void *`, unless an earlier one has the name for it. */
static const char *context_parameter(Plan *plan, const Signature *signature) {
    const char *best = NULL;
    EACH(Parameter, parameter, signature->parameters) {
        const char *name = parameter_name(parameter, parameter_index);
        if (item_type(plan, parameter->type) == named_type(plan, "address") &&
            (!best || !sounds_like_context(best) || sounds_like_context(name)))
            best = name;
    }
    return best;
}

static const char *guess_for_callback(Plan *plan, const BoundType *owner, const Field *field,
                                      const char *input) {
    const Type *pointee = type_resolve(pointee_of(plan, field->c_type));
    const char *context = context_parameter(plan, owner->signature);
    if (context && equal(context, field->name))
        return "context";
    EACH(Parameter, other, owner->signature->parameters) {
        if ((pointee->kind == TYPE_VOID || is_byte(pointee)) && sounds_like_size(other->name) &&
            is_count(value_type(plan, other->type)))
            return format("%s bytes(%s)", input, other->name);
    }
    return is_string(field->c_type) ? "text" : input;
}

static const char *context_of(Plan *plan, const BoundType *owner) {
    for (size_t i = 0; owner->record && i < owner->record->members.count; i++) {
        const Member *member = owner->record->members.items[i];
        if (member->name && item_type(plan, member->type) == named_type(plan, "address"))
            return member->name;
    }
    return NULL;
}

bool is_likely_context(Plan *plan, const BoundType *owner, const Field *field) {
    const char *context = context_of(plan, owner);
    for (size_t i = 0; context && i < owner->record->members.count; i++)
        if (callback_signature(((Member *)owner->record->members.items[i])->type))
            return equal(context, field->name);
    return false;
}

/* The enumerator with the most words of the arm's name, and then the fewest others. */
static const char *guess_for_arm(const BoundType *owner, const char *arm) {
    const char *words = NULL;
    int best_score = 0;
    EACH(Member, member, owner->record->members) {
        const Type *type = type_resolve(member->type);
        if (!member->name || type->kind != TYPE_ENUM)
            continue;
        EACH(Enumerator, enumerator, type->enumeration->enumerators) {
            const char *name = enumerator->name;
            int score = 100 * shared_terms(arm, name) - shared_terms(name, name);
            if (score > best_score) {
                words = format("when(%s, %s)", member->name, name);
                best_score = score;
            }
        }
    }
    return words;
}

const char *guess_for_field(Plan *plan, const BoundType *owner, const Field *field,
                            bool is_union_arm) {
    const Type *pointee = pointee_of(plan, field->c_type);
    const char *name = field->name, *context = context_of(plan, owner);
    if (callback_signature(field->c_type))
        return context ? format("callback(%s)", context) : NULL;
    const Type *resolved = type_resolve(field->c_type);
    const char *length = measure_of(plan, owner, field, sounds_like_length, 0);
    if (resolved->kind == TYPE_ARRAY && !resolved->length && length)
        return format("count(%s)", length);
    if (!pointee)
        return is_union_arm ? guess_for_arm(owner, name) : NULL;
    const char *input = type_is_const(pointee) ? "in" : "in unconst";
    if (owner->kind == KIND_CALLBACK)
        return guess_for_callback(plan, owner, field, input);
    if (item_type(plan, pointee) == named_type(plan, "address") && mentions(name, "params extra"))
        return format("%s %s", input, mentions(name, "extra") ? "launch_extra" : "kernel_params");
    const char *direction = type_is_const(pointee) || mentions(name, "src") ? input : "inout";
    if (!item_type(plan, pointee) || is_byte(type_resolve(pointee))) {
        const char *size = measure_of(plan, owner, field, is_total_size, 1);
        if (size)
            return format("%s bytes(%s)", direction, size);
        bool is_char = is_byte(type_resolve(pointee)) && equal(type_resolve(pointee)->name, "char");
        return is_char && !mentions(name, "buf buffer data in out")
                   ? "text"
                   : format("%s address", direction);
    }
    const char *count = measure_of(plan, owner, field, sounds_like_count, 0);
    return count ? format("%s count(%s)", direction, count) : format("%s or_one", direction);
}

const char *guess_for_choice(const char *enumerator) {
    if (ends_with(enumerator, "_MAX") || mentions(enumerator, "num"))
        return "none";
    if (mentions(enumerator, "size addr threshold current high") && !mentions(enumerator, "bytes"))
        return "type(uint64)";
    if (ends_with(enumerator, "_POINTER"))
        return "type(address)";
    return mentions(enumerator, "count flags type types level mode") ? "type(uint32)"
                                                                     : "type(int32)";
}
