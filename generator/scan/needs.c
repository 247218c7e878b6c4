#include "scan/needs.h"

#include "support/memory.h"
#include "support/text.h"

#include <limits.h>
#include <string.h>

/* A use, and whether each of the lexicon's releases has it. */
typedef struct {
    Location location;
    const char *name, *header;
    bool *is_in;
} Requirement;

/* The name that programs know a struct by: CUfoo and not CUfoo_v1 or CUfoo_st. */
static const char *public_name(const Catalog *catalog, const Record *record) {
    EACH(Typedef, alias, catalog->api->typedefs) {
        if (alias->type->record != record)
            continue;
        const char *name = alias->declared.name;
        const Entry *plain = find_entry(catalog, copy_bytes(name, length_without_version(name)));
        return plain && plain->type && type_resolve(plain->type)->record == record ? plain->name
                                                                                   : name;
    }
    return record->declared.name;
}

/* False if the word is no member after all. */
static bool resolve_member(Requirement *requirement, Usage *usage, const Use *use) {
    const Record **structs = structs_of_member(usage, use);
    if (!structs)
        return false;
    const List *catalogs = &usage->lexicon->catalogs;
    size_t newest = catalogs->count - 1;
    while (!structs[newest])
        newest--;
    const char *owner = public_name(catalogs->items[newest], structs[newest]);
    /* A release may have the member although it lacks the function that led us to its struct. */
    EACH(Catalog, catalog, *catalogs) {
        const Entry *entry = find_entry(catalog, owner);
        requirement->is_in[catalog_index] =
            structs[catalog_index] ||
            (entry && entry->type && follow_members(entry->type, use->name));
    }
    requirement->header = structs[newest]->declared.header;
    requirement->name = format(
        "%s.%s", *owner == '{' ? copy_bytes(owner + 1, strlen(owner) - 2) : owner, use->name);
    return true;
}

/* A release has the public name cuFoo_v2 only if it declares it, and not if that is merely the
 * symbol behind cuFoo. A name that was never public counts wherever it is a symbol. */
static void resolve_name(Requirement *requirement, const Lexicon *lexicon) {
    const Entry *known = map_get(&lexicon->entries, requirement->name);
    requirement->header = known->header;
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Entry *entry = find_entry(catalog, requirement->name);
        requirement->is_in[catalog_index] =
            entry && (entry->kind != ENTRY_SYMBOL || known->kind == ENTRY_SYMBOL);
    }
}

static bool is_repeat(const List *requirements, const Requirement *requirement) {
    for (size_t i = requirements->count; i > 0; i--) {
        const Requirement *other = requirements->items[i - 1];
        if (other->location.file != requirement->location.file ||
            other->location.line != requirement->location.line)
            break;
        if (equal(other->name, requirement->name))
            return true;
    }
    return false;
}

/* Lists of Requirement, by library. */
static Map collect_requirements(Usage *usage) {
    const Lexicon *lexicon = usage->lexicon;
    Map by_library = {0};
    EACH(char, library, lexicon->libraries) {
        map_put(&by_library, library, NEW(List));
    }
    EACH(Use, use, usage->uses) {
        Requirement *requirement = NEW(Requirement);
        *requirement = (Requirement){use->location, use->name,
                                     .is_in = allocate(lexicon->catalogs.count * sizeof(bool))};
        if (!use->is_member)
            resolve_name(requirement, lexicon);
        else if (!resolve_member(requirement, usage, use))
            continue;
        const char *library = map_get(&lexicon->library_of_header, requirement->header);
        if (library && !is_repeat(map_get(&by_library, library), requirement))
            list_add(map_get(&by_library, library), requirement);
    }
    return by_library;
}

static size_t first_index(const Requirement *requirement) {
    size_t index = 0;
    while (!requirement->is_in[index])
        index++;
    return index;
}

static bool has_all(const List *requirements, size_t index) {
    EACH(Requirement, requirement, *requirements) {
        if (!requirement->is_in[index])
            return false;
    }
    return true;
}

/* The oldest release that has everything. If none has, the one that brought the newest name. */
static size_t needed_index(const List *requirements, size_t release_count) {
    size_t newest = 0;
    EACH(Requirement, requirement, *requirements) {
        newest = first_index(requirement) > newest ? first_index(requirement) : newest;
    }
    for (size_t index = newest; index < release_count; index++)
        if (has_all(requirements, index))
            return index;
    return newest;
}

static Reason *reason_at(const List *catalogs, size_t index, const Requirement *requirement,
                         int at_most) {
    const Api *api = ((Catalog *)catalogs->items[index])->api;
    Reason *reason = NEW(Reason);
    *reason =
        (Reason){requirement->location, requirement->name, format("%d.%d", api->major, api->minor),
                 release_number(api->major, api->minor) > at_most};
    return reason;
}

static void add_reasons(Need *need, const List *catalogs, size_t needed,
                        const Requirement *requirement, int at_most) {
    size_t start = needed, end = catalogs->count;
    while (start && (requirement->is_in[start - 1] || !requirement->is_in[start]))
        start--;
    Reason *added = reason_at(catalogs, start, requirement, at_most);
    if (start && (start == needed || added->is_too_new))
        list_add(&need->added, added);
    while (!requirement->is_in[end - 1])
        end--;
    if (end < catalogs->count)
        list_add(&need->removed, reason_at(catalogs, end, requirement, INT_MAX));
}

List find_needs(Usage *usage, int at_most) {
    const List *catalogs = &usage->lexicon->catalogs;
    Map by_library = collect_requirements(usage);
    List needs = {0};
    EACH(char, library, usage->lexicon->libraries) {
        const List *requirements = map_get(&by_library, library);
        if (!requirements->count)
            continue;
        size_t needed = needed_index(requirements, catalogs->count);
        const Reason *overall = reason_at(catalogs, needed, requirements->items[0], at_most);
        Need *need = NEW(Need);
        *need = (Need){library, overall->release, .is_oldest = !needed,
                       .is_too_new = overall->is_too_new,
                       .has_conflict = !has_all(requirements, needed)};
        EACH(Requirement, requirement, *requirements) {
            add_reasons(need, catalogs, needed, requirement, at_most);
        }
        list_add(&needs, need);
    }
    return needs;
}
