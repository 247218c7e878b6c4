/* Runs a comparison, and handles named types: typedefs, structs, unions and enums. */
#include "diff/compare.h"

#include "diff/comparison.h"
#include "support/memory.h"

#include <inttypes.h>

static bool is_callback(const Type *type) {
    type = type_resolve(type);
    return type_resolve(without_pointers(type))->kind == TYPE_FUNCTION;
}

static void compare_typedefs(Comparison *comparison, const Typedef *old, const Typedef *new) {
    Subject subject = {old->declared.name, NULL, typedef_excerpt(old), typedef_excerpt(new)};
    compare_deprecation(comparison, subject, old->declared.deprecated, new->declared.deprecated);
    int64_t before = old->alignment ? old->alignment : type_alignment(old->type);
    int64_t after = new->alignment ? new->alignment : type_alignment(new->type);
    if (!compare_types(comparison, subject, old->type, new->type))
        add_finding(comparison,
                    is_callback(old->type) && is_callback(new->type) ? SIGNATURE_CHANGED
                                                                     : TYPE_CHANGED,
                    subject, type_change(old->type, new->type));
    else if (old->alignment != new->alignment && before != after)
        add_finding(comparison, ALIGNMENT_CHANGED, subject,
                    format("its alignment goes from %" PRId64 " to %" PRId64, before, after));
}

static void compare_tags(Comparison *comparison, const Tag *old, const Tag *new) {
    Subject subject = {old->name ? old->name : old->declared->name, old->part, tag_excerpt(old),
                       tag_excerpt(new)};
    compare_deprecation(comparison, subject, old->declared->deprecated, new->declared->deprecated);
    if (old->type->kind == TYPE_RECORD)
        compare_records(comparison, subject, old->type->record, new->type->record);
    else if (type_size(old->type) != type_size(new->type))
        add_finding(comparison, LAYOUT_CHANGED, subject,
                    format("its size goes from %" PRId64 " to %" PRId64, type_size(old->type),
                           type_size(new->type)));
}

/* Comparing one type may queue others. */
static void compare_queued_types(Comparison *comparison) {
    size_t typedefs = 0, tags = 0;
    while (typedefs < comparison->typedef_queue.count || tags < comparison->tag_queue.count) {
        if (typedefs < comparison->typedef_queue.count) {
            const Typedef *old = comparison->typedef_queue.items[typedefs++];
            compare_typedefs(comparison, old,
                             map_get(&comparison->new.typedefs, old->declared.name));
        } else {
            const Tag *old = comparison->tag_queue.items[tags++];
            compare_tags(comparison, old, old->partner);
        }
    }
    comparison->typedef_queue.count = comparison->tag_queue.count = 0;
}

static void compare_named_tags(Comparison *comparison) {
    EACH(Tag, tag, comparison->old.tags)
        if (tag->partner && is_in_named_header(&comparison->old, tag->declared))
            queue_tag(comparison, tag);
    compare_queued_types(comparison);
}

/* Typedefs of one side only that name the same thing, such as CUfoo and CUfoo_v1. */
typedef struct {
    List typedefs;
    const Tag *tag; /* the struct or enum that they name, if the other side lacks it too */
} Family;

static bool is_unmatched(const Side *side, const Side *other, const Typedef *alias) {
    return is_in_named_header(side, &alias->declared) &&
           !map_get(&other->typedefs, alias->declared.name);
}

static List unmatched_families(const Side *side, const Side *other) {
    List families = {0};
    Map by_root = {0};
    EACH(Typedef, alias, side->api->typedefs) {
        if (!is_unmatched(side, other, alias))
            continue;
        const Typedef *root = alias;
        while (root->type->kind == TYPE_TYPEDEF && is_unmatched(side, other, root->type->alias))
            root = root->type->alias;
        const Tag *tag = tag_of(side, root->type);
        tag = tag && !tag->partner ? tag : NULL;
        const char *key = tag ? address_key(tag) : address_key(root);
        Family *family = map_get(&by_root, key);
        if (!family) {
            family = NEW(Family);
            family->tag = tag;
            map_put(&by_root, key, family);
            list_add(&families, family);
        }
        list_add(&family->typedefs, alias);
    }
    return families;
}

static void report_type(Comparison *comparison, DiffRule rule, const char *name, Excerpt excerpt,
                        List other_names) {
    Subject subject = {.name = name};
    *(rule == TYPE_ADDED ? &subject.new : &subject.old) = excerpt;
    const char *detail = format("%s%s%s", rule == TYPE_ADDED ? "added" : "removed",
                                other_names.count ? ", with " : "", joined(&other_names, ", "));
    add_finding(comparison, rule, subject, detail)->other_names = other_names;
}

static void report_unmatched(Comparison *comparison, DiffRule rule, const Side *side,
                             const Side *other) {
    List families = unmatched_families(side, other);
    EACH(Family, family, families) {
        /* By name, so CUfoo comes before CUfoo_v1. */
        const Typedef *first = family->typedefs.items[0];
        List other_names = {0};
        EACH(Typedef, alias, family->typedefs)
            if (alias != first)
                list_add(&other_names, alias->declared.name);
        report_type(comparison, rule, first->declared.name,
                    family->tag ? tag_excerpt(family->tag) : typedef_excerpt(first), other_names);
    }
    EACH(Tag, tag, side->tags)
        if (!tag->partner && tag->name && !tag->has_typedef &&
            is_in_named_header(side, tag->declared) &&
            (tag->type->kind == TYPE_ENUM || tag->type->record->is_complete))
            report_type(comparison, rule, tag->name, tag_excerpt(tag), (List){0});
}

List compare_apis(const Api *old, const Api *new) {
    Comparison comparison = {0};
    index_side(&comparison.old, old);
    index_side(&comparison.new, new);
    pair_by_name(&comparison);
    EACH(Typedef, alias, old->typedefs)
        if (is_in_named_header(&comparison.old, &alias->declared) &&
            map_get(&comparison.new.typedefs, alias->declared.name))
            queue_typedef(&comparison, alias);
    compare_functions(&comparison);
    compare_variables(&comparison);
    compare_named_tags(&comparison);
    pair_by_content(&comparison);
    compare_named_tags(&comparison);
    report_unmatched(&comparison, TYPE_REMOVED, &comparison.old, &comparison.new);
    report_unmatched(&comparison, TYPE_ADDED, &comparison.new, &comparison.old);
    compare_values(&comparison);
    compare_untyped(&comparison);
    return distinct_findings(&comparison.findings);
}
