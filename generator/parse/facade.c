#include "parse/facade.h"

#include "support/text.h"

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
