/* Decides which struct a word after a dot belongs to, from the best evidence that there is: the
 * variable's type, then the names that the file uses, then those that the whole tree uses. The last
 * is only for Python, where a struct often arrives in a file that never names its type. */
#include "scan/uses.h"

#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

bool is_distinctive(const char *member) {
    for (const char *letter = member + 1; *member && *letter; letter++)
        if (isupper((unsigned char)*letter))
            return true;
    return false;
}

static const Record *by_variable(const Catalog *catalog, const Access *access) {
    const Entry *base = access->base_type ? find_entry(catalog, access->base_type) : NULL;
    if (!base || !base->type)
        return NULL;
    if (base->kind != ENTRY_FUNCTION)
        return follow_members(base->type, access->path);
    EACH(Parameter, parameter, base->type->signature->parameters) {
        const Record *record = follow_members(parameter->type, access->path);
        if (record)
            return record;
    }
    return NULL;
}

static const Record *by_names(const Catalog *catalog, const NameSet *names, const char *key) {
    EACH(char, name, names->list) {
        Entry *entry = find_entry(catalog, name);
        const Record *record = entry ? map_get(contents_of(entry), key) : NULL;
        if (record)
            return record;
    }
    return NULL;
}

/* With no `names`, goes by the variable. Null if no release has a struct that fits. */
static const Record **search(const Lexicon *lexicon, const Use *use, const NameSet *names,
                             const char *key) {
    const Record **found = NULL;
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Record *record =
            names ? by_names(catalog, names, key) : by_variable(catalog, use->member);
        if (record && !found)
            found = allocate(lexicon->catalogs.count * sizeof(Record *));
        if (record)
            found[catalog_index] = record;
    }
    return found;
}

static const Record **search_names(const Lexicon *lexicon, const Use *use, NameSet *names,
                                   const char *holder) {
    static const char nothing;
    char key[2 * LONGEST_WORD + 2];
    snprintf(key, sizeof key, "%s.%s", holder, use->name);
    void *found = names->list.count ? map_get(&names->searches, key) : NULL;
    if (!found && names->list.count) {
        found = search(lexicon, use, names, key);
        map_put(&names->searches, copy_bytes(key, strlen(key)), found ? found : &nothing);
    }
    return found == &nothing ? NULL : found;
}

Owner owner_of_member(Usage *usage, const Use *use) {
    const Lexicon *lexicon = usage->lexicon;
    const Access *access = use->member;
    const Record **found = access->base_type ? search(lexicon, use, NULL, NULL) : NULL;
    if (found)
        return (Owner){BY_VARIABLE, found};
    if (*access->holder && (found = search_names(lexicon, use, &use->file->names, access->holder)))
        return (Owner){BY_NAMES, found};
    found = search_names(lexicon, use, &use->file->names, "");
    if (!found && is_distinctive(use->name) && is_like_python(use->file->language))
        found = search_names(lexicon, use, &usage->in_tree, "");
    bool is_convincing = is_distinctive(use->name) && !access->is_foreign;
    return (Owner){!found ? BY_NOTHING : is_convincing ? BY_NAMES : BY_GUESS, found};
}
