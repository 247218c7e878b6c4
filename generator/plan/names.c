#include "plan/names.h"

#include "rules/descriptions.h"
#include "support/text.h"

#include <ctype.h>
#include <string.h>

void take_naming(Library *library, const Description *description) {
    const char *pythonic = described_text(description, WORD_PYTHONIC);
    const char *prefix = described_text(description, WORD_PREFIX);
    library->prefix = prefix ? prefix : pythonic;
    library->is_snake_case = pythonic || described_word(description, WORD_SNAKE_CASE);
    library->suffix = described_text(description, WORD_RECORDS);
    library->renames = library->prefix || library->is_snake_case;
}

static const char *unless_among(const char *name, const char *taken) {
    return strstr(taken, format(" %s ", name)) ? format("%s_", name) : name;
}

const char *python_identifier(const char *name) {
    return unless_among(name,
                        " False None True and as assert async await class def del elif except "
                        "finally from global import in is lambda nonlocal not or pass raise "
                        "try with yield ");
}

const char *local_name(const char *name) {
    return unless_among(
        name, " args call call_mode entry judge keywords nargs os_error reply run status thread ");
}

const char *parameter_name(const Parameter *parameter, size_t index) {
    return *parameter->name ? parameter->name : format("arg%zu", index);
}

/* GetLTOIRSize becomes get_ltoir_size. */
static const char *snake_case(const char *name) {
    Text text = {0};
    for (const char *c = name; *c; c++) {
        if (c > name && isupper((unsigned char)*c) && c[-1] != '_' &&
            (!isupper((unsigned char)c[-1]) || islower((unsigned char)c[1])))
            text_add(&text, "_");
        text_format(&text, "%c", tolower((unsigned char)*c));
    }
    return text_string(&text);
}

static const char *without_prefix(const char *name, const char *prefix) {
    bool has_it = prefix && starts_with(name, prefix) && is_identifier(name + strlen(prefix));
    return has_it ? name + strlen(prefix) : name;
}

const char *python_parameter_name(const Library *library, const char *name) {
    return python_identifier(library->is_snake_case ? snake_case(name) : name);
}

/* A function must not hide a name that its module's stub needs. */
const char *python_function_name(const Library *library, const char *name) {
    return unless_among(python_parameter_name(library, without_prefix(name, library->prefix)),
                        " bool builtins bytes deprecated final float int list object overload str "
                        "tuple type ");
}

const char *python_type_name(const Library *library, const char *name) {
    if (library->suffix && ends_with(name, library->suffix))
        name = copy_bytes(name, strlen(name) - strlen(library->suffix));
    return python_identifier(without_prefix(name, library->prefix));
}

static const char *in_capitals(const char *name) {
    char *capitals = format("%s", snake_case(name));
    for (char *c = capitals; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return capitals;
}

List python_enumerator_names(const BoundType *type, const char *name) {
    List names = {0};
    bool is_camel_case = type->library && type->library->suffix && islower((unsigned char)*name);
    if (map_get(&type->first_names, name))
        list_add(&names, map_get(&type->first_names, name));
    EACH(char, prefix, type->enumerator_prefixes) {
        const char *shorter = without_prefix(name, prefix);
        if (shorter != name)
            list_add(&names, is_camel_case ? in_capitals(shorter) : python_identifier(shorter));
    }
    if (!names.count)
        list_add(&names, python_identifier(name));
    if (map_get(&type->last_names, name))
        list_add(&names, map_get(&type->last_names, name));
    return names;
}

const char *python_member_name(const Library *library, const char *name) {
    return unless_among(python_identifier(library->suffix ? snake_case(name) : name),
                        " _ptr getPtr ");
}

/* ERROR_NOT_FOUND becomes NotFoundError. */
const char *python_error_name(const BoundType *status, const char *name) {
    const char *words = without_prefix(python_enumerator_names(status, name).items[0], "ERROR_");
    Text text = {0};
    for (const char *c = words; *c; c++)
        if (*c != '_')
            text_format(&text, "%c", c == words || c[-1] == '_' ? *c : tolower((unsigned char)*c));
    return format("%sError", text_string(&text));
}
