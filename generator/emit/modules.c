/* The Python modules, which fill themselves from the extension's tables. */
#include "emit/emit.h"

#include "plan/names.h"
#include "plan/safe.h"

const char *python_string(const char *text) {
    if (!text)
        return "None";
    Text literal = {0};
    for (const char *c = text; *c; c++)
        text_format(&literal, *c == '"' || *c == '\\' ? "\\%c" : *c == '\n' ? "\\n" : "%c", *c);
    return format("\"%s\"", text_string(&literal));
}

const char *module_file(const Plan *plan, const Library *library) {
    return plan->is_standalone ? "__init__" : library->name;
}

static void emit_maker(Text *script, const BoundType *type) {
    List parameters = {0}, members = {0};
    EACH(Field, field, type->fields) {
        const char *name = type->maker_parameters.items[field_index];
        list_add(&parameters, format("%s: object", name));
        list_add(&members, format("%s=%s", field->python_name, name));
    }
    MACRO(script, "module_maker", type->maker, joined(&parameters, ", "), type->name,
          joined(&members, ", "));
}

static void emit_other_names(Text *lines, const Library *library, bool is_safe) {
    EACH(BoundFunction, function, library->functions) {
        EACH(char, alias, function->aliases) {
            MACRO(lines, "module_alias", alias,
                  is_safe ? function->function->declared.name : function->name);
        }
    }
    EACH(BoundType, type, library->types) {
        if (is_safe && type->maker)
            MACRO(lines, "module_reexport", type->maker);
    }
}

List names_by_hand(const Library *library) {
    List names = {0};
    EACH(char, name, library->by_hand) {
        list_add(&names, name);
    }
    EACH(BoundFunction, function, library->functions) {
        if (function->by_hand)
            list_add(&names, function->by_hand);
    }
    return names;
}

static void emit_error_classes(Text *script, const Library *library) {
    Text rows = {0};
    EACH(Enumerator, status, library->status->enumeration->enumerators) {
        if (!status->value)
            continue;
        const char *name = python_error_name(library->status, status->name);
        MACRO(script, "module_error_class", name, library->error, status->name);
        MACRO(&rows, "module_error_row", c_number(status->value), name);
    }
    MACRO_AROUND(script, &rows, "module_errors", library->error);
}

static void emit_status_module(Text *script, const Plan *plan, const Library *library) {
    Text imports = {0};
    EACH(Library, used, library->uses) {
        MACRO(&imports, "module_import", plan->package, used->name);
    }
    if (plan->is_standalone)
        MACRO(&imports, "module_bridge", plan->package);
    const char *style = library->error    ? format("Functions raise `%s`.", library->error)
                        : library->status ? "Each function returns `(status, *outputs)`."
                                          : "Each function returns its outputs.";
    MACRO_AROUND(script, &imports, "module", module_file(plan, library), plan->package,
                 python_string(format("%s. %s", library->title, style)));
    if (library->error)
        MACRO(script, "module_error", library->error, library->status->name);
    else
        MACRO(script, "module_sizeof");
    EACH(BoundType, type, library->types) {
        if (type->maker)
            emit_maker(script, type);
    }
    bool has_error_classes = library->suffix && library->error && library->status;
    if (has_error_classes)
        emit_error_classes(script, library);
    MACRO(script, "module_populate", library->name,
          has_error_classes ? "_error"
          : library->error  ? library->error
                            : "None");
    List names = names_by_hand(library);
    EACH(char, name, names) {
        MACRO(script, "module_by_hand", library->name, name);
    }
    if (library->suffix)
        MACRO(script, "module_records");
    emit_other_names(script, library, false);
    MACRO(script, "module_end");
}

static void emit_safe_module(Text *script, const Plan *plan, const Library *library) {
    Text imports = {0};
    EACH(Library, used, library->uses) {
        MACRO(&imports, "module_import", format("%s.safe", plan->package), used->name);
    }
    if (plan->is_standalone)
        MACRO(&imports, "module_owners", plan->package);
    MACRO_AROUND(
        script, &imports, "safe_module", module_file(plan, library), plan->package, library->name,
        library->module,
        python_string(format("%s, with bare results, exceptions and owners.", library->title)));
    emit_other_names(script, library, true);
    MACRO(script, "module_end");
}

static const char *python_list(const List *texts) {
    const char *items = "";
    for (size_t i = 0; i < texts->count; i++)
        items = format("%s%s%s", items, i ? ", " : "", python_string(texts->items[i]));
    return format("[%s]", items);
}

static void emit_descriptions(Text *script, const Plan *plan) {
    Text rows = {0};
    EACH(Library, library, plan->libraries) {
        MACRO(&rows, "described_library", library->name, python_string(library->title),
              python_string(library->wheel), python_list(&library->files_in_wheel),
              python_list(&library->companions), python_string(library->pathfinder_name),
              python_string(library->advice), python_string(library->stamp));
    }
    MACRO_AROUND(script, &rows, "described");
}

static void emit_handle_index(Text *script, const Plan *plan) {
    Text branches = {0};
    EACH(Library, library, plan->libraries) {
        Text names = {0};
        EACH(BoundType, type, library->types) {
            if (has_owners(type))
                MACRO(&names, "handle_name", type->c_names.items[0]);
        }
        EACH(Alias, alias, library->aliases) {
            if (has_owners(alias->type))
                MACRO(&names, "handle_name", alias->name);
        }
        if (names.length)
            MACRO_AROUND(&branches, &names, "handles_of", library->name);
    }
    MACRO_AROUND(script, &branches, "handle_index");
}

void emit_modules(Text *script, const Plan *plan) {
    EACH(Library, library, plan->libraries) {
        emit_status_module(script, plan, library);
        emit_safe_module(script, plan, library);
    }
    emit_descriptions(script, plan);
    if (!plan->is_standalone)
        emit_handle_index(script, plan);
}
