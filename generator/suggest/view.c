#include "suggest/view.h"

#include "plan/names.h"
#include "suggest/sounds.h"
#include "support/text.h"

#include <stdlib.h>

const List *parameters_of(const Function *function) {
    return &function->signature->parameters;
}

ParameterView view_at(Plan *plan, const Function *function, size_t position) {
    const Parameter *parameter = parameters_of(function)->items[position];
    const Type *pointee = pointee_of(plan, parameter->type);
    return (ParameterView){.plan = plan,
                           .function = function,
                           .parameter = parameter,
                           .pointee = pointee,
                           .type = item_type(plan, pointee ? pointee : parameter->type),
                           .name = parameter_name(parameter, position),
                           .position = (int)position};
}

ParameterView result_view(Plan *plan, const Function *function, const Parameter *result) {
    return (ParameterView){.plan = plan,
                           .function = function,
                           .parameter = result,
                           .pointee = result->type->target,
                           .type = item_type(plan, result->type->target),
                           .name = result->name,
                           .position = -1};
}

ParameterView best_other(const ParameterView *own,
                         int (*score)(const ParameterView *, const ParameterView *)) {
    ParameterView best = {0};
    int best_score = 0;
    for (size_t i = 0; i < parameters_of(own->function)->count; i++) {
        ParameterView other = view_at(own->plan, own->function, i);
        int its_score = other.position == own->position ? 0 : score(own, &other);
        if (its_score > best_score) {
            best = other;
            best_score = its_score;
        }
    }
    return best;
}

bool does(const ParameterView *own, const char *verbs) {
    return mentions(own->function->declared.name, verbs);
}

bool has_kind(const ParameterView *own, Kind kind) {
    return own->type && own->type->kind == kind;
}

bool is_writable(const ParameterView *own) {
    return own->pointee && !type_is_const(own->pointee);
}

bool points_at_void(const ParameterView *own) {
    return own->pointee && type_resolve(own->pointee)->kind == TYPE_VOID;
}

const char *input_words(const ParameterView *own) {
    return is_writable(own) ? "in unconst" : "in";
}

const char *safe_direction(const ParameterView *own) {
    bool is_source = does(own, "set") || mentions(own->name, "src source in input") ||
                     (is_buffer(*own) && does(own, "write send"));
    return is_writable(own) && !is_source ? "inout" : input_words(own);
}

int affinity(const ParameterView *own, const ParameterView *other) {
    return 1000 * (1 + shared_terms(own->name, other->name)) -
           2 * abs(other->position - own->position) + (other->position > own->position);
}

bool is_buffer(ParameterView view) {
    return view.pointee && (points_at_void(&view) || is_byte(type_resolve(view.pointee)));
}

bool may_be_length(const ParameterView *own) {
    return is_count(own->type) && !own->pointee &&
           (*own->parameter->name ? sounds_like_count(own->name) || sounds_like_size(own->name)
                                  : equal(type_declare(own->parameter->type, ""), "size_t"));
}

int as_size(const ParameterView *own, const ParameterView *other) {
    bool is_size = sounds_like_size(other->name) ||
                   (equal(other->name, "count") && does(own, "memset memcpy memmove"));
    bool follows = other->position == own->position + 1;
    if (!is_count(other->type) || !(is_size || (follows && may_be_length(other))))
        return 0;
    /* In `dst, capacity, src, size`, the size after another buffer is that one's. */
    bool is_taken = !follows && other->position > 0 && !shared_terms(own->name, other->name) &&
                    is_buffer(view_at(own->plan, own->function, (size_t)other->position - 1)) &&
                    other->position != own->position + 2;
    return is_taken ? 0 : affinity(own, other) + 500 * follows;
}

int as_handle(const ParameterView *own, const ParameterView *other) {
    (void)own;
    return has_kind(other, KIND_OPAQUE) && !other->pointee;
}
