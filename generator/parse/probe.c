#include "parse/probe.h"

#include "parse/symbols.h"
#include "parse/types.h"
#include "support/memory.h"
#include "support/text.h"

/* The last child of a cast or of parentheses is the expression inside. */
static CXCursor last_child(CXCursor cursor) {
    List children = cursor_children(cursor);
    return children.count ? *(CXCursor *)children.items[children.count - 1] : clang.getNullCursor();
}

static Meaning function_meaning(CXCursor expression) {
    while (expression.kind == CXCursor_ParenExpr)
        expression = last_child(expression);
    CXCursor function = clang.getCursorReferenced(expression);
    if (expression.kind != CXCursor_DeclRefExpr || function.kind != CXCursor_FunctionDecl)
        return (Meaning){0};
    CXCursor exported = exported_function(function);
    return (Meaning){.function = cursor_name(function),
                     .symbol = clang.Cursor_isNull(exported) ? NULL : symbol_name(exported)};
}

static Meaning meaning_of(CXCursor variable) {
    CXCursor expression = variable;
    while (!clang.Cursor_isNull(expression) && expression.kind != CXCursor_ParenExpr)
        expression = last_child(expression);
    CXType type = clang.getCanonicalType(clang.getCursorType(expression));
    if (type.kind == CXType_FunctionProto || type.kind == CXType_FunctionNoProto)
        return function_meaning(expression);
    if (type.kind == CXType_Enum)
        type = clang.getCanonicalType(clang.getEnumDeclIntegerType(clang.getTypeDeclaration(type)));
    Meaning meaning = {.is_unsigned = !is_signed_kind(type.kind)};
    CXEvalResult result = is_integer_kind(type.kind) || type.kind == CXType_Pointer
                              ? clang.Cursor_Evaluate(variable)
                              : NULL;
    if (result) {
        meaning.is_value = clang.EvalResult_getKind(result) == CXEval_Int;
        meaning.value = meaning.is_value ? (int64_t)clang.EvalResult_getAsUnsigned(result) : 0;
        clang.EvalResult_dispose(result);
    }
    return meaning;
}

Meaning *probe_names(const Sources *sources, bool per_thread_stream, const List *names) {
    Text probes = {0};
    EACH(char, name, *names)
        text_format(&probes, "unsigned long long cubind_probe_%zu = (unsigned long long)(%s);\n",
                    name_index, name);
    Unit *unit = unit_open(sources, per_thread_stream, text_string(&probes));
    Meaning *meanings = allocate(names->count * sizeof *meanings);
    List top_level = cursor_children(clang.getTranslationUnitCursor(unit->clang));
    EACH(CXCursor, cursor, top_level) {
        int line = cursor->kind == CXCursor_VarDecl ? unit_appendix_line(unit, *cursor) : -1;
        if (line >= 0 && !unit->rejected[line])
            meanings[line] = meaning_of(*cursor);
    }
    unit_close(unit);
    return meanings;
}
