/* Compares enumerators and macros. They share one namespace: a name may turn from one into the
 * other, or move between enums. */
#include "diff/comparison.h"

#include "support/memory.h"
#include "support/terms.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *text; /* in decimal */
    Excerpt excerpt;
    const Tag *owner; /* null for a macro */
    const char *alias_of;
    bool is_in_scope, is_sentinel, deprecated;
} Value;

typedef struct {
    List list;
    Map by_name;
} Values;

/* CU_LIMIT_MAX, cudaDevAttrMax, CU_CTX_FLAGS_MASK, CU_JIT_NUM_OPTIONS */
static bool has_sentinel_name(const char *name) {
    static const char *const ENDINGS[] = {"_MAX",  "Max",  "_COUNT", "Count", "_LAST",     "Last",
                                          "_MASK", "Mask", "_END",   "End",   "_SENTINEL", "_NUM"};
    name = format("_%s", name);
    for (size_t index = 0; index < sizeof ENDINGS / sizeof *ENDINGS; index++)
        if (ends_with(name, ENDINGS[index]))
            return true;
    return ends_with(copy_bytes(name, (size_t)(strrchr(name, '_') - name)), "_NUM");
}

/* Enums often end with INT32_MAX just to fix their size. */
static int64_t greatest_value(const Enum *enumeration) {
    int64_t greatest = INT64_MIN;
    EACH(Enumerator, enumerator, enumeration->enumerators)
        if (enumerator->value > greatest && enumerator->value != INT32_MAX)
            greatest = enumerator->value;
    return greatest;
}

static void add_value(Values *values, Value value) {
    if (map_get(&values->by_name, value.name))
        return;
    Value *copy = NEW(Value);
    *copy = value;
    list_add(&values->list, copy);
    map_put(&values->by_name, value.name, copy);
}

static void add_enumerators(Values *values, const Side *side, const Tag *tag) {
    const Enum *enumeration = tag->type->enumeration;
    int64_t greatest = greatest_value(enumeration);
    EACH(Enumerator, enumerator, enumeration->enumerators) {
        const char *text = integer_text(enumerator->value, !enumeration->is_signed);
        add_value(
            values,
            (Value){.name = enumerator->name,
                    .text = text,
                    .excerpt = {format("%s = %s", enumerator->name, text), enumerator->location},
                    .owner = tag,
                    .is_in_scope = tag->is_queued || is_in_named_header(side, tag->declared),
                    .is_sentinel =
                        enumerator->value == greatest &&
                        (has_sentinel_name(enumerator->name) || mentions(enumerator->name, "num")),
                    .deprecated = enumerator->deprecated});
    }
}

static Values values_of(const Side *side) {
    Values values = {0};
    EACH(Tag, tag, side->tags)
        if (tag->type->kind == TYPE_ENUM)
            add_enumerators(&values, side, tag);
    EACH(Constant, constant, side->api->constants) {
        const char *name = constant->declared.name;
        const char *text = integer_text(constant->value, constant->is_unsigned);
        if (is_in_named_header(side, &constant->declared) && !is_release_constant(name))
            add_value(&values, (Value){.name = name,
                                       .text = text,
                                       .excerpt = {format("#define %s %s", name, text),
                                                   constant->declared.location},
                                       .alias_of = constant->alias_of,
                                       .is_in_scope = true,
                                       .is_sentinel = has_sentinel_name(name)});
    }
    return values;
}

/* The enumerators of an added or removed enum are covered by its finding, if it has a name. */
static bool needs_own_finding(const Value *value) {
    return value->is_in_scope && (!value->owner || value->owner->partner || !value->owner->name);
}

static bool is_unchanged_alias(const Values *old_values, const Values *new_values, const Value *old,
                               const Value *new) {
    if (!old->alias_of || !new->alias_of || !equal(old->alias_of, new->alias_of))
        return false;
    const Value *target = map_get(&old_values->by_name, old->alias_of);
    return target && target != old && target->is_in_scope &&
           map_get(&new_values->by_name, new->alias_of);
}

static const char *membership(const char *verb, const Value *value) {
    return value->owner && value->owner->name && !value->owner->part
               ? format("%s %s", verb, value->owner->name)
               : copy_bytes(verb, strcspn(verb, " "));
}

void compare_values(Comparison *comparison) {
    Values old_values = values_of(&comparison->old);
    Values new_values = values_of(&comparison->new);
    EACH(Value, old, old_values.list) {
        const Value *new = map_get(&new_values.by_name, old->name);
        Subject subject = {old->name, .old = old->excerpt};
        if (new == NULL && needs_own_finding(old))
            add_finding(comparison, old->owner ? ENUMERATOR_REMOVED : CONSTANT_REMOVED, subject,
                        membership("removed from", old));
        if (!new || !old->is_in_scope)
            continue;
        subject.new = new->excerpt;
        compare_deprecation(comparison, subject, old->deprecated, new->deprecated);
        if (!equal(old->text, new->text) && (old->owner || !is_version_macro(old->name)) &&
            !is_unchanged_alias(&old_values, &new_values, old, new))
            add_finding(comparison,
                        old->is_sentinel && new->is_sentinel ? SENTINEL_MOVED : VALUE_CHANGED,
                        subject, format("%s becomes %s", old->text, new->text));
    }
    EACH(Value, new, new_values.list)
        if (!map_get(&old_values.by_name, new->name) && needs_own_finding(new))
            add_finding(comparison, new->owner ? ENUMERATOR_ADDED : CONSTANT_ADDED,
                        (Subject){new->name, .new = new->excerpt}, membership("added to", new));
}
