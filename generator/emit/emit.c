/* Which files there are, and what goes in each. */
#include "emit/emit.h"

#include "emit/stubs/stubs.h"
#include "plan/names.h"
#include "support/embedded.h"
#include "support/memory.h"

#include <string.h>

/* A smaller library has all its wrappers in one file. */
enum {
    FEWEST_FUNCTIONS_TO_SPLIT = 100
};

static void begin_c_file(Text *script, const Library *library, const char *name) {
    MACRO(script, "c_file", library->name, name);
}

/* CUDA_MEM goes in functions_mem.c. */
static const char *file_of(const BoundFunction *function) {
    const char *group = function->function->group;
    if (!group || function->library->functions.count < FEWEST_FUNCTIONS_TO_SPLIT)
        return "functions";
    const char *topic = strchr(group, '_') ? strchr(group, '_') + 1 : group;
    return format("functions_%s", in_lower_case(topic));
}

static void emit_functions(Text *script, const Library *library) {
    Map by_file = {0};
    List files = {0};
    EACH(BoundFunction, function, library->functions) {
        const char *file = file_of(function);
        if (!map_get(&by_file, file)) {
            map_put(&by_file, file, NEW(Text));
            list_add(&files, file);
        }
        emit_wrapper(map_get(&by_file, file), function);
    }
    EACH(char, file, files) {
        begin_c_file(script, library, file);
        text_add(script, text_string(map_get(&by_file, file)));
    }
}

static bool has_hooks(const Library *library) {
    EACH(BoundFunction, function, library->functions) {
        if (function->hooks.count)
            return true;
    }
    return false;
}

static void emit_includes(Text *lines, const Plan *plan, const Library *library) {
    if (!plan->is_standalone && has_hooks(library))
        MACRO(lines, "include_hooks");
    EACH(char, define, plan->api->defines) {
        size_t length = strcspn(define, "=");
        MACRO(lines, "macro", copy_bytes(define, length),
              define[length] ? define + length + 1 : "1");
    }
    EACH(Library, used, library->uses) {
        MACRO(lines, "include_library", used->name);
    }
    EACH(BoundType, type, library->types) {
        if (type->declares_tag)
            MACRO(lines, "declare_tag", type->record->is_union ? "union" : "struct",
                  type->record->declared.name);
    }
    EACH(char, header, library->headers) {
        MACRO(lines, "include_header", header);
    }
}

static void emit_declarations(Text *script, const Plan *plan, const Library *library) {
    Text includes = {0}, lines = {0};
    emit_includes(&includes, plan, library);
    MACRO_AROUND(script, &includes, "includes", library->name);
    EACH(BoundType, type, library->types) {
        if (type->definition)
            MACRO(&lines, "declare_typedef", type->definition);
        MACRO(&lines, "declare_type", type->descriptor);
        if (type->choices.count)
            MACRO(&lines, "declare_choices", type->c_names.items[0]);
    }
    EACH(BoundFunction, function, library->functions) {
        MACRO(&lines, "declare_function", c_function(function));
    }
    MACRO_AROUND(script, &lines, "declarations", library->name);
}

static void emit_library(Text *script, const Library *library) {
    Text types = {0}, aliases = {0}, constants = {0}, functions = {0};
    bool minor_in_symbol = false, has_per_thread_symbols = false;
    EACH(BoundType, type, library->types) {
        MACRO(&types, "address_of", type->descriptor);
    }
    EACH(Alias, alias, library->aliases) {
        MACRO(&aliases, "alias", alias->name, alias->type->descriptor);
    }
    EACH(Constant, constant, library->constants) {
        MACRO(&constants, "constant", python_identifier(constant->declared.name),
              constant->declared.name, c_bool(!constant->is_unsigned));
    }
    EACH(BoundFunction, function, library->functions) {
        const Function *source = function->function;
        MACRO(&functions, "address_of", c_function(function));
        minor_in_symbol |= !equal(source->symbol, symbol_without_release(source->symbol));
        has_per_thread_symbols |= source->per_thread_symbol != NULL;
    }
    begin_c_file(script, library, "library");
    MACRO_AROUND(script, &types, "type_list");
    MACRO_AROUND(script, &constants, "constant_list");
    MACRO_AROUND(script, &functions, "function_list");
    MACRO_AROUND(script, &aliases, "alias_list");
    const char *const fields[][2] = {
        {"module", c_string(library->module)},
        {"safe_module", c_string(library->safe_module)},
        {"soname",
         format("CB_FILE_NAME(%s, %s)", c_string(library->soname), c_string(library->dll))},
        {"major", c_number(library->major)},
        {"minor", c_number(library->minor)},
        {"raises", c_bool(library->has_bare_results)},
        {"renames", c_bool(library->renames)},
        {"minor_in_symbol", c_bool(minor_in_symbol)},
        {"has_per_thread_symbols", c_bool(has_per_thread_symbols)},
        {"status", library->status ? format("&%s", library->status->descriptor) : "NULL"},
        {"invalid_handle", library->invalid_handle ? library->invalid_handle : "0"},
    };
    Text details = {0};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        MACRO(&details, "detail", fields[i][0], fields[i][1]);
    if (library->get_release)
        MACRO(&details, "detail", "get_release", c_string(library->get_release->function->symbol));
    List asked = library->status_text ? parameter_slots(library->status_text) : (List){0};
    if (asked.count &&
        type_resolve(((Slot *)asked.items[0])->parameter->type)->kind == TYPE_INTEGER)
        MACRO(&details, "detail", "has_text_for_any_status", "true");
    if (library->status_text)
        MACRO(&details, "detail", "status_text", format("&%s", c_function(library->status_text)));
    if (library->get_error)
        MACRO(&details, "last_error", library->get_error->function->symbol,
              library->peek_error->function->symbol, library->probe->function->symbol);
    MACRO_AROUND(script, &details, "library", library->name);
}

/* Small replacements for third parties' headers, such as GL/gl.h, which a build may lack. */
static void copy_built_in_headers(List *files, const Library *library) {
    const char *folder = format("generator/libraries/%s/include/", library->name);
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (starts_with(file->path, folder))
            add_copy(files, file->path + strlen(folder), file->text);
}

List emit_bindings(const Plan *plan) {
    Text script = {0}, libraries = {0};
    EACH(Library, library, plan->libraries) {
        emit_declarations(&script, plan, library);
        begin_c_file(&script, library, "enums");
        emit_enums(&script, library);
        begin_c_file(&script, library, "handles");
        emit_handles(&script, library);
        begin_c_file(&script, library, "structs");
        emit_structs(&script, library);
        emit_functions(&script, library);
        emit_library(&script, library);
        emit_safe(&script, library);
        MACRO(&libraries, "each_library", library->name);
    }
    MACRO_AROUND(&script, &libraries, "libraries");
    emit_stubs(&script, plan);
    emit_modules(&script, plan);
    List files = expand(&script);
    if (plan->is_standalone)
        return as_project(plan, &files);
    EACH(Library, library, plan->libraries) {
        copy_built_in_headers(&files, library);
    }
    return files;
}
