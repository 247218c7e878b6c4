#include "parse/overloads.h"

#include "support/memory.h"
#include "support/text.h"

typedef struct {
    Api *api;
    Unit *unit;
    Map functions; /* List of Function, by their names and their symbols */
    Map overloads; /* by name and header */
} Reader;

static void index_function(Reader *reader, const char *key, const Function *function) {
    if (!map_get(&reader->functions, key))
        map_put(&reader->functions, key, NEW(List));
    list_add(map_get(&reader->functions, key), function);
}

/* The length of an array is an expression too. */
static bool has_default(CXCursor parameter) {
    List children = cursor_children(parameter);
    return children.count && clang.getArraySize(clang.getCursorType(parameter)) < 0 &&
           clang.isExpression(((CXCursor *)children.items[children.count - 1])->kind);
}

static Arity arity_of(CXCursor function) {
    Arity arity = {0};
    CXType type = clang.getCursorType(function);
    bool is_variadic = clang.isFunctionTypeVariadic(type);
    List children = cursor_children(function);
    /* If it returns a function pointer, that one's parameters come first. */
    int others = -clang.getNumArgTypes(type);
    EACH(CXCursor, child, children)
        others += child->kind == CXCursor_ParmDecl;
    EACH(CXCursor, child, children) {
        if (child->kind != CXCursor_ParmDecl || others-- > 0)
            continue;
        bool is_pack =
            ends_with(take_string(clang.getTypeSpelling(clang.getCursorType(*child))), "...");
        is_variadic |= is_pack;
        arity.fewest += !is_pack && !has_default(*child);
        arity.most++;
    }
    return (Arity){arity.fewest, is_variadic ? ANY_NUMBER : arity.most};
}

static void add_overload(Reader *reader, Declaration declared, const char *name, Arity arity) {
    const char *key = format("%s %s", name, declared.header);
    CxxCalls *overload = map_get(&reader->overloads, key);
    if (!overload) {
        overload = NEW(CxxCalls);
        *overload = (CxxCalls){{name, declared.header, declared.location, false}, arity};
        map_put(&reader->overloads, key, overload);
        list_add(&reader->api->overloads, overload);
    }
    overload->arity = wider_arity(overload->arity, arity);
}

static void read_function(Reader *reader, CXCursor cursor) {
    Declaration declared = unit_declaration(reader->unit, cursor);
    const List *functions = map_get(&reader->functions, declared.name);
    Arity arity = arity_of(cursor);
    if (!functions) {
        if (*declared.name != '_' && is_identifier(declared.name))
            add_overload(reader, declared, declared.name, arity);
        return;
    }
    EACH(Function, function, *functions) {
        Arity in_c = signature_arity(function->signature);
        if (arity.fewest < in_c.fewest || arity.most > in_c.most)
            add_overload(reader, declared, function->declared.name, arity);
    }
}

static void read_scope(Reader *reader, CXCursor scope) {
    List children = cursor_children(scope);
    EACH(CXCursor, child, children) {
        /* Older versions of libclang do not expose `extern "C"`. */
        if (child->kind == CXCursor_LinkageSpec || child->kind == CXCursor_UnexposedDecl)
            read_scope(reader, *child);
        else if ((child->kind == CXCursor_FunctionDecl ||
                  child->kind == CXCursor_FunctionTemplate) &&
                 unit_header(reader->unit, *child))
            read_function(reader, *child);
    }
}

void add_overloads(Api *api, const Sources *sources) {
    Reader reader = {api, .unit = unit_open_as_cxx(sources)};
    EACH(Function, function, api->functions) {
        index_function(&reader, function->declared.name, function);
        index_function(&reader, function->symbol, function);
    }
    read_scope(&reader, clang.getTranslationUnitCursor(reader.unit->clang));
    unit_close(reader.unit);
}
