#include "model/api.h"

#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <regex.h>
#include <string.h>

const Type *type_resolve(const Type *type) {
    while (type->kind == TYPE_TYPEDEF)
        type = type->alias->type;
    return type;
}

/* C puts an array's qualifier on its items. */
bool type_is_const(const Type *type) {
    while (!type->is_const && (type->kind == TYPE_TYPEDEF || type->kind == TYPE_ARRAY))
        type = type->kind == TYPE_TYPEDEF ? type->alias->type : type->target;
    return type->is_const;
}

int64_t type_size(const Type *type) {
    type = type_resolve(type);
    switch (type->kind) {
    case TYPE_POINTER:
        return sizeof(void *);
    case TYPE_ARRAY:
        return (int64_t)((uint64_t)type->length * (uint64_t)type_size(type->target));
    case TYPE_RECORD:
        return type->record->size;
    case TYPE_ENUM:
        return type->enumeration->size;
    default:
        return type->size;
    }
}

int64_t type_alignment(const Type *type) {
    switch (type->kind) {
    case TYPE_TYPEDEF:
        return type->alias->alignment ? type->alias->alignment : type_alignment(type->alias->type);
    case TYPE_ARRAY:
        return type_alignment(type->target);
    case TYPE_RECORD:
        return type->record->alignment;
    default:
        return type_size(type);
    }
}

bool declares_several_items(const Parameter *parameter) {
    return parameter->length > 1 || parameter->variable_length;
}

const char *declared_length(const Parameter *parameter) {
    return parameter->variable_length ? parameter->variable_length
                                      : integer_text(parameter->length, false);
}

Arity signature_arity(const Signature *signature) {
    int count = (int)signature->parameters.count;
    return (Arity){count, signature->variadic ? ANY_NUMBER : count};
}

Arity wider_arity(Arity one, Arity other) {
    return (Arity){one.fewest < other.fewest ? one.fewest : other.fewest,
                   one.most > other.most ? one.most : other.most};
}

const char *arity_text(Arity arity) {
    const char *range = arity.most == ANY_NUMBER     ? " or more"
                        : arity.most == arity.fewest ? ""
                                                     : format(" to %d", arity.most);
    return format("%d%s argument%s", arity.fewest, range, arity.most == 1 ? "" : "s");
}

Type *new_type(Type value) {
    Type *type = NEW(Type);
    *type = value;
    return type;
}

static const char *tagged(const char *keyword, const Declaration *declared) {
    return format("%s %s", keyword, declared->name ? declared->name : "{...}");
}

static const char *base_name(const Type *type) {
    switch (type->kind) {
    case TYPE_TYPEDEF:
        return type->alias->declared.name;
    case TYPE_RECORD:
        return tagged(type->record->is_union ? "union" : "struct", &type->record->declared);
    case TYPE_ENUM:
        return tagged("enum", &type->enumeration->declared);
    default:
        return type->name;
    }
}

const char *type_declare(const Type *type, const char *name) {
    const char *space = *name ? " " : "";
    switch (type->kind) {
    case TYPE_POINTER:
        name = type->is_const ? format("*const%s%s", space, name) : format("*%s", name);
        if (type->target->kind == TYPE_ARRAY || type->target->kind == TYPE_FUNCTION)
            name = format("(%s)", name);
        return type_declare(type->target, name);
    case TYPE_ARRAY:
        return type_declare(type->target, type->length
                                              ? format("%s[%" PRId64 "]", name, type->length)
                                              : format("%s[]", name));
    case TYPE_FUNCTION:
        return signature_declare(type->signature, name);
    default:
        return format("%s%s%s%s", type->is_const ? "const " : "", base_name(type), space, name);
    }
}

static const char *parameter_declare(const Parameter *parameter) {
    const Type array = {
        .kind = TYPE_ARRAY, .target = parameter->type->target, .length = parameter->length};
    return type_declare(parameter->length ? &array : parameter->type, parameter->name);
}

const char *signature_declare(const Signature *signature, const char *name) {
    Text text = {0};
    text_format(&text, "%s(", name);
    EACH(Parameter, parameter, signature->parameters)
        text_format(&text, "%s%s", parameter_index ? ", " : "", parameter_declare(parameter));
    if (signature->variadic)
        text_add(&text, signature->parameters.count ? ", ...)" : "...)");
    else
        text_add(&text, signature->parameters.count ? ")" : "void)");
    return type_declare(signature->result, text_string(&text));
}

/* Where a final `_123` starts within the first `length` bytes; 0 if there is none. */
static size_t before_number(const char *symbol, size_t length) {
    size_t start = length;
    while (start && isdigit((unsigned char)symbol[start - 1]))
        start--;
    return start && start < length && symbol[start - 1] == '_' ? start - 1 : 0;
}

const char *symbol_without_release(const char *symbol) {
    size_t end = before_number(symbol, before_number(symbol, strlen(symbol)));
    return starts_with(symbol, "__") && end > 2 ? copy_bytes(symbol + 2, end - 2) : symbol;
}

bool is_release_constant(const char *name) {
    return equal(name, "CUDA_VERSION") || equal(name, "CUDART_VERSION");
}

bool is_version_macro(const char *name) {
#define PART "(MAJOR|MINOR|PATCH|PATCHLEVEL|PATCH_LEVEL|BUILD|MICRO|SUBMINOR|REVISION)"
    static const char pattern[] =
        "^_*[A-Za-z0-9]+_(VERSION|VER|" PART ")_*$|"
        "_(API_VERSION|VERSION_CODE|(VERSION|VER)_" PART "|" PART "_VERSION)_*$";
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        fail(NOWHERE, "out of memory");
    bool matches = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    /* The version of a binary interface changes when that breaks. */
    return matches && !strstr(name, "ABI");
}

size_t length_without_version(const char *name) {
    const char *suffix = strrchr(name, '_');
    bool is_version =
        suffix && suffix[1] == 'v' && suffix[2] && !suffix[2 + strspn(suffix + 2, "0123456789")];
    return is_version ? (size_t)(suffix - name) : strlen(name);
}

const char *integer_text(int64_t value, bool is_unsigned) {
    return is_unsigned ? format("%" PRIu64, (uint64_t)value) : format("%" PRId64, value);
}
