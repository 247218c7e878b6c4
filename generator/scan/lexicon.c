#include "scan/lexicon.h"

#include "parse/folders.h"
#include "rules/descriptions.h"
#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <string.h>

static void add_library(Lexicon *lexicon, const Description *description) {
    List headers = described_list(description, WORD_HEADER);
    List compared = described_list(description, WORD_COMPARE);
    EACH(char, header, headers)
        if (!is_built_in_header(header))
            map_put(&lexicon->library_of_header, header, description->name);
    EACH(char, header, compared)
        map_put(&lexicon->library_of_header, header, description->name);
}

static void add_endings(Lexicon *lexicon, const char *name) {
    for (const char *at = name + 1; *at && strlen(name) <= LONGEST_WORD; at++) {
        if (at[-1] != '_' && !(isupper((unsigned char)*at) && !isupper((unsigned char)at[-1])))
            continue;
        if (!map_get(&lexicon->by_ending, at))
            map_put(&lexicon->by_ending, at, NEW(List));
        list_add(map_get(&lexicon->by_ending, at), name);
    }
}

/* A header may keep a macro for a function that it no longer declares. */
static bool is_weak(const Entry *entry) {
    return entry->kind == ENTRY_SYMBOL || entry->kind == ENTRY_MACRO;
}

static void add_catalog(Lexicon *lexicon, const Catalog *catalog) {
    Releases release = only_release(lexicon->catalogs.count);
    list_add(&lexicon->catalogs, catalog);
    lexicon->all |= release;
    EACH(Entry, entry, catalog->entries) {
        const Entry *known = map_get(&lexicon->entries, entry->name);
        if (!known)
            add_endings(lexicon, entry->name);
        if (!known || !is_weak(entry) ||
            (known->kind == ENTRY_MACRO && entry->kind == ENTRY_SYMBOL))
            map_put(&lexicon->entries, entry->name, entry);
    }
    EACH(Record, record, catalog->api->records) {
        EACH(Member, member, record->members) {
            MemberName *known = map_get(&lexicon->members, member->name);
            known = known ? known : NEW(MemberName);
            *known = (MemberName){member->name, record->declared.header, known->releases | release};
            map_put(&lexicon->members, member->name, known);
        }
    }
}

Lexicon *make_lexicon(const List *apis, const Rules *rules) {
    Lexicon *lexicon = NEW(Lexicon);
    lexicon->rules = rules;
    lexicon->libraries = library_names(rules);
    if (apis->count > 8 * sizeof(Releases))
        fail(NOWHERE, "there are more releases than a set of them can hold");
    EACH(Api, api, *apis)
        add_catalog(lexicon, make_catalog(api));
    EACH(char, name, lexicon->libraries)
        add_library(lexicon, &(Description){rules, name, ANY_RELEASE});
    return lexicon;
}

/* C can write cuFoo_v2 also where that is only the symbol behind cuFoo. Python has it only where it
 * is public, unless it never was, and so must be a symbol that the program looks up. */
Releases releases_with(const Lexicon *lexicon, const char *name, Language language) {
    const Entry *known = map_get(&lexicon->entries, name);
    Releases releases = 0;
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Entry *entry = find_entry(catalog, name);
        if (entry && (!is_weak(entry) || entry->kind == known->kind ||
                      (entry->kind == ENTRY_SYMBOL && !is_like_python(language))))
            releases |= only_release(catalog_index);
    }
    return releases;
}
