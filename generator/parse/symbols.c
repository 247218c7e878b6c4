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

const char *symbol_name(CXCursor exported) {
    List children = cursor_children(exported);
    EACH(CXCursor, child, children)
        if (child->kind == CXCursor_AsmLabelAttr)
            return cursor_name(*child);
    return cursor_name(exported);
}
