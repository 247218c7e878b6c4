/* Decides which old struct, union or enum is which new one. Tags get renamed, so typedefs count
 * first. What is left unpaired here may still be paired by its place in a declaration. */
#include "diff/comparison.h"

#include "manifest/manifest.h"
#include "support/memory.h"

#include <inttypes.h>

static const void *address_of(const Type *type) {
    return type->kind == TYPE_RECORD ? (const void *)type->record : type->enumeration;
}

Tag *tag_of(const Side *side, const Type *type) {
    bool is_tag = type->kind == TYPE_RECORD || type->kind == TYPE_ENUM;
    return is_tag ? map_get(&side->tag_by_address, address_key(address_of(type))) : NULL;
}

const Type *without_pointers(const Type *type) {
    while (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        type = type->target;
    return type;
}

static void add_tag(Side *side, Type type, const Declaration *declared) {
    Tag *tag = NEW(Tag);
    *tag = (Tag){.type = new_type(type),
                 .declared = declared,
                 .name = is_untagged(declared) ? NULL : declared->name};
    list_add(&side->tags, tag);
    map_put(&side->tag_by_address, address_key(address_of(&type)), tag);
}

/* CUfoo rather than CUfoo_v1, where both are the same type. */
static const char *public_name(const Side *side, const Typedef *alias) {
    const char *name = alias->declared.name;
    const Typedef *plain = map_get(&side->typedefs, copy_bytes(name, length_without_version(name)));
    bool is_same = plain && tag_of(side, type_resolve(plain->type)) == tag_of(side, alias->type);
    return is_same ? plain->declared.name : name;
}

void index_side(Side *side, const Api *api) {
    side->api = api;
    EACH(char, header, api->headers)
        map_put(&side->headers, header, header);
    EACH(Typedef, alias, api->typedefs)
        map_put(&side->typedefs, alias->declared.name, alias);
    EACH(Record, record, api->records)
        add_tag(side, (Type){.kind = TYPE_RECORD, .record = record}, &record->declared);
    EACH(Enum, enumeration, api->enums)
        add_tag(side, (Type){.kind = TYPE_ENUM, .enumeration = enumeration},
                &enumeration->declared);
    EACH(Typedef, alias, api->typedefs) {
        Tag *tag = tag_of(side, alias->type);
        if (tag && !tag->has_typedef && !alias->is_macro) {
            tag->name = public_name(side, alias);
            tag->has_typedef = true;
        }
    }
    EACH(Typedef, alias, api->typedefs) {
        Tag *tag = tag_of(side, without_pointers(alias->type));
        if (tag && !tag->has_typedef && !alias->is_macro) {
            tag->name = alias->declared.name;
            tag->has_typedef = true;
        }
    }
}

bool pair_tags(Tag *old, Tag *new) {
    if (!old || !new || old->type->kind != new->type->kind)
        return false;
    if (!old->partner && !new->partner) {
        old->partner = new;
        new->partner = old;
    }
    return old->partner == new;
}

static void pair_by_typedef(Comparison *comparison, const Type *(*reach)(const Type *)) {
    EACH(Typedef, old, comparison->old.api->typedefs) {
        const Typedef *new = map_get(&comparison->new.typedefs, old->declared.name);
        if (new)
            pair_tags(tag_of(&comparison->old, reach(old->type)),
                      tag_of(&comparison->new, reach(new->type)));
    }
}

/* `keys_of` gives a List of texts; types that share one are paired. */
static void pair_by_key(Comparison *comparison, List (*keys_of)(const Tag *)) {
    Map unpaired = {0};
    EACH(Tag, tag, comparison->new.tags) {
        List keys = tag->partner ? (List){0} : keys_of(tag);
        EACH(char, key, keys)
            map_put(&unpaired, key, tag);
    }
    EACH(Tag, tag, comparison->old.tags) {
        List keys = tag->partner ? (List){0} : keys_of(tag);
        EACH(char, key, keys)
            pair_tags(tag, map_get(&unpaired, key));
    }
}

static List tag_key(const Tag *tag) {
    List keys = {0};
    if (!is_untagged(tag->declared))
        list_add(&keys, tag->declared->name);
    return keys;
}

static List enumerator_keys(const Tag *tag) {
    List keys = {0};
    if (tag->type->kind == TYPE_ENUM)
        EACH(Enumerator, enumerator, tag->type->enumeration->enumerators)
            list_add(&keys, enumerator->name);
    return keys;
}

static List members_key(const Tag *tag) {
    List keys = {0};
    if (tag->type->kind != TYPE_RECORD || !tag->type->record->members.count || !tag->name ||
        tag->has_typedef)
        return keys;
    Text key = {0};
    text_format(&key, "%" PRId64, tag->type->record->size);
    EACH(Member, member, tag->type->record->members)
        text_format(&key, " %s %" PRId64 " %d", member->name, member->bit_offset,
                    type_resolve(member->type)->kind);
    list_add(&keys, text_string(&key));
    return keys;
}

/* Two old types may have become one, which keeps the tag of the one that is still unpaired. */
static void pair_merged(Comparison *comparison) {
    Map by_tag = {0};
    EACH(Tag, tag, comparison->new.tags)
        if (!is_untagged(tag->declared))
            map_put(&by_tag, type_declare(tag->type, ""), tag);
    EACH(Tag, tag, comparison->old.tags)
        if (!tag->partner)
            tag->partner = map_get(&by_tag, type_declare(tag->type, ""));
}

void pair_by_name(Comparison *comparison) {
    pair_by_typedef(comparison, without_pointers);
    pair_by_key(comparison, tag_key);
    pair_by_typedef(comparison, type_resolve);
    pair_by_key(comparison, enumerator_keys);
    pair_merged(comparison);
}

void pair_by_content(Comparison *comparison) {
    pair_by_key(comparison, members_key);
}
