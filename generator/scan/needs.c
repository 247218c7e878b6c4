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
} Demand;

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
static bool resolve_member(Demand *demand, Usage *usage, const Use *use) {
    const Record **structs = structs_of_member(usage, use);
    if (!structs)
        return false;
    const List *catalogs = &usage->lexicon->catalogs;
    size_t newest = catalogs->count - 1;
    while (!structs[newest])
        newest--;
    const char *owner = public_name(catalogs->items[newest], structs[newest]);
    /* The member may be older than the names through which it was found. */
    EACH(Catalog, catalog, *catalogs) {
        const Entry *entry = find_entry(catalog, owner);
        demand->is_in[catalog_index] =
            structs[catalog_index] ||
            (entry && entry->type && follow_members(entry->type, use->name));
    }
    demand->header = structs[newest]->declared.header;
    demand->name = format("%s.%s", *owner == '{' ? copy_bytes(owner + 1, strlen(owner) - 2) : owner,
                          use->name);
    return true;
}

/* Once a release has a function of this name, a symbol of the same name is no substitute. */
static void resolve_name(Demand *demand, const Lexicon *lexicon) {
    const Entry *known = map_get(&lexicon->entries, demand->name);
    demand->header = known->header;
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Entry *entry = find_entry(catalog, demand->name);
        demand->is_in[catalog_index] =
            entry && (entry->kind != ENTRY_SYMBOL || known->kind == ENTRY_SYMBOL);
    }
}

static bool is_repeat(const List *demands, const Demand *demand) {
    for (size_t i = demands->count; i > 0; i--) {
        const Demand *other = demands->items[i - 1];
        if (other->location.file != demand->location.file ||
            other->location.line != demand->location.line)
            break;
        if (equal(other->name, demand->name))
            return true;
    }
    return false;
}

/* Lists of Demand, by library. */
static Map collect_demands(Usage *usage) {
    const Lexicon *lexicon = usage->lexicon;
    Map by_library = {0};
    EACH(char, library, lexicon->libraries) {
        map_put(&by_library, library, NEW(List));
    }
    EACH(Use, use, usage->uses) {
        Demand *demand = NEW(Demand);
        *demand = (Demand){use->location, use->name,
                           .is_in = allocate(lexicon->catalogs.count * sizeof(bool))};
        if (!use->is_member)
            resolve_name(demand, lexicon);
        else if (!resolve_member(demand, usage, use))
            continue;
        const char *library = map_get(&lexicon->library_of_header, demand->header);
        if (library && !is_repeat(map_get(&by_library, library), demand))
            list_add(map_get(&by_library, library), demand);
    }
    return by_library;
}

static size_t first_index(const Demand *demand) {
    size_t index = 0;
    while (!demand->is_in[index])
        index++;
    return index;
}

static bool has_all(const List *demands, size_t index) {
    EACH(Demand, demand, *demands) {
        if (!demand->is_in[index])
            return false;
    }
    return true;
}

/* The oldest release that has everything. If none has, the one that brought the newest name. */
static size_t needed_index(const List *demands, size_t release_count) {
    size_t newest = 0;
    EACH(Demand, demand, *demands) {
        newest = first_index(demand) > newest ? first_index(demand) : newest;
    }
    for (size_t index = newest; index < release_count; index++)
        if (has_all(demands, index))
            return index;
    return newest;
}

static Reason *reason_at(const List *catalogs, size_t index, const Demand *demand, int at_most) {
    const Api *api = ((Catalog *)catalogs->items[index])->api;
    Reason *reason = NEW(Reason);
    *reason = (Reason){demand->location, demand->name, format("%d.%d", api->major, api->minor),
                       release_number(api->major, api->minor) > at_most};
    return reason;
}

static void add_reasons(Need *need, const List *catalogs, size_t needed, const Demand *demand,
                        int at_most) {
    size_t start = needed, end = catalogs->count;
    while (start && (demand->is_in[start - 1] || !demand->is_in[start]))
        start--;
    Reason *added = reason_at(catalogs, start, demand, at_most);
    if (start && (start == needed || added->is_too_new))
        list_add(&need->added, added);
    while (!demand->is_in[end - 1])
        end--;
    if (end < catalogs->count)
        list_add(&need->removed, reason_at(catalogs, end, demand, INT_MAX));
}

List find_needs(Usage *usage, int at_most) {
    const List *catalogs = &usage->lexicon->catalogs;
    Map by_library = collect_demands(usage);
    List needs = {0};
    EACH(char, library, usage->lexicon->libraries) {
        const List *demands = map_get(&by_library, library);
        if (!demands->count)
            continue;
        size_t needed = needed_index(demands, catalogs->count);
        const Reason *overall = reason_at(catalogs, needed, demands->items[0], at_most);
        Need *need = NEW(Need);
        *need =
            (Need){library, overall->release, .is_oldest = !needed,
                   .is_too_new = overall->is_too_new, .has_conflict = !has_all(demands, needed)};
        EACH(Demand, demand, *demands) {
            add_reasons(need, catalogs, needed, demand, at_most);
        }
        list_add(&needs, need);
    }
    return needs;
}
