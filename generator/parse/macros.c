#include "parse/macros.h"

#include "model/limits.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

typedef struct {
    CXCursor cursor; /* of the last definition */
    bool is_measured;
    bool is_expression;
    const char *only_word;
    int height; /* how many levels of macros it expands through */
    /* How many it expands to, not counting arguments that a function-like macro repeats. */
    long tokens;
} Macro;

typedef struct {
    Unit *unit;
    Map by_name;
    Location where; /* of the macro being measured */
} Macros;

/* The replacement's tokens, after the parameter list if there is one. */
static List spelt_tokens(const Unit *unit, CXCursor cursor) {
    CXToken *tokens;
    unsigned count;
    clang.tokenize(unit->clang, clang.getCursorExtent(cursor), &tokens, &count);
    List spelt = {0};
    for (unsigned index = 1; index < count; index++)
        if (clang.getTokenKind(tokens[index]) != CXToken_Comment)
            list_add(&spelt, take_string(clang.getTokenSpelling(unit->clang, tokens[index])));
    clang.disposeTokens(unit->clang, tokens, count);
    return spelt;
}

static void check_depth(const Macros *macros, int depth) {
    if (depth > MAX_MACRO_DEPTH)
        fail(macros->where, "macros are nested deeper than the limit of %d levels",
             MAX_MACRO_DEPTH);
}

static void measure(Macros *macros, Macro *macro, int depth) {
    if (macro->is_measured)
        return;
    check_depth(macros, depth);
    /* Set first: within its own expansion a macro's name is a plain word. */
    *macro = (Macro){.cursor = macro->cursor, .is_measured = true, .is_expression = true};
    List tokens = spelt_tokens(macros->unit, macro->cursor);
    int open = 0;
    long total = 0;
    EACH(char, token, tokens) {
        Macro *inner = map_get(&macros->by_name, token);
        if (inner)
            measure(macros, inner, depth + 1);
        if (inner && inner != macro && inner->height >= macro->height)
            macro->height = inner->height + 1;
        total += inner && inner->tokens ? inner->tokens : 1;
        open += (*token == '(' || *token == '[') - (*token == ')' || *token == ']');
        if (open < 0 || (!open && *token == ',') || strchr("{};", *token) ||
            equal(token, "_Pragma") || (inner && !inner->is_expression))
            macro->is_expression = false;
    }
    macro->is_expression &= open == 0;
    macro->tokens = total;
    check_depth(macros, macro->height);
    if (tokens.count == 1 && is_identifier(tokens.items[0]))
        macro->only_word = tokens.items[0];
    if (total > MAX_MACRO_TOKENS)
        fail(macros->where, "a macro expands to more than the limit of %d tokens",
             MAX_MACRO_TOKENS);
}

List expression_macros(Unit *unit, const List *top_level) {
    Macros macros = {.unit = unit};
    List own = {0};
    EACH(CXCursor, cursor, *top_level) {
        if (cursor->kind != CXCursor_MacroDefinition)
            continue;
        Macro *macro = NEW(Macro);
        macro->cursor = *cursor;
        map_put(&macros.by_name, cursor_name(*cursor), macro);
        if (unit_header(unit, *cursor) && !clang.Cursor_isMacroFunctionLike(*cursor))
            list_add(&own, macro);
    }
    List constants = {0};
    EACH(Macro, macro, own) {
        Constant *constant = NEW(Constant);
        constant->declared = unit_declaration(unit, macro->cursor);
        if (map_get(&macros.by_name, constant->declared.name) != macro)
            continue;
        macros.where = constant->declared.location;
        measure(&macros, macro, 1);
        constant->alias_of = macro->only_word;
        if (macro->is_expression && macro->tokens)
            list_add(&constants, constant);
    }
    return constants;
}
