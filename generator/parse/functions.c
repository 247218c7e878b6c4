#include "parse/functions.h"

#include "parse/probe.h"
#include "parse/symbols.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

/* Scans a header's text up to each function in turn, to find the Doxygen group that it is in. */
typedef struct {
    const char *position;
    int line;
    const char *group;
} Scanner;

void add_alias(Aliases *aliases, const char *macro, const char *function) {
    if (equal(macro, function))
        return;
    if (!map_get(&aliases->names_of, function))
        map_put(&aliases->names_of, function, NEW(List));
    list_add(map_get(&aliases->names_of, function), macro);
    map_put(&aliases->target_of, macro, function);
}

static const Scanner *scan_to(Map *scanners, const Header *header, int line) {
    Scanner *scanner = map_get(scanners, header->name);
    if (!scanner) {
        scanner = NEW(Scanner);
        *scanner = (Scanner){.position = header->text, .line = 1};
        map_put(scanners, header->name, scanner);
    }
    for (; scanner->line < line && *scanner->position; scanner->position++) {
        const char *here = scanner->position;
        scanner->line += *here == '\n';
        if ((*here == '\\' || *here == '@') && starts_with(here + 1, "defgroup")) {
            const char *name = here + strlen("@defgroup");
            name += strspn(name, " \t");
            if (identifier_length(name))
                scanner->group = copy_bytes(name, identifier_length(name));
        }
    }
    return scanner;
}

static bool is_written_out(const Unit *unit, CXCursor function, const char *name) {
    CXFile file;
    unsigned offset;
    size_t size;
    clang.getExpansionLocation(clang.getCursorLocation(function), &file, NULL, NULL, &offset);
    const char *text = clang.getFileContents(unit->clang, file, &size);
    return text && offset + strlen(name) <= size && memcmp(text + offset, name, strlen(name)) == 0;
}

/* With `#define cuFoo cuFoo_v2`, cuFoo is public. cuFoo_v2 is public too only if the header spells
 * it out in the declaration. */
static List public_names(const Unit *unit, CXCursor function, const Aliases *aliases) {
    const char *name = cursor_name(function);
    const List *macros = map_get(&aliases->names_of, name);
    List names = {0};
    if (macros)
        EACH(char, macro, *macros)
            list_add(&names, macro);
    bool is_hidden =
        macros && name[length_without_version(name)] && !is_written_out(unit, function, name);
    if (!is_hidden && !map_get(&aliases->target_of, name))
        list_add(&names, name);
    return names;
}

/* Drops each function such as __foo that is meant to be called only by its inline wrapper. */
static List without_wrapped(const List *functions) {
    Map wrapped = {0};
    EACH(Function, function, *functions)
        if (function->inline_signature && *function->symbol == '_')
            map_put(&wrapped, function->symbol, function);
    List kept = {0};
    EACH(Function, function, *functions)
        if (!map_get(&wrapped, function->declared.name))
            list_add(&kept, function);
    return kept;
}

List read_functions(TypeReader *reader, const List *top_level, const Aliases *aliases) {
    List functions = {0};
    Map by_name = {0};
    Map scanners = {0};
    EACH(CXCursor, cursor, *top_level) {
        const Header *header =
            cursor->kind == CXCursor_FunctionDecl ? unit_header(reader->unit, *cursor) : NULL;
        CXCursor exported = header ? exported_function(*cursor) : clang.getNullCursor();
        if (!header || clang.Cursor_isNull(exported) || does_more_than_forward(*cursor))
            continue;
        Function model = {.declared = unit_declaration(reader->unit, *cursor),
                          .symbol = symbol_name(exported),
                          .signature = read_signature(reader, exported)};
        if (!is_identifier(model.symbol))
            fail(model.declared.location, "this function's asm label is not an identifier");
        if (!clang.equalCursors(exported, *cursor))
            model.inline_signature = read_signature(reader, *cursor);
        model.group = scan_to(&scanners, header, model.declared.location.line)->group;
        List names = public_names(reader->unit, *cursor, aliases);
        EACH(char, name, names) {
            Function *function = map_get(&by_name, name);
            if (function) { /* declared again */
                function->declared.deprecated |= model.declared.deprecated;
                continue;
            }
            function = NEW(Function);
            *function = model;
            function->declared.name = name;
            map_put(&by_name, name, function);
            list_add(&functions, function);
        }
    }
    return without_wrapped(&functions);
}

void add_per_thread_symbols(const Sources *sources, const List *functions) {
    List names = {0};
    EACH(Function, function, *functions)
        list_add(&names, function->declared.name);
    const Meaning *meanings = probe_names(sources, true, &names);
    EACH(Function, function, *functions) {
        const char *symbol = meanings[function_index].symbol;
        if (symbol && is_identifier(symbol) && !equal(symbol, function->symbol))
            function->per_thread_symbol = symbol;
    }
    /* The per-thread macros can make a name such as cuFoo_v2 vanish. It then gets the per-thread
     * symbol of another name for the same function. */
    Map by_symbol = {0};
    EACH(Function, function, *functions)
        if (function->per_thread_symbol)
            map_put(&by_symbol, function->symbol, function->per_thread_symbol);
    EACH(Function, function, *functions)
        if (!meanings[function_index].function)
            function->per_thread_symbol = map_get(&by_symbol, function->symbol);
}
