/* clang runs three times: for the declarations, for what the macros mean, and for the symbols of
 * the per-thread default stream. A manifest takes two more runs. */
#include "parse/parse.h"

#include "parse/facade.h"
#include "parse/functions.h"
#include "parse/guard.h"
#include "parse/macros.h"
#include "parse/overloads.h"
#include "parse/probe.h"
#include "support/files.h"
#include "support/memory.h"

static void add_once(List *list, Map *listed, const void *item) {
    const char *key = address_key(item);
    if (!map_get(listed, key))
        list_add(list, item);
    map_put(listed, key, item);
}

/* A type is listed where it is defined, and an inner struct before the one that holds it. */
static void list_types(Api *api, TypeReader *reader, Map *listed, const List *cursors) {
    EACH(CXCursor, cursor, *cursors) {
        if (!clang.isDeclaration(cursor->kind) || !unit_header(reader->unit, *cursor))
            continue;
        bool is_definition = clang.isCursorDefinition(*cursor);
        if (cursor->kind == CXCursor_TypedefDecl) {
            add_once(&api->typedefs, listed, read_typedef(reader, *cursor));
        } else if (cursor->kind == CXCursor_EnumDecl && is_definition) {
            add_once(&api->enums, listed, read_enum(reader, *cursor));
        } else if (cursor->kind == CXCursor_StructDecl || cursor->kind == CXCursor_UnionDecl) {
            List children = cursor_children(*cursor);
            list_types(api, reader, listed, &children);
            const Record *record = read_record(reader, *cursor);
            if (is_definition || !record->is_complete)
                add_once(&api->records, listed, record);
        }
    }
}

/* Of several declarations of one variable, the last is the most complete. */
static List read_variables(TypeReader *reader, const List *cursors) {
    Map last = {0};
    List variables = {0};
    EACH(CXCursor, cursor, *cursors)
        if (cursor->kind == CXCursor_VarDecl && unit_header(reader->unit, *cursor))
            map_put(&last, cursor_name(*cursor), cursor);
    EACH(CXCursor, cursor, *cursors)
        if (cursor->kind == CXCursor_VarDecl && map_get(&last, cursor_name(*cursor)) == cursor)
            list_add(&variables, read_variable(reader, *cursor));
    return variables;
}

static Aliases read_macros(Api *api, const Sources *sources, const List *definitions) {
    List expressions = {0}, names = {0};
    EACH(Definition, definition, *definitions) {
        if (definition->is_expression) {
            list_add(&expressions, definition);
            list_add(&names, definition->macro.declared.name);
        }
    }
    const Meaning *meanings = probe_names(sources, false, &names);
    Aliases aliases = {0};
    EACH(Definition, definition, expressions) {
        const Meaning *meaning = &meanings[definition_index];
        if (meaning->function)
            add_alias(&aliases, definition->macro.declared.name, meaning->function);
        if (meaning->is_value) {
            Constant *constant = NEW(Constant);
            *constant = (Constant){definition->macro.declared, meaning->value, meaning->is_unsigned,
                                   definition->only_word, definition->is_wrapped};
            list_add(&api->constants, constant);
        }
    }
    return aliases;
}

/* A header that is cut before its include guard is valid C, and empty. */
static void require_content(const Unit *unit, const List *top_level) {
    Map has_content = {0};
    EACH(CXCursor, cursor, *top_level) {
        const Header *header = unit_header(unit, *cursor);
        if (header)
            map_put(&has_content, header->name, header);
    }
    EACH(Header, header, unit->sources->headers)
        if (!map_get(&has_content, header->name))
            fail((Location){header->path, 1, 1}, "the header declares nothing; is it cut short?");
}

static void read_release(Api *api) {
    EACH(Constant, constant, api->constants) {
        if (is_release_constant(constant->declared.name) && constant->value > 0 &&
            constant->value < 1000000) {
            api->major = (int)(constant->value / 1000);
            api->minor = (int)(constant->value % 1000 / 10);
        }
    }
}

Api *parse_headers(const List *folders, const List *headers, const List *defines, Purpose purpose,
                   const List *others) {
    Sources sources = find_sources(folders, headers);
    sources.defines = *defines;
    load_libclang();
    guard_start(&sources);
    Unit *unit = unit_open(&sources, false, "");
    List top_level = cursor_children(clang.getTranslationUnitCursor(unit->clang));
    require_content(unit, &top_level);
    if (others)
        follow_facades(unit, &top_level, others);

    Api *api = NEW(Api);
    api->defines = *defines;
    EACH(char, folder, sources.folders)
        list_add(&api->folders, absolute_path(folder));
    EACH(Header, header, sources.headers)
        list_add(&api->headers, header->name);
    TypeReader reader = {.unit = unit};
    Map listed = {0};
    list_types(api, &reader, &listed, &top_level);
    List definitions = macro_definitions(unit, &top_level);
    Aliases aliases = read_macros(api, &sources, &definitions);
    api->functions = read_functions(&reader, &top_level, &aliases);
    find_facade(api, unit, &top_level, &aliases);
    if (purpose == FOR_MANIFEST)
        api->variables = read_variables(&reader, &top_level);
    finish_records(&reader);
    unit_close(unit);

    add_per_thread_symbols(&sources, &api->functions);
    if (purpose == FOR_MANIFEST) {
        add_other_macros(api, &sources, &definitions);
        add_overloads(api, &sources);
    }
    guard_stop();
    read_release(api);
    return api;
}
