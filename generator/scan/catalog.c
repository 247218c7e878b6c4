#include "scan/catalog.h"

#include "support/memory.h"
#include "support/text.h"

#include <string.h>

Entry *find_entry(const Catalog *catalog, const char *name) {
    return map_get(&catalog->by_name, name);
}

static void add_entry(Catalog *catalog, Entry entry) {
    if (find_entry(catalog, entry.name) || !has_string(&catalog->api->headers, entry.header))
        return;
    Entry *added = NEW(Entry);
    *added = entry;
    list_add(&catalog->entries, added);
    map_put(&catalog->by_name, entry.name, added);
}

static void add_declared(Catalog *catalog, EntryKind kind, const Declaration *declared, Type type) {
    add_entry(catalog, (Entry){kind, declared->name, declared->header, .type = new_type(type)});
}

Catalog *make_catalog(const Api *api) {
    Catalog *catalog = NEW(Catalog);
    catalog->api = api;
    EACH(Function, function, api->functions) {
        add_declared(catalog, ENTRY_FUNCTION, &function->declared,
                     (Type){.kind = TYPE_FUNCTION, .signature = function->signature});
    }
    EACH(Function, function, api->functions) {
        const Entry *named = find_entry(catalog, function->declared.name);
        if (named)
            add_entry(catalog, (Entry){ENTRY_SYMBOL, function->symbol, named->header, named->type,
                                       .stands_for = named->name});
    }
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
    EACH(Constant, constant, api->constants) {
        add_entry(catalog, (Entry){ENTRY_CONSTANT, constant->declared.name,
                                   constant->declared.header, .stands_for = constant->alias_of});
    }
    return catalog;
}

const char *tag_name(const Type *type) {
    type = type_resolve(type);
    return type->kind == TYPE_RECORD ? type->record->declared.name
           : type->kind == TYPE_ENUM ? type->enumeration->declared.name
                                     : NULL;
}

/* The complete struct behind any typedefs, pointers and arrays, or null. */
static const Record *record_behind(const Type *type) {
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
