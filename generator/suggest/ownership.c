/* Guesses who destroys a handle. */
#include "suggest/view.h"

#include "plan/names.h"
#include "suggest/sounds.h"
#include "support/text.h"

#include <string.h>

static int as_parent(const ParameterView *own, const ParameterView *other) {
    bool is_memory = !other->pointee && other->type && is_resource(other->type);
    return 2 * as_handle(own, other) + (is_memory || points_at_void(other));
}

/* ", a, b": the parameters of ours that `destroy` would be called with, or null if none fit. */
static const char *destroy_arguments(const ParameterView *own, const Function *destroy) {
    Text names = {0};
    for (size_t i = 0; i < parameters_of(destroy)->count; i++) {
        const BoundType *wanted =
            item_type(own->plan, ((Parameter *)parameters_of(destroy)->items[i])->type);
        wanted = wanted ? wanted : view_at(own->plan, destroy, i).type;
        const char *name = wanted == own->type ? own->name : NULL;
        EACH(Parameter, ours, *parameters_of(own->function)) {
            if (!name && wanted && value_type(own->plan, ours->type) == wanted)
                name = parameter_name(ours, ours_index);
        }
        if (!name)
            return NULL;
        text_format(&names, ", %s", name);
    }
    return text_string(&names);
}

static const char *likely_destroy(const ParameterView *own) {
    const char *name = own->function->declared.name, *itself = format(", %s", own->name);
    const char *usual = word_argument(own->type->rule, WORD_OWNED, 0), *best = usual;
    int best_score = 0;
    EACH(Function, other, own->plan->api->functions) {
        const char *destroy = other->declared.name;
        const char *arguments = may_destroy(destroy) ? destroy_arguments(own, other) : NULL;
        bool undoes_retain = does(own, "retain") && mentions(destroy, "release");
        if (!arguments ||
            (!strstr(format("%s,", arguments), format("%s,", itself)) && !undoes_retain))
            continue;
        /* Each word that only the other name has counts against it. */
        int score = 100 + 4 * shared_terms(destroy, name) - 2 * shared_terms(destroy, destroy) +
                    (usual && equal(usual, destroy));
        if (score > best_score) {
            best = format("%s%s", destroy, equal(arguments, itself) ? "" : arguments);
            best_score = score;
        }
    }
    return best;
}

/* " as(Type)" if the destroy function takes its address as a handle of that type. */
static const char *type_in_destroy(const ParameterView *own, const char *destroy) {
    const char *name = copy_bytes(destroy, identifier_length(destroy));
    List rules = rules_of_parts(own->plan->rules, own->plan->release, name);
    EACH(Rule, rule, rules) {
        if (has_kind(own, KIND_ADDRESS) && has_word(rule, WORD_AS))
            return format(" as(%s)", word_argument(rule, WORD_AS, 0));
    }
    return "";
}

const char *guess_ownership(const ParameterView *own, bool is_one) {
    if (!own->type || !is_resource(own->type))
        return is_one && has_kind(own, KIND_STRING) ? " nonnull" : "";
    /* In doubt it is borrowed, because a leak does less harm than a double free. */
    bool creates = is_one && sounds_like_create(own->function->declared.name);
    const char *destroy = creates ? likely_destroy(own) : NULL;
    if (destroy) {
        const char *size = has_kind(own, KIND_OPAQUE) ? NULL : best_other(own, as_size).name;
        return format(" nonnull%s%s owned(%s)", size ? format("(%s)", size) : "",
                      type_in_destroy(own, destroy), destroy);
    }
    const char *parent = best_other(own, as_parent).name;
    bool is_nonnull = is_one && has_kind(own, KIND_OPAQUE) && !does(own, "current");
    return format("%s borrowed%s%s", is_nonnull ? " nonnull" : "",
                  parent ? format("(%s)", parent) : "",
                  parent && does(own, "add") ? " holds_arguments" : "");
}

/* Whether some function seems to make what `own` is. */
static bool is_created(const ParameterView *own) {
    EACH(Function, other, own->plan->api->functions) {
        if (!sounds_like_create(other->declared.name))
            continue;
        bool gives_one = value_type(own->plan, other->signature->result) == own->type;
        for (size_t i = 0; i < parameters_of(other)->count; i++) {
            ParameterView theirs = view_at(own->plan, other, i);
            gives_one |= is_writable(&theirs) && theirs.type == own->type;
        }
        if (gives_one)
            return true;
    }
    return false;
}

const char *guess_ending(const ParameterView *own) {
    const char *name = own->function->declared.name;
    if (!may_destroy(name) ||
        (!sounds_final(name) && has_kind(own, KIND_OPAQUE) && !is_created(own)))
        return NULL;
    bool is_counted = does(own, "release detach unref");
    if (points_at_void(own))
        return format("%s address releases", input_words(own));
    if (!has_kind(own, KIND_OPAQUE))
        return has_kind(own, KIND_SCALAR) && !own->pointee ? "releases" : NULL;
    return own->pointee ? "inout destroys" : is_counted ? "releases" : "destroys";
}
