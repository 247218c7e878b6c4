/* Walks an old and a new type side by side, through typedefs. */
#include "diff/comparison.h"

#include <inttypes.h>

typedef struct {
    Comparison *comparison;
    Subject subject;
    int lost, gained; /* the deepest pointer level that lost or gained const, or -1 */
} Walk;

static bool walk_types(Walk *walk, const Type *old, const Type *new, int level);

const char *type_change(const Type *old, const Type *new) {
    return format("'%s' becomes '%s'", type_declare(old, ""), type_declare(new, ""));
}

/* The outermost typedef that both types go through, or null. */
static const Typedef *shared_typedef(const Type *old, const Type *new) {
    for (; old->kind == TYPE_TYPEDEF; old = old->alias->type)
        for (const Type *other = new; other->kind == TYPE_TYPEDEF; other = other->alias->type)
            if (equal(old->alias->declared.name, other->alias->declared.name))
                return old->alias;
    return NULL;
}

static bool is_const_above(const Type *type, const Typedef *shared) {
    while (!type->is_const && !equal(type->alias->declared.name, shared->declared.name))
        type = type->alias->type;
    return type->is_const;
}

static void walk_const(Walk *walk, const Type *old, const Type *new, int level) {
    const Typedef *shared = shared_typedef(old, new);
    if (type_is_const(old) == type_is_const(new) ||
        (shared && is_const_above(old, shared) == is_const_above(new, shared)))
        return;
    int *deepest = type_is_const(new) ? &walk->gained : &walk->lost;
    *deepest = level > *deepest ? level : *deepest;
}

static bool walk_tags(Walk *walk, const Type *old, const Type *new) {
    Tag *tag = tag_of(&walk->comparison->old, old);
    if (!pair_tags(tag, tag_of(&walk->comparison->new, new)))
        return false;
    if (!tag->name) {
        tag->name = walk->subject.name;
        tag->part = walk->subject.part;
    }
    queue_tag(walk->comparison, tag);
    return true;
}

/* The const of `old` and `new` themselves is the caller's to compare. */
static bool walk_types(Walk *walk, const Type *old, const Type *new, int level) {
    const Typedef *shared = shared_typedef(old, new);
    if (shared) {
        queue_typedef(walk->comparison, shared);
        return true;
    }
    old = type_resolve(old);
    new = type_resolve(new);
    if (old->kind != new->kind)
        return false;
    switch (old->kind) {
    case TYPE_POINTER:
        walk_const(walk, old->target, new->target, level + 1);
        return walk_types(walk, old->target, new->target, level + 1);
    case TYPE_ARRAY:
        return walk_types(walk, old->target, new->target, level) && old->length == new->length;
    case TYPE_FUNCTION:
        return compare_signatures(walk->comparison, walk->subject, old->signature, new->signature,
                                  &(Text){0});
    case TYPE_RECORD:
    case TYPE_ENUM:
        return walk_tags(walk, old, new);
    default:
        return equal(old->builtin, new->builtin);
    }
}

static const Type *item_type(const Type *type) {
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    return type;
}

static bool compare_use(Comparison *comparison, Subject subject, const Type *old, const Type *new,
                        bool is_passed) {
    Walk walk = {comparison, subject, .lost = -1, .gained = -1};
    /* A parameter's or a result's own const is no part of a function's type. */
    if (!is_passed)
        walk_const(&walk, item_type(old), item_type(new), 0);
    if (!walk_types(&walk, old, new, 0))
        return false;
    if (walk.lost >= 0)
        add_finding(comparison, CONST_LOST, subject, type_change(old, new));
    else if (walk.gained >= 0)
        add_finding(comparison, walk.gained > 1 ? CONST_GAINED_DEEP : CONST_GAINED, subject,
                    type_change(old, new));
    return true;
}

bool compare_types(Comparison *comparison, Subject subject, const Type *old, const Type *new) {
    return compare_use(comparison, subject, old, new, false);
}

static const char *parameter_label(const Parameter *parameter, size_t index) {
    return *parameter->name ? parameter->name : format("%zu", index + 1);
}

static Map parameters_by_name(const Signature *signature) {
    Map by_name = {0};
    EACH(Parameter, parameter, signature->parameters)
        if (*parameter->name)
            map_put(&by_name, parameter->name, parameter);
    return by_name;
}

static bool compare_parameter(Comparison *comparison, Subject subject, const char *label,
                              const Parameter *old, const Parameter *new, Text *differences) {
    bool is_same =
        compare_use(comparison, subject_within(subject, label), old->type, new->type, true);
    if (!is_same)
        add_clause(differences,
                   format("parameter %s: %s", label, type_change(old->type, new->type)));
    /* A plain pointer may have had any length, and older manifests record none. */
    bool is_resized = old->length && new->length && old->length != new->length;
    if (is_resized)
        add_clause(differences, format("parameter %s: its length goes from %" PRId64 " to %" PRId64,
                                       label, old->length, new->length));
    return is_same && !is_resized;
}

static void compare_in_place(Comparison *comparison, Subject subject, const Signature *old,
                             const Signature *new, Text *differences) {
    EACH(Parameter, before, old->parameters) {
        const Parameter *after = new->parameters.items[before_index];
        const char *label = parameter_label(before, before_index);
        if (compare_parameter(comparison, subject, label, before, after, differences) &&
            *before->name && *after->name && !equal(before->name, after->name))
            add_finding(comparison, PARAMETER_RENAMED, subject_within(subject, label),
                        format("%s is now called %s", before->name, after->name));
    }
}

static void compare_by_name(Comparison *comparison, Subject subject, const Signature *old,
                            const Signature *new, Text *differences) {
    Map old_names = parameters_by_name(old);
    Map new_names = parameters_by_name(new);
    size_t before_count = old->parameters.count;
    size_t after_count = new->parameters.count;
    add_clause(differences, before_count == after_count
                                ? "parameters change places"
                                : format("the number of parameters goes from %zu to %zu",
                                         before_count, after_count));
    EACH(Parameter, before, old->parameters) {
        const Parameter *after = map_get(&new_names, before->name);
        if (after)
            compare_parameter(comparison, subject, before->name, before, after, differences);
        else if (*before->name)
            add_clause(differences, format("loses %s", before->name));
    }
    EACH(Parameter, after, new->parameters)
        if (*after->name && !map_get(&old_names, after->name))
            add_clause(differences, format("gains %s", after->name));
}

static bool keeps_places(const Signature *old, const Signature *new) {
    if (old->parameters.count != new->parameters.count)
        return false;
    Map new_names = parameters_by_name(new);
    EACH(Parameter, before, old->parameters) {
        const Parameter *after = map_get(&new_names, before->name);
        if (after && after != new->parameters.items[before_index])
            return false;
    }
    return true;
}

bool compare_signatures(Comparison *comparison, Subject subject, const Signature *old,
                        const Signature *new, Text *differences) {
    size_t length = differences->length;
    if (!compare_use(comparison, subject_within(subject, "return"), old->result, new->result, true))
        add_clause(differences, format("result: %s", type_change(old->result, new->result)));
    if (keeps_places(old, new))
        compare_in_place(comparison, subject, old, new, differences);
    else
        compare_by_name(comparison, subject, old, new, differences);
    if (old->variadic != new->variadic)
        add_clause(differences, new->variadic ? "gains ..." : "loses ...");
    return differences->length == length;
}
