#include "parse/facade.h"

#include "support/text.h"

#include <string.h>

static bool has_any(const List *declarations, const char *header) {
    /* Each kind of declaration starts with its Declaration. */
    EACH(Declaration, declared, *declarations) {
        if (equal(declared->header, header))
            return true;
    }
    return false;
}

static bool has_constant_beyond_version(const Api *api, const char *header) {
    EACH(Constant, constant, api->constants) {
        if (equal(constant->declared.header, header) && !is_version_macro(constant->declared.name))
            return true;
    }
    return false;
}

static void add_once(List *headers, const char *header) {
    if (!has_string(headers, header))
        list_add(headers, header);
}

void find_facade(Api *api, Unit *unit, const List *top_level, const Aliases *aliases) {
    /* Of the headers that were only included: those that declare functions, and those whose
     * functions a macro renames. */
    List included = {0}, renamed = {0};
    EACH(CXCursor, cursor, *top_level) {
        if (cursor->kind != CXCursor_FunctionDecl || unit_header(unit, *cursor) ||
            clang.isCursorDefinition(*cursor) ||
            clang.Location_isInSystemHeader(clang.getCursorLocation(*cursor)))
            continue;
        Declaration declared = unit_declaration(unit, *cursor);
        add_once(&included, declared.header);
        if (map_get(&aliases->names_of, declared.name))
            add_once(&renamed, declared.header);
    }
    if (!renamed.count && (api->functions.count || !included.count))
        return;
    EACH(char, header, api->headers) {
        bool declares = has_any(&api->functions, header) || has_any(&api->typedefs, header) ||
                        has_any(&api->records, header) || has_any(&api->enums, header) ||
                        (!renamed.count && has_constant_beyond_version(api, header));
        if (!declares && !api->facade) {
            api->facade = header;
            api->behind_facade = renamed.count ? renamed : included;
        }
    }
}

static bool is_quoted(const Unit *unit, CXCursor directive) {
    CXToken *tokens;
    unsigned count;
    clang.tokenize(unit->clang, clang.getCursorExtent(directive), &tokens, &count);
    bool found = count > 2 && *take_string(clang.getTokenSpelling(unit->clang, tokens[2])) == '"';
    clang.disposeTokens(unit->clang, tokens, count);
    return found;
}

/* <cudnn_ops.h> goes with cudnn.h, and <sodium/core.h> with sodium.h. */
static bool is_named_after(const char *name, const Header *header) {
    return starts_with(name, copy_bytes(header->name, strcspn(header->name, "./_")));
}

void follow_facades(Unit *unit, const List *top_level, const List *others) {
    Map has_functions = {0};
    EACH(CXCursor, cursor, *top_level) {
        if (cursor->kind != CXCursor_FunctionDecl || clang.isCursorDefinition(*cursor))
            continue;
        if (unit_header(unit, *cursor))
            return;
        if (unit_location(unit, *cursor).file)
            map_put(&has_functions, unit_location(unit, *cursor).file, cursor);
    }
    EACH(CXCursor, cursor, *top_level) {
        const Header *header =
            cursor->kind == CXCursor_InclusionDirective ? unit_header(unit, *cursor) : NULL;
        const char *name = header ? cursor_name(*cursor) : NULL;
        if (header && !map_get(&has_functions, unit_location(unit, *cursor).file) &&
            !has_string(others, name) && (is_quoted(unit, *cursor) || is_named_after(name, header)))
            map_put(&unit->followed, take_string(clang.getFileName(clang.getIncludedFile(*cursor))),
                    header);
    }
}
