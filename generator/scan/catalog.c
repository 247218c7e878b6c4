#include "scan/catalog.h"

#include "support/memory.h"
#include "support/text.h"

#include <string.h>

Entry *find_entry(const Catalog *catalog, const char *name) {
    return map_get(&catalog->by_name, name);
}

bool is_macro(const Entry *entry) {
    return entry->kind == ENTRY_CONSTANT || entry->kind == ENTRY_MACRO ||
           (entry->kind == ENTRY_TYPE && entry->type->alias && entry->type->alias->is_macro);
}

const Signature *signature_of(const Entry *entry) {
    return entry && entry->type ? entry->type->signature : NULL;
}

bool takes_arguments(const Entry *entry, int count, Language language) {
    bool is_cxx = language == LANGUAGE_CXX || language == LANGUAGE_CUDA;
    Arity arity =
        is_cxx || !signature_of(entry) ? entry->in_cxx : signature_arity(signature_of(entry));
    return arity.fewest <= count && count <= arity.most;
}

size_t same_parameters(const Signature *one, const Signature *other) {
    size_t count = 0;
    while (count < one->parameters.count && count < other->parameters.count &&
           equal(type_declare(((Parameter *)one->parameters.items[count])->type, ""),
                 type_declare(((Parameter *)other->parameters.items[count])->type, "")))
        count++;
    return count;
}

bool is_same_signature(const Signature *one, const Signature *other) {
    return one->parameters.count == other->parameters.count &&
           same_parameters(one, other) == one->parameters.count &&
           equal(type_declare(one->result, ""), type_declare(other->result, ""));
}

bool passes_same_values(const Signature *one, const Signature *other) {
    bool is_same = one->parameters.count == other->parameters.count;
    for (size_t i = 0; is_same && i < one->parameters.count; i++)
        is_same = type_resolve(((Parameter *)one->parameters.items[i])->type)->kind ==
                  type_resolve(((Parameter *)other->parameters.items[i])->type)->kind;
    return is_same;
}

static void add_entry(Catalog *catalog, Entry entry) {
    if (find_entry(catalog, entry.name))
        return;
    if (!has_string(&catalog->api->headers, entry.header)) {
        map_put(&catalog->elsewhere, entry.name, entry.name);
        return;
    }
    Entry *added = NEW(Entry);
    *added = entry;
    list_add(&catalog->entries, added);
    map_put(&catalog->by_name, entry.name, added);
}

static void add_declared(Catalog *catalog, EntryKind kind, const Declaration *declared, Type type) {
    add_entry(catalog, (Entry){kind, declared->name, declared->header, .type = new_type(type),
                               .location = declared->location});
}

static void add_functions(Catalog *catalog) {
    const Api *api = catalog->api;
    EACH(Function, function, api->functions) {
        const Type type = {.kind = TYPE_FUNCTION, .signature = function->signature};
        add_entry(catalog,
                  (Entry){ENTRY_FUNCTION, function->declared.name, function->declared.header,
                          new_type(type), .in_cxx = signature_arity(function->signature)});
    }
    EACH(CxxCalls, calls, api->overloads) {
        const Declaration *declared = &calls->declared;
        add_entry(catalog, (Entry){ENTRY_FUNCTION, declared->name, declared->header,
                                   .in_cxx = calls->arity});
        Entry *entry = find_entry(catalog, declared->name);
        if (entry)
            entry->in_cxx = wider_arity(entry->in_cxx, calls->arity);
    }
    EACH(Function, function, api->functions) {
        const Entry *named = find_entry(catalog, function->declared.name);
        const char *symbols[] = {function->symbol, function->per_thread_symbol};
        for (size_t i = 0; named && i < 2 && symbols[i]; i++)
            add_entry(catalog, (Entry){ENTRY_SYMBOL, symbols[i], named->header, named->type,
                                       named->name, .in_cxx = named->in_cxx});
    }
}

static void add_public_name(Catalog *catalog, const Typedef *alias) {
    const Record *record = alias->type->record;
    const char *name = alias->declared.name;
    if (!record || alias->is_macro || map_get(&catalog->public_names, record->declared.name))
        return;
    const Entry *plain = find_entry(catalog, copy_bytes(name, length_without_version(name)));
    bool is_same = plain && plain->type && type_resolve(plain->type)->record == record;
    map_put(&catalog->public_names, record->declared.name, is_same ? plain->name : name);
}

