#include "suggest/subject.h"

#include "suggest/terms.h"

#include <stdlib.h>

const List *parameters_of(const Function *function) {
    return &function->signature->parameters;
}

Subject subject_at(Plan *plan, const Function *function, size_t position) {
    const Parameter *parameter = parameters_of(function)->items[position];
    const Type *pointee = pointee_of(plan, parameter->type);
    return (Subject){.plan = plan,
                     .function = function,
                     .parameter = parameter,
                     .pointee = pointee,
                     .type = item_type(plan, pointee ? pointee : parameter->type),
                     .name = parameter->name,
                     .position = (int)position};
}

Subject result_subject(Plan *plan, const Function *function, const Parameter *result) {
    return (Subject){.plan = plan,
                     .function = function,
                     .parameter = result,
                     .pointee = result->type->target,
                     .type = item_type(plan, result->type->target),
                     .name = result->name,
                     .position = -1};
}

Subject best_other(const Subject *own, int (*score)(const Subject *, const Subject *)) {
    Subject best = {0};
    int best_score = 0;
    for (size_t i = 0; i < parameters_of(own->function)->count; i++) {
        Subject other = subject_at(own->plan, own->function, i);
        int its_score = other.position == own->position || !*other.name ? 0 : score(own, &other);
        if (its_score > best_score) {
            best = other;
            best_score = its_score;
        }
    }
    return best;
}

bool does(const Subject *own, const char *verbs) {
    return mentions(own->function->declared.name, verbs);
}

bool has_kind(const Subject *own, Kind kind) {
    return own->type && own->type->kind == kind;
}

bool is_writable(const Subject *own) {
    return own->pointee && !type_is_const(own->pointee);
}

bool points_at_void(const Subject *own) {
    return own->pointee && type_resolve(own->pointee)->kind == TYPE_VOID;
}

const char *input_words(const Subject *own) {
    return is_writable(own) ? "in unconst" : "in";
}

int affinity(const Subject *own, const Subject *other) {
    return 1000 * (1 + shared_terms(own->name, other->name)) -
           2 * abs(other->position - own->position) + (other->position > own->position);
}

int as_size(const Subject *own, const Subject *other) {
    return is_count(other->type) && sounds_like_size(other->name) ? affinity(own, other) : 0;
}

int as_handle(const Subject *own, const Subject *other) {
    (void)own;
    return has_kind(other, KIND_OPAQUE) && !other->pointee;
}
