#include "scan/lexicon.h"

#include "parse/folders.h"
#include "plan/names.h"
#include "rules/descriptions.h"
#include "support/memory.h"
#include "support/text.h"

static void add_enumerators(Lexicon *lexicon, const Description *description, const Entry *entry) {
    const Type *type = type_resolve(entry->type);
    const Rule *rule = find_rule(description->rules, description->release, entry->name, NULL);
    const BoundType bound = {.enumerator_prefix = word_argument(rule, WORD_PREFIX, 0)};
    if (type->kind != TYPE_ENUM || !bound.enumerator_prefix)
        return;
    EACH(Enumerator, enumerator, type->enumeration->enumerators) {
        const char *name = python_enumerator_name(&bound, enumerator->name);
        map_put(&lexicon->python_names, format("%s.%s", entry->name, name), enumerator->name);
    }
}

static void add_library(Lexicon *lexicon, const Catalog *catalog, const Description *description) {
    List headers = described_list(description, WORD_HEADER);
    EACH(char, header, headers) {
        if (!is_built_in_header(header))
            map_put(&lexicon->library_of_header, header, description->name);
    }
    Library library = {0};
    take_naming(&library, description);
    const char *module = format("@%s", description->name);
    if (library.renames && !has_string(&lexicon->renaming_modules, module))
        list_add(&lexicon->renaming_modules, module);
    EACH(Entry, entry, catalog->entries) {
        bool is_type = entry->kind == ENTRY_TYPE;
        if (!library.renames || !has_string(&headers, entry->header) ||
            (!is_type && entry->kind != ENTRY_FUNCTION))
            continue;
        const char *name =
            (is_type ? python_type_name : python_function_name)(&library, entry->name);
        map_put(&lexicon->python_names, format("%s.%s", module, name), entry->name);
        if (is_type)
            add_enumerators(lexicon, description, entry);
    }
}

Lexicon *make_lexicon(const List *apis, const Rules *rules) {
    Lexicon *lexicon = NEW(Lexicon);
    lexicon->libraries = library_names(rules);
    EACH(Api, api, *apis) {
        const Catalog *catalog = make_catalog(api);
        list_add(&lexicon->catalogs, catalog);
        EACH(Entry, entry, catalog->entries) {
            if (entry->kind != ENTRY_SYMBOL || !map_get(&lexicon->entries, entry->name))
                map_put(&lexicon->entries, entry->name, entry);
        }
        EACH(Record, record, api->records) {
            EACH(Member, member, record->members) {
                map_put(&lexicon->members, member->name, member->name);
            }
        }
        EACH(char, name, lexicon->libraries) {
            add_library(lexicon, catalog,
                        &(Description){rules, name, release_number(api->major, api->minor)});
        }
    }
    return lexicon;
}