const char *public_name(const Catalog *catalog, const Record *record) {
    const char *name = map_get(&catalog->public_names, record->declared.name);
    const char *tag = record->declared.name;
    return name ? name : *tag == '{' ? copy_bytes(tag + 1, strlen(tag) - 2) : tag;
}

Catalog *make_catalog(const Api *api) {
    Catalog *catalog = NEW(Catalog);
    catalog->api = api;
    add_functions(catalog);
    EACH(Typedef, alias, api->typedefs) {
        add_declared(catalog, ENTRY_TYPE, &alias->declared,
                     (Type){.kind = TYPE_TYPEDEF, .alias = alias});
    }
    EACH(Record, record, api->records) {
        add_declared(catalog, ENTRY_TYPE, &record->declared,
                     (Type){.kind = TYPE_RECORD, .record = record});
    }
    EACH(Enum, enumeration, api->enums) {
        const Type *type = new_type((Type){.kind = TYPE_ENUM, .enumeration = enumeration});
        add_declared(catalog, ENTRY_TYPE, &enumeration->declared, *type);
        EACH(Enumerator, enumerator, enumeration->enumerators) {
            add_entry(catalog, (Entry){ENTRY_ENUMERATOR, enumerator->name,
                                       enumeration->declared.header, .type = type});
        }
    }
    EACH(Variable, variable, api->variables)
        add_declared(catalog, ENTRY_VARIABLE, &variable->declared, *variable->type);
    EACH(Constant, constant, api->constants) {
        add_entry(catalog, (Entry){ENTRY_CONSTANT, constant->declared.name,
                                   constant->declared.header, .stands_for = constant->alias_of});
    }
    EACH(Macro, macro, api->macros) {
        add_entry(catalog, (Entry){ENTRY_MACRO, macro->declared.name, macro->declared.header,
                                   .text = macro->text});
    }
    EACH(Typedef, alias, api->typedefs)
        add_public_name(catalog, alias);
    return catalog;
}

const char *tag_name(const Type *type) {
    type = type_resolve(type);
    return type->kind == TYPE_RECORD ? type->record->declared.name
           : type->kind == TYPE_ENUM ? type->enumeration->declared.name
                                     : NULL;
}

const Record *record_behind(const Type *type) {
    while ((type = type_resolve(type))->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        type = type->target;
    return type->kind == TYPE_RECORD ? type->record : NULL;
}

/* Structs go on `pending`, so that a long chain of them needs no recursion. */
static void add_type(Map *contents, List *pending, const Type *type) {
    if (type->kind == TYPE_TYPEDEF) {
        map_put(contents, type->alias->declared.name, type);
        add_type(contents, pending, type->alias->type);
    } else if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) {
        add_type(contents, pending, type->target);
    } else if (type->kind == TYPE_FUNCTION) {
        if (type_resolve(type->signature->result)->kind != TYPE_ENUM)
            add_type(contents, pending, type->signature->result);
        EACH(Parameter, parameter, type->signature->parameters) {
            add_type(contents, pending, parameter->type);
        }
    } else if (tag_name(type)) {
        map_put(contents, tag_name(type), type);
        if (type->kind == TYPE_RECORD)
            list_add(pending, type->record);
    }
}

static void add_members(Map *contents, List *pending, const Record *record) {
    EACH(Member, member, record->members) {
        map_put(contents, format(".%s", member->name), record);
        add_type(contents, pending, member->type);
        const Record *held = record_behind(member->type);
        for (size_t i = 0; held && i < held->members.count; i++)
            map_put(contents,
                    format("%s.%s", member->name, ((Member *)held->members.items[i])->name), held);
    }
}

const Map *contents_of(Entry *entry) {
    if (entry->contents)
        return entry->contents;
    entry->contents = NEW(Map);
    List pending = {0};
    Map done = {0};
    if (entry->type)
        add_type(entry->contents, &pending, entry->type);
    EACH(Record, record, pending) {
        if (!map_get(&done, record->declared.name))
            add_members(entry->contents, &pending, record);
        map_put(&done, record->declared.name, record);
    }
    return entry->contents;
}

const Member *find_member(const Record *record, const char *name) {
    EACH(Member, member, record->members)
        if (equal(member->name, name))
            return member;
    return NULL;
}

const Record *follow_members(const Type *type, const char *path) {
    const Record *record = record_behind(type);
    size_t length = strcspn(path, ".");
    for (size_t i = 0; record && i < record->members.count; i++) {
        const Member *member = record->members.items[i];
        if (strlen(member->name) == length && strncmp(member->name, path, length) == 0)
            return path[length] ? follow_members(member->type, path + length + 1) : record;
    }
    return NULL;
}
