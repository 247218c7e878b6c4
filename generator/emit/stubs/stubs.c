/* Which stub files there are, and what goes in each. */
#include "emit/stubs/stubs.h"

#include "emit/emit.h"
#include "emit/stubs/annotations.h"
#include "emit/stubs/definitions.h"
#include "plan/names.h"

static bool has_class(const BoundType *type) {
    return !type->is_plain_int;
}

/* The names of a library's classes and constants. */
static List shared_names(const Library *library) {
    List names = {0};
    EACH(BoundType, type, library->types) {
        if (!has_class(type))
            continue;
        list_add(&names, type->name);
        if (type->maker)
            list_add(&names, type->maker);
        EACH(char, alias, type->aliases) {
            list_add(&names, alias);
        }
    }
    EACH(Alias, alias, library->aliases) {
        list_add(&names, alias->name);
    }
    EACH(Constant, constant, library->constants) {
        list_add(&names, python_identifier(constant->declared.name));
    }
    return names;
}

static void begin_file(Text *script, const Plan *plan, const char *path, const List *names) {
    Text exports = {0};
    EACH(char, name, *names) {
        if (*name != '_')
            MACRO(&exports, "stub_export", name);
    }
    MACRO_AROUND(script, &exports, "stub_file", path, plan->package);
}

static void emit_used_types(Text *script, const Library *library, bool with_owners) {
    EACH(BoundType, type, library->used_types) {
        if (has_class(type))
            MACRO(script, "stub_from", type->library->module, type->name);
        if (with_owners && has_owners(type))
            MACRO(script, "stub_from", type->library->safe_module, owner_class(type));
    }
    EACH(BoundType, type, library->types) {
        if (type->export.name)
            MACRO(script, "stub_from", type->export.module,
                  format("%s as %s", type->export.name, exported_class(type)));
    }
}

static List error_classes(const Library *library) {
    List names = {0};
    for (size_t i = 0; library->suffix && i < library->status->enumeration->enumerators.count;
         i++) {
        const Enumerator *status = library->status->enumeration->enumerators.items[i];
        if (status->value)
            list_add(&names, python_error_name(library->status, status->name));
    }
    return names;
}

static void emit_status_module(Text *script, const Plan *plan, const Library *library) {
    List names = shared_names(library);
    Text constants = {0};
    EACH(BoundFunction, function, library->functions) {
        list_add(&names, function->name);
        EACH(char, alias, function->aliases) {
            list_add(&names, alias);
        }
    }
    const char *error = library->error;
    list_add(&names, error ? error : "sizeof");
    List errors = error_classes(library), by_hand = names_by_hand(library);
    EACH(char, name, errors) {
        list_add(&names, name);
    }
    EACH(char, name, by_hand) {
        list_add(&names, name);
    }
    begin_file(script, plan, module_file(plan, library), &names);
    emit_used_types(script, library, false);
    EACH(char, name, by_hand) {
        MACRO(script, "stub_from", format("%s._%s", plan->package, library->name), name);
    }
    EACH(Alias, alias, library->aliases) {
        if (!equal(alias->name, alias->type->name))
            MACRO(script, "stub_alias", alias->name, alias->type->name);
    }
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
    EACH(char, name, errors) {
        MACRO(script, "stub_handle", name, error);
    }
    EACH(BoundFunction, function, library->functions) {
        emit_function_stub(script, function);
        EACH(char, alias, function->aliases) {
            MACRO(script, "stub_alias", alias, function->name);
        }
    }
}

/* What a safe module has under the same name as its status module. */
static List reexported_names(const Library *library) {
    List names = shared_names(library);
    if (!library->error)
        list_add(&names, "sizeof");
    return names;
}

static void emit_safe_classes(Text *script, List *names, const BoundType *type) {
    const char *c_name = type->c_names.items[0];
    /* The safe module has renamed types under their C names too, as it has functions. */
    bool gains_c_name = !has_class(type) || (type->library->renames && !equal(type->name, c_name));
    if (gains_c_name)
        list_add(names, c_name);
    if (!has_class(type))
        MACRO(script, "stub_handle", c_name, "_t.BoxedInt");
    else if (gains_c_name)
        MACRO(script, "stub_alias", c_name, type->name);
    if (has_owners(type)) {
        list_add(names, owner_class(type));
        MACRO(script, "stub_owner", owner_class(type),
              format(type->protocol == PROTOCOL_ARRAY && !type->export.name ? "%s, _t.DeviceMemory"
                                                                            : "%s",
                     type->name),
              given_value(type));
    }
}

static void emit_safe_module(Text *script, const Plan *plan, const Library *library) {
    List names = reexported_names(library);
    Text imports = {0}, definitions = {0};
    EACH(char, name, names) {
        MACRO(&imports, "stub_import", name);
    }
    EACH(BoundType, type, library->types) {
        emit_safe_classes(&definitions, &names, type);
    }
    EACH(BoundFunction, function, library->functions) {
        list_add(&names, function->function->declared.name);
        emit_safe_function_stub(&definitions, function);
        EACH(char, alias, function->aliases) {
            list_add(&names, alias);
            MACRO(&definitions, "stub_alias", alias, function->function->declared.name);
        }
    }
    if (plan->is_standalone) {
        list_add(&names, "HostMemory");
        list_add(&names, "Owner");
    }
    begin_file(script, plan, format("safe/%s", module_file(plan, library)), &names);
    emit_used_types(script, library, true);
    MACRO_AROUND(script, &imports, "stub_safe_imports", library->module, plan->package);
    text_add(script, text_string(&definitions));
}

static void emit_adoptions(Text *owns, Text *borrows, const BoundType *type) {
    const char *module = type->library->name, *owner = format("%s.%s", module, owner_class(type));
    const char *handle = has_class(type) ? format("%s.%s", module, type->name) : given_value(type);
    if (type->destroy)
        MACRO(owns, "stub_own", handle, owner);
    const char *foreign = type->protocol == PROTOCOL_STREAM  ? " | _t.Stream"
                          : type->protocol == PROTOCOL_EVENT ? " | _t.Event"
                          : type->protocol == PROTOCOL_ARRAY ? " | _t.DeviceArray"
                                                             : "";
    MACRO(borrows, "stub_borrow", format("%s%s", handle, foreign), owner);
}

/* own() and borrow() give the owner's class that goes with the handle's. */
static void emit_adoption_module(Text *script, const Plan *plan) {
    Text modules = {0}, owns = {0}, borrows = {0};
    EACH(Library, library, plan->libraries) {
        MACRO(&modules, "stub_import", library->name);
        EACH(BoundType, type, library->types) {
            if (has_owners(type) && !is_bare_int(type))
                emit_adoptions(&owns, &borrows, type);
        }
    }
    MACRO_AROUND(script, &modules, "stub_adoption_file");
    MACRO_AROUND(script, &owns, "stub_owns");
    MACRO_AROUND(script, &borrows, "stub_borrows");
}

void emit_stubs(Text *script, const Plan *plan) {
    EACH(Library, library, plan->libraries) {
        emit_status_module(script, plan, library);
        emit_safe_module(script, plan, library);
    }
    if (!plan->is_standalone)
        emit_adoption_module(script, plan);
}
