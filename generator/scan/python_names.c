/* The names come from the planner, so they are those of the bindings. */
#include "scan/python_names.h"

#include "plan/names.h"
#include "rules/descriptions.h"
#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The newest release wins. */
static void add_name(PythonNames *python, const char *scope, const char *name,
                     const char *meaning) {
    const char *key = joined_pair(scope, '.', name);
    if (!map_get(&python->names, key) &&
        (*meaning == '@' || map_get(&python->lexicon->entries, meaning)))
        map_put(&python->names, key, meaning);
}

static void add_type(PythonNames *python, const char *module, const BoundType *type) {
    const Entry *entry =
        type->c_names.count ? map_get(&python->lexicon->entries, type->c_names.items[0]) : NULL;
    const char *meaning = entry ? entry->name : format("%s.%s", module, type->name);
    add_name(python, module, type->name, meaning);
    EACH(char, alias, type->aliases)
        add_name(python, module, alias, meaning);
    EACH(Field, field, type->fields)
        if (type->record && !map_get(&python->lexicon->members, field->python_name))
            map_put(&python->members, field->python_name, field->name);
    if (!type->enumeration)
        return;
    EACH(Enumerator, enumerator, type->enumeration->enumerators) {
        List names = python_enumerator_names(type, enumerator->name);
        EACH(char, name, names)
            add_name(python, meaning, name, enumerator->name);
    }
}

/* Null if the headers are not what the rules are for. */
static const Plan *plan_of(const Api *api, const Rules *rules) {
    jmp_buf on_failure;
    if (setjmp(on_failure)) {
        failure_target = NULL;
        return NULL;
    }
    failure_target = &on_failure;
    const Plan *plan = make_plan(api, rules);
    failure_target = NULL;
    return plan;
}

static void add_release(PythonNames *python, const char *module, const Api *api) {
    const Plan *plan = plan_of(api, python->lexicon->rules);
    if (!plan || !plan->libraries.count)
        return;
    const Library *library = plan->libraries.items[0];
    EACH(BoundType, type, library->types)
        add_type(python, module, type);
    EACH(Function, function, plan->api->functions) {
        const char *name = function->declared.name;
        const BoundFunction *bound = map_get(&plan->functions, name);
        /* A function that is written by hand has the usual name. */
        add_name(python, module, python_function_name(library, name), name);
        if (!bound)
            continue;
        add_name(python, module, bound->name, name);
        EACH(char, alias, bound->aliases)
            add_name(python, module, alias, name);
    }
}

/* Planning takes time, so a release is passed over if the later ones have all its names. */
static void add_library(PythonNames *python, const Description *description) {
    const char *module = format("@%s", description->name);
    const List *catalogs = &python->lexicon->catalogs;
    List headers = described_list(description, WORD_HEADER);
    Map seen = {0};
    list_add(&python->modules, module);
    for (size_t i = catalogs->count; i > 0; i--) {
        const Catalog *catalog = catalogs->items[i - 1];
        size_t known = seen.count;
        EACH(Entry, entry, catalog->entries)
            if (has_string(&headers, entry->header))
                map_put(&seen, entry->name, entry);
        if (seen.count == known)
            continue;
        Api *api = NEW(Api);
        *api = *catalog->api;
        api->headers = headers;
        add_release(python, module, api);
    }
}

PythonNames *find_python_names(const Lexicon *lexicon) {
    PythonNames *python = NEW(PythonNames);
    python->lexicon = lexicon;
    EACH(char, name, lexicon->libraries) {
        const Description description = {lexicon->rules, name, ANY_RELEASE};
        Library library = {0};
        take_naming(&library, &description);
        if (library.renames)
            add_library(python, &description);
    }
    return python;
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

const char *c_name_of(const PythonNames *python, const char *scope, const char *word) {
    char key[2 * LONGEST_WORD + 3];
    snprintf(key, sizeof key, "%s.%s", scope, word);
    const char *name = map_get(&python->names, key);
    return name || *scope != '@' ? name : prefixed_name(python->lexicon, scope + 1, word);
}
