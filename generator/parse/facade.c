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

void find_facade(Api *api, Unit *unit, const List *top_level, const Aliases *aliases) {
    List unnamed = {0};
    bool renames = false;
    EACH(CXCursor, cursor, *top_level) {
        if (cursor->kind != CXCursor_FunctionDecl || unit_header(unit, *cursor) ||
            clang.isCursorDefinition(*cursor) ||
            clang.Location_isInSystemHeader(clang.getCursorLocation(*cursor)))
            continue;
        Declaration declared = unit_declaration(unit, *cursor);
        renames |= map_get(&aliases->names_of, declared.name) != NULL;
        if (!has_string(&unnamed, declared.header))
            list_add(&unnamed, declared.header);
    }
    EACH(char, header, api->headers) {
        bool declares = has_any(&api->functions, header) || has_any(&api->typedefs, header) ||
                        has_any(&api->records, header) || has_any(&api->enums, header) ||
                        (has_any(&api->constants, header) && !renames);
        if (!declares && unnamed.count && !api->facade) {
            api->facade = header;
            api->behind_facade = unnamed;
        }
    }
}
