#include "parse/macros.h"

#include "model/limits.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

typedef struct {
    CXCursor cursor; /* of the last definition */
    bool is_measured, is_balanced, is_wrapped;
    List spelt; /* char: the tokens after its name */
    int height; /* how many levels of macros it expands through */
    /* How many it expands to, not counting arguments that a function-like macro repeats. */
    long tokens;
} Measured;

typedef struct {
    Unit *unit;
    Map by_name;
    Location where; /* of the macro being measured */
} Macros;

/* clang spells a token with the backslash and line end that come just before it or within it. */
static const char *without_line_breaks(char *token) {
    for (char *line_end; (line_end = strpbrk(token, "\r\n"));) {
        char *start = line_end, *rest = line_end + strspn(line_end, "\r\n");
        while (start > token && *start != '\\')
            start--;
        memmove(start, rest, strlen(rest) + 1);
    }
    return token;
}

static void read_tokens(const Unit *unit, Measured *macro) {
    CXToken *tokens;
    unsigned count;
    clang.tokenize(unit->clang, clang.getCursorExtent(macro->cursor), &tokens, &count);
    for (unsigned index = 1; index < count; index++) {
        if (clang.getTokenKind(tokens[index]) == CXToken_Comment)
            continue;
        char *token = take_string(clang.getTokenSpelling(unit->clang, tokens[index]));
        bool starts_line = *token == '\\';
        list_add(&macro->spelt, without_line_breaks(token));
        macro->is_wrapped |= starts_line && strchr("()[]", *token);
    }
    clang.disposeTokens(unit->clang, tokens, count);
}

static void check_depth(const Macros *macros, int depth) {
    if (depth > MAX_MACRO_DEPTH)
        fail(macros->where, "macros are nested deeper than the limit of %d levels",
             MAX_MACRO_DEPTH);
}

static void measure(Macros *macros, Measured *macro, int depth) {
    if (macro->is_measured)
        return;
    check_depth(macros, depth);
    /* Set first: within its own expansion a macro's name is a plain word. */
    macro->is_measured = macro->is_balanced = true;
    read_tokens(macros->unit, macro);
    int open = 0;
    long total = 0;
    EACH(char, token, macro->spelt) {
        Measured *inner = map_get(&macros->by_name, token);
        if (inner)
            measure(macros, inner, depth + 1);
        if (inner && inner != macro && inner->height >= macro->height)
            macro->height = inner->height + 1;
        total += inner && inner->tokens ? inner->tokens : 1;
        macro->is_wrapped |= inner && inner->is_wrapped;
        open += (*token == '(' || *token == '[') - (*token == ')' || *token == ']');
        if (open < 0 || (!open && *token == ',') || strchr("{};", *token) ||
            equal(token, "_Pragma") || (inner && !inner->is_balanced))
            macro->is_balanced = false;
    }
    macro->is_balanced &= open == 0;
    macro->tokens = total;
    check_depth(macros, macro->height);
    if (total > MAX_MACRO_TOKENS)
        fail(macros->where, "a macro expands to more than the limit of %d tokens",
             MAX_MACRO_TOKENS);
}

static Arity arity_of(const List *spelt) {
    Arity arity = {0};
    for (size_t i = 1; i < spelt->count && !equal(spelt->items[i], ")"); i++) {
        arity.fewest += is_identifier(spelt->items[i]);
        arity.most = equal(spelt->items[i], "...") ? ANY_NUMBER : arity.fewest;
    }
    return arity;
}

static Definition *define(Macros *macros, Measured *macro, Declaration declared) {
    Definition *definition = NEW(Definition);
    definition->macro.declared = declared;
    if (clang.Cursor_isMacroFunctionLike(macro->cursor)) {
        Measured unmeasured = {.cursor = macro->cursor};
        read_tokens(macros->unit, &unmeasured);
        definition->macro = (Macro){declared, joined(&unmeasured.spelt, " "), .is_called = true,
                                    .arity = arity_of(&unmeasured.spelt)};
        return definition;
    }
    macros->where = declared.location;
    measure(macros, macro, 1);
    definition->macro.text = joined(&macro->spelt, " ");
    definition->is_expression = macro->is_balanced && macro->tokens;
    definition->is_wrapped = macro->is_wrapped;
    definition->only_word = is_identifier(definition->macro.text) ? definition->macro.text : NULL;
    return definition;
}

List macro_definitions(Unit *unit, const List *top_level) {
    Macros macros = {.unit = unit};
    List own = {0};
    EACH(CXCursor, cursor, *top_level) {
        if (cursor->kind != CXCursor_MacroDefinition)
            continue;
        Measured *macro = NEW(Measured);
        macro->cursor = *cursor;
        map_put(&macros.by_name, cursor_name(*cursor), macro);
        if (unit_header(unit, *cursor))
            list_add(&own, macro);
    }
    List definitions = {0};
    EACH(Measured, macro, own) {
        Declaration declared = unit_declaration(unit, macro->cursor);
        if (map_get(&macros.by_name, declared.name) == macro)
            list_add(&definitions, define(&macros, macro, declared));
    }
    return definitions;
}
