/* Which stub files there are, and what goes in each. */
#include "stubs/stubs.h"

#include "emit/m4.h"
#include "plan/names.h"
#include "stubs/definitions.h"

static bool has_class(const BoundType *type) {
    return !has_word(type->rule, "as_int");
}

/* The public names of a library's classes and constants. */
static List shared_names(const Library *library) {
    List names = {0};
    EACH(BoundType, type, library->types) {
        if (!has_class(type) || type->definition)
            continue;
        list_add(&names, type->name);
        EACH(char, alias, type->aliases) {
            list_add(&names, alias);
        }
    }
    EACH(Constant, constant, library->constants) {
        list_add(&names, python_identifier(constant->declared.name));
    }
    return names;
}

static void begin_file(Text *script, const char *path, const List *names) {
    Text exports = {0};
    EACH(char, name, *names) {
        if (*name != '_')
            MACRO(&exports, "stub_export", name);
    }
    MACRO_AROUND(script, &exports, "stub_file", path);
}

static void emit_status_module(Text *script, const Library *library) {
    List names = shared_names(library);
    Text constants = {0};
    EACH(BoundFunction, function, library->functions) {
        list_add(&names, function->name);
    }
    const char *error = library->prefix ? format("%sError", library->prefix) : NULL;
    list_add(&names, error ? error : "sizeof");
    begin_file(script, library->name, &names);
    EACH(Constant, constant, library->constants) {
        MACRO(&constants, "stub_constant", python_identifier(constant->declared.name));
    }
    if (library->constants.count)
        MACRO_AROUND(script, &constants, "stub_constants");
    EACH(BoundType, type, library->types) {
        if (has_class(type))
            emit_class_stub(script, type);
    }
    if (error)
        MACRO(script, "stub_error", error, library->status->name);
    else
        MACRO(script, "stub_sizeof");
    EACH(BoundFunction, function, library->functions) {
        emit_function_stub(script, function);
    }
}

void emit_stubs(Text *script, const Plan *plan) {
    EACH(Library, library, plan->libraries) {
        emit_status_module(script, library);
    }
}
