/* Decides which struct a word after a dot belongs to, from the best evidence that there is: the
 * variable's type, then the names that the file uses, then those that the whole tree uses. The last
 * is only for Python, where a struct often arrives in a file that never names its type. */
#include "scan/uses.h"

#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>

bool is_distinctive(const char *member) {
    for (const char *letter = member + 1; *letter; letter++)
        if (isupper((unsigned char)*letter))
            return true;
    return false;
}

static const Record *by_variable(const Catalog *catalog, const Use *use) {
    const Entry *base = use->base_type ? find_entry(catalog, use->base_type) : NULL;
    if (!base || !base->type)
        return NULL;
    if (base->kind != ENTRY_FUNCTION)
        return follow_members(base->type, use->path);
    EACH(Parameter, parameter, base->type->signature->parameters) {
        const Record *record = follow_members(parameter->type, use->path);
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
        const Record *record = names ? by_names(catalog, names, key) : by_variable(catalog, use);
        if (record && !found)
            found = allocate(lexicon->catalogs.count * sizeof(Record *));
        if (record)
            found[catalog_index] = record;
    }
    return found;
}

static const Record **search_names(const Lexicon *lexicon, const Use *use, NameSet *names,
                                   const char *key) {
    static const char nothing;
    void *found = map_get(&names->searches, key);
    if (!found) {
        found = search(lexicon, use, names, key);
        map_put(&names->searches, key, found ? found : &nothing);
    }
    return found == &nothing ? NULL : found;
}

const Record **structs_of_member(Usage *usage, const Use *use) {
    const Lexicon *lexicon = usage->lexicon;
    const Record **found = search(lexicon, use, NULL, NULL);
    if (!found && *use->holder)
        found = search_names(lexicon, use, use->in_file, format("%s.%s", use->holder, use->name));
    if (found || !is_distinctive(use->name))
        return found;
    const char *key = format(".%s", use->name);
    found = search_names(lexicon, use, use->in_file, key);
    return found || !use->in_file->is_python ? found
                                             : search_names(lexicon, use, &usage->in_tree, key);
}
