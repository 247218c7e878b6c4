#include "scan/lexicon.h"

#include "parse/folders.h"
#include "plan/names.h"
#include "rules/descriptions.h"
#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static void add_enumerators(Lexicon *lexicon, const Description *description, const Entry *entry) {
    const Type *type = type_resolve(entry->type);
    const Rule *rule = find_rule(description->rules, description->release, entry->name, NULL);
    if (type->kind != TYPE_ENUM || !has_word(rule, WORD_PREFIX))
        return;
    const BoundType bound = {.enumerator_prefixes = find_word(rule, WORD_PREFIX)->arguments};
    EACH(Enumerator, enumerator, type->enumeration->enumerators) {
        List names = python_enumerator_names(&bound, enumerator->name);
        EACH(char, name, names) {
            map_put(&lexicon->python_names, format("%s.%s", entry->name, name), enumerator->name);
        }
    }
}

static void add_library(Lexicon *lexicon, const Catalog *catalog, const Description *description) {
    List headers = described_list(description, WORD_HEADER);
    List compared = described_list(description, WORD_COMPARE);
    EACH(char, header, headers)
        if (!is_built_in_header(header))
            map_put(&lexicon->library_of_header, header, description->name);
    EACH(char, header, compared)
        map_put(&lexicon->library_of_header, header, description->name);
    Library library = {0};
    take_naming(&library, description);
    const char *module = format("@%s", description->name);
    if (library.renames && !has_string(&lexicon->renaming_modules, module))
        list_add(&lexicon->renaming_modules, module);
    if (!library.renames)
        return;
    EACH(Entry, entry, catalog->entries) {
        bool is_type = entry->kind == ENTRY_TYPE;
        if (!has_string(&headers, entry->header) || (!is_type && entry->kind != ENTRY_FUNCTION))
            continue;
        const char *name =
            (is_type ? python_type_name : python_function_name)(&library, entry->name);
        map_put(&lexicon->python_names, format("%s.%s", module, name), entry->name);
        if (is_type)
            add_enumerators(lexicon, description, entry);
    }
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
    EACH(Api, api, *apis) {
        const Catalog *catalog = make_catalog(api);
        add_catalog(lexicon, catalog);
        EACH(char, name, lexicon->libraries) {
            add_library(lexicon, catalog,
                        &(Description){rules, name, release_number(api->major, api->minor)});
        }
    }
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

const char *prefixed_name(const Lexicon *lexicon, const char *module, const char *word) {
    char name[2 * LONGEST_WORD + 2];
    if (!*module || !isupper((unsigned char)*word) || !map_get(&lexicon->by_ending, word))
        return NULL;
    snprintf(name, sizeof name, "%s_%s", module + strspn(module, "_"), word);
    for (char *letter = name; *letter && *letter != '_'; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    const Entry *entry = map_get(&lexicon->entries, name);
    return entry ? entry->name : NULL;
}

const char *c_name_of(const Lexicon *lexicon, const char *scope, const char *word) {
    char key[2 * LONGEST_WORD + 3];
    snprintf(key, sizeof key, "%s.%s", scope, word);
    const char *name = map_get(&lexicon->python_names, key);
    return name || *scope != '@' ? name : prefixed_name(lexicon, scope + 1, word);
}
