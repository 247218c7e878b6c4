#include "parse/symbols.h"

static enum CXChildVisitResult add_callee(CXCursor cursor, CXCursor parent, CXClientData callees) {
    (void)parent;
    if (cursor.kind == CXCursor_CallExpr)
        add_cursor(callees, clang.getCursorReferenced(cursor));
    return CXChildVisit_Recurse;
}

static bool has_body(CXCursor function) {
    return !clang.Cursor_isNull(clang.getCursorDefinition(function));
}

CXCursor exported_function(CXCursor function) {
    if (!has_body(function))
        return function;
    List callees = {0};
    clang.visitChildren(clang.getCursorDefinition(function), add_callee, &callees);
    if (callees.count != 1)
        return clang.getNullCursor();
    CXCursor callee = *(CXCursor *)callees.items[0];
    bool forwards = callee.kind == CXCursor_FunctionDecl && !has_body(callee) &&
                    clang.Cursor_getNumArguments(callee) == clang.Cursor_getNumArguments(function);
    return forwards ? callee : clang.getNullCursor();
}

typedef struct {
    List parameters; /* CXCursor: those that the body has yet to name, in reverse order */
    bool does_more;
} Forwarding;

static enum CXChildVisitResult check_forwarding(CXCursor cursor, CXCursor parent,
                                                CXClientData data) {
    (void)parent;
    Forwarding *state = data;
    CXCursor named = clang.getCursorReferenced(cursor);
    if (cursor.kind == CXCursor_DeclRefExpr && named.kind != CXCursor_FunctionDecl) {
        List *left = &state->parameters;
        state->does_more |=
            !left->count || !clang.equalCursors(named, *(CXCursor *)left->items[--left->count]);
    } else if (cursor.kind != CXCursor_DeclRefExpr) {
        state->does_more |=
            cursor.kind != CXCursor_ReturnStmt && cursor.kind != CXCursor_CallExpr &&
            cursor.kind != CXCursor_UnexposedExpr && cursor.kind != CXCursor_ParenExpr &&
            cursor.kind != CXCursor_CStyleCastExpr && cursor.kind != CXCursor_TypeRef;
    }
    return CXChildVisit_Recurse;
}

bool does_more_than_forward(CXCursor function) {
    if (!has_body(function))
        return false;
    List children = cursor_children(clang.getCursorDefinition(function));
    Forwarding state = {0};
    for (size_t i = children.count; i > 0; i--)
        if (((CXCursor *)children.items[i - 1])->kind == CXCursor_ParmDecl)
            list_add(&state.parameters, children.items[i - 1]);
    EACH(CXCursor, child, children) {
        if (child->kind == CXCursor_CompoundStmt)
            clang.visitChildren(*child, check_forwarding, &state);
    }
    return state.does_more || state.parameters.count;
}

const char *symbol_name(CXCursor exported) {
    List children = cursor_children(exported);
    EACH(CXCursor, child, children)
        if (child->kind == CXCursor_AsmLabelAttr)
            return cursor_name(*child);
    return cursor_name(exported);
}
