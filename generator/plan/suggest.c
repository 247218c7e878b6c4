/* Guesses from names and types, for a person to check. */
#include "plan/planner.h"

#include "plan/names.h"
#include "support/text.h"

#include <string.h>

/* Whether `name` holds one of the `fragments`, which are lower case and end in a space each. */
static bool mentions(const char *name, const char *fragments) {
    char *lowered = format("%s", name);
    for (char *c = lowered; *c; c++)
        *c = lower_case(*c);
    for (const char *end; (end = strchr(fragments, ' ')); fragments = end + 1)
        if (strstr(lowered, copy_bytes(fragments, (size_t)(end - fragments))))
            return true;
    return false;
}

#define COUNT_NAMES "num count nb rank "
#define SIZE_NAMES "bytecount bytesize numbytes size len "

/* The nearest integer with a fitting name; of two as near, the later one. */
static const char *nearest(Plan *plan, const List *parameters, const Parameter *own,
                           const char *names, bool by_pointer) {
    size_t position = 0, best_distance = SIZE_MAX;
    while (parameters->items[position] != own)
        position++;
    const char *best = NULL;
    EACH(Parameter, other, *parameters) {
        const Type *pointee = by_pointer ? pointee_of(plan, other->type) : NULL;
        size_t distance = other_index > position ? other_index - position : position - other_index;
        if (other != own && is_count(value_type(plan, pointee ? pointee : other->type)) &&
            mentions(other->name, names) && distance <= best_distance) {
            best = other->name;
            best_distance = distance;
        }
    }
    return best;
}

static const char *first_of_kind(Plan *plan, const Function *function, Kind kind) {
    EACH(Parameter, parameter, function->signature->parameters) {
        const BoundType *type = item_type(plan, parameter->type);
        if (type && type->kind == kind)
            return parameter->name;
    }
    return NULL;
}

static const char *input(const Type *pointee) {
    return type_is_const(pointee) ? "in" : "in unconst";
}

static bool reads_out(const Function *function) {
    return mentions(function->declared.name, "get enumerate export query ");
}

static const char *likely_destroy(Plan *plan, const BoundType *type) {
    const char *stated = word_argument(type->rule, "owned", 0);
    for (size_t i = 0; !stated && i < plan->api->functions.count; i++) {
        const Function *function = plan->api->functions.items[i];
        const List *parameters = &function->signature->parameters;
        if (parameters->count == 1 && sounds_like_destroy(function->declared.name) &&
            item_type(plan, ((Parameter *)parameters->items[0])->type) == type)
            stated = function->declared.name;
    }
    return stated;
}

static const char *ownership(Plan *plan, const Function *function, const BoundType *type) {
    if (!is_resource(type))
        return "";
    const char *name = function->declared.name,
               *parent = first_of_kind(plan, function, KIND_OPAQUE);
    bool creates =
        !mentions(name, "get addmem ") &&
        mentions(name, "create alloc import load open retain instantiate clone register ");
    const char *destroy = creates ? likely_destroy(plan, type) : NULL;
    if (destroy)
        return format(" nonnull owned(%s)", destroy);
    return parent ? format(" borrowed(%s)", parent) : " borrowed";
}

static const char *suggest_untyped(Plan *plan, const Function *function, const Parameter *parameter,
                                   const Type *pointee) {
    const char *name = function->declared.name, *sizer = format("%sSize", name);
    const char *size =
        nearest(plan, &function->signature->parameters, parameter, SIZE_NAMES, false);
    const char *selector = first_of_kind(plan, function, KIND_ENUM);
    bool is_out =
        !type_is_const(pointee) && (reads_out(function) || mentions(parameter->name, "dst out "));
    const char *direction = is_out ? "out" : input(pointee);
    EACH(Function, other, plan->api->functions) {
        if (is_out && equal(other->declared.name, sizer))
            return format("out size_from(%s)", sizer);
    }
    if (selector && mentions(name, "attribute handle "))
        return format("%s chosen_by(%s)", direction, selector);
    if (size)
        return format("%s bytes(%s)%s", direction, size,
                      is_out && is_byte(type_resolve(pointee)) ? " text" : "");
    return format("%s address", input(pointee));
}

static const char *suggest_typed(Plan *plan, const Function *function, const Parameter *parameter,
                                 const Type *pointee) {
    const List *parameters = &function->signature->parameters;
    const BoundType *type = item_type(plan, pointee);
    const char *name = parameter->name;
    bool is_plural =
        (ends_with(name, "s") && !mentions(name, "params flags status props bytes ")) ||
        mentions(name, "array list data ");
    bool is_length = is_count(type) && mentions(name, COUNT_NAMES);
    const char *count =
        is_plural && !is_length ? nearest(plan, parameters, parameter, COUNT_NAMES, true) : NULL;
    if (type_is_const(pointee))
        return count ? format("in count(%s)", count) : "in";
    if (count && reads_out(function)) {
        bool is_query = !nearest(plan, parameters, parameter, COUNT_NAMES, false);
        return format("out count(%s)%s%s", count, is_query ? " query" : "",
                      type ? ownership(plan, function, type) : "");
    }
    if (count)
        return format("in unconst count(%s)", count);
    if (type && type->kind == KIND_STRUCT && !reads_out(function) &&
        parameter != parameters->items[0])
        return "in unconst";
    return format("out%s", type ? ownership(plan, function, type) : "");
}

const char *suggest_for_parameter(Plan *plan, const Function *function,
                                  const Parameter *parameter) {
    const Type *pointee = pointee_of(plan, parameter->type);
    const BoundType *type = value_type(plan, parameter->type);
    if (callback_signature(parameter->type)) {
        const char *context = first_of_kind(plan, function, KIND_ADDRESS);
        return context ? format("callback(%s) once", context) : "callback during_call";
    }
    if (type && is_resource(type) && sounds_like_destroy(function->declared.name))
        return type->kind == KIND_OPAQUE ? "destroys" : "releases";
    if (!pointee || is_string(parameter->type))
        return NULL;
    if (type_resolve(pointee)->kind == TYPE_VOID || is_byte(type_resolve(pointee)))
        return suggest_untyped(plan, function, parameter, pointee);
    if (mentions(parameter->name, "kernelparams "))
        return "in unconst kernel_params";
    return suggest_typed(plan, function, parameter, pointee);
}

const char *suggest_for_field(Plan *plan, const BoundType *owner, const Field *field,
                              bool is_union_arm) {
    const Type *pointee = pointee_of(plan, field->c_type);
    if (callback_signature(field->c_type))
        return "callback(userData)";
    if (!pointee)
        return is_union_arm ? "when(type, ENUMERATOR)" : NULL;
    if (!value_type(plan, pointee))
        return owner->kind == KIND_CALLBACK ? "context" : format("%s address", input(pointee));
    for (size_t i = 0; owner->record && i < owner->record->members.count; i++) {
        const Member *member = owner->record->members.items[i];
        if (member->name && is_count(value_type(plan, member->type)) &&
            mentions(member->name, COUNT_NAMES))
            return format("%s count(%s)", input(pointee), member->name);
    }
    return owner->record ? format("%s or_one", input(pointee)) : input(pointee);
}

const char *suggest_for_choice(const char *enumerator) {
    if (ends_with(enumerator, "_MAX") || mentions(enumerator, "_num_ "))
        return "none";
    return mentions(enumerator, "_size _addr _mem_current _mem_high ") ? "type(uint64)"
                                                                       : "type(int32)";
}
