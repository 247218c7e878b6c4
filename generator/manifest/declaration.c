#include "manifest/declaration.h"

#include "model/limits.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const TypeNames *names;
    const char *rest;
    Location where;
} Parser;

/* Longer spellings come first, so that "long long" is not read as "long". */
static const struct {
    const char *name;
    TypeKind kind;
    int size;
} BUILTINS[] = {
    {"void", TYPE_VOID, 0},
    {"_Bool", TYPE_INTEGER, 1},
    {"char", TYPE_INTEGER, 1},
    {"signed char", TYPE_INTEGER, 1},
    {"unsigned char", TYPE_INTEGER, 1},
    {"short", TYPE_INTEGER, 2},
    {"unsigned short", TYPE_INTEGER, 2},
    {"int", TYPE_INTEGER, 4},
    {"unsigned int", TYPE_INTEGER, 4},
    {"long double", TYPE_FLOAT, 16},
    {"long long", TYPE_INTEGER, 8},
    {"unsigned long long", TYPE_INTEGER, 8},
    {"long", TYPE_INTEGER, 8},
    {"unsigned long", TYPE_INTEGER, 8},
    {"__int128", TYPE_INTEGER, 16},
    {"unsigned __int128", TYPE_INTEGER, 16},
    {"__fp16", TYPE_FLOAT, 2},
    {"_Float16", TYPE_FLOAT, 2},
    {"float", TYPE_FLOAT, 4},
    {"double", TYPE_FLOAT, 8},
    {"__float128", TYPE_FLOAT, 16},
    {"_Complex float", TYPE_FLOAT, 8},
    {"_Complex double", TYPE_FLOAT, 16},
    {"_Complex long double", TYPE_FLOAT, 32},
};

static Type *parse_one(Parser *parser, const char **name, int depth);

size_t label_length(const char *text) {
    if (*text != '{')
        return identifier_length(text);
    size_t length = 1;
    while (identifier_length(text + length) ||
           (text[length] && strchr(".0123456789", text[length])))
        length += identifier_length(text + length) ? identifier_length(text + length) : 1;
    return text[length] == '}' ? length + 1 : 0;
}

static void skip(Parser *parser, size_t length) {
    parser->rest += length + strspn(parser->rest + length, " \t");
}

static const char *take(Parser *parser, size_t length) {
    const char *taken = copy_bytes(parser->rest, length);
    skip(parser, length);
    return taken;
}

static bool consume(Parser *parser, const char *token) {
    if (*parser->rest != *token || !starts_with(parser->rest, token))
        return false;
    /* A keyword must not be the start of a longer word. */
    const char *last_word = strrchr(token, ' ') ? strrchr(token, ' ') + 1 : token;
    if (identifier_length(parser->rest + (last_word - token)) > strlen(last_word))
        return false;
    skip(parser, strlen(token));
    return true;
}

/* About 20 bytes, ending where a UTF-8 character does. */
static int excerpt_length(const char *text) {
    int length = 0;
    while (text[length] && (length < 20 || (length < 24 && (text[length] & 0xC0) == 0x80)))
        length++;
    return length;
}

static _Noreturn void expected(const Parser *parser, const char *what) {
    fail(parser->where, "expected %s %s", what,
         *parser->rest ? format("at '%.*s'", excerpt_length(parser->rest), parser->rest)
                       : "at the end of the line");
}

static void expect(Parser *parser, const char *token) {
    if (!consume(parser, token))
        expected(parser, format("'%s'", token));
}

static Type *parse_base(Parser *parser) {
    for (size_t index = 0; index < sizeof BUILTINS / sizeof *BUILTINS; index++)
        if (consume(parser, BUILTINS[index].name))
            return new_type((Type){.kind = BUILTINS[index].kind,
                                   .name = BUILTINS[index].name,
                                   .builtin = BUILTINS[index].name,
                                   .size = BUILTINS[index].size});
    const char *word = take(parser, identifier_length(parser->rest));
    if (!*word)
        expected(parser, "a type");
    if (equal(word, "struct") || equal(word, "union") || equal(word, "enum")) {
        word = joined_pair(word, ' ', take(parser, label_length(parser->rest)));
        const Type *tagged = map_get(&parser->names->tags, word);
        if (tagged)
            return new_type(*tagged);
    }
    Typedef *alias = map_get(&parser->names->typedefs, word);
    if (!alias)
        fail(parser->where, "the manifest does not declare the type '%s'", word);
    return new_type((Type){.kind = TYPE_TYPEDEF, .alias = alias});
}

static Signature *parse_parameters(Parser *parser, int depth) {
    Signature *signature = NEW(Signature);
    if (consume(parser, "void)"))
        return signature;
    do {
        signature->variadic = consume(parser, "...");
        if (signature->variadic)
            break;
        Parameter *parameter = NEW(Parameter);
        parameter->location = parser->where;
        parameter->type = parse_one(parser, &parameter->name, depth);
        if (parameter->type->kind == TYPE_ARRAY) {
            parameter->length = parameter->type->length;
            parameter->type =
                new_type((Type){.kind = TYPE_POINTER, .target = parameter->type->target});
        }
        list_add(&signature->parameters, parameter);
    } while (consume(parser, ","));
    expect(parser, ")");
    return signature;
}

static Type *parse_suffixes(Parser *parser, Type *type, int depth) {
    check_type_depth(depth, parser->where);
    if (consume(parser, "(")) {
        Signature *signature = parse_parameters(parser, depth + 1);
        signature->result = type;
        return new_type((Type){.kind = TYPE_FUNCTION, .signature = signature});
    }
    if (!consume(parser, "["))
        return type;
    size_t digits = strspn(parser->rest, "0123456789");
    if (digits > 18)
        expected(parser, "a smaller length");
    int64_t length = strtoll(take(parser, digits), NULL, 10);
    expect(parser, "]");
    return new_type((Type){
        .kind = TYPE_ARRAY, .length = length, .target = parse_suffixes(parser, type, depth + 1)});
}

static Type *parse_declarator(Parser *parser, Type *type, const char **name, int depth) {
    check_type_depth(depth, parser->where);
    if (consume(parser, "*")) {
        type = new_type(
            (Type){.kind = TYPE_POINTER, .target = type, .is_const = consume(parser, "const")});
        return parse_declarator(parser, type, name, depth + 1);
    }
    if (!starts_with(parser->rest, "(*")) {
        *name = take(parser, identifier_length(parser->rest));
        return parse_suffixes(parser, type, depth);
    }
    /* In `(*name)[3]`, the pointer is read before what it points at, so that is filled in later. */
    Type *pointee = NEW(Type);
    expect(parser, "(");
    Type *whole = parse_declarator(parser, pointee, name, depth);
    expect(parser, ")");
    *pointee = *parse_suffixes(parser, type, depth);
    return whole;
}

static Type *parse_one(Parser *parser, const char **name, int depth) {
    bool is_const = consume(parser, "const");
    Type *base = parse_base(parser);
    base->is_const = is_const;
    return parse_declarator(parser, base, name, depth);
}

Type *parse_declaration(const TypeNames *names, const char *text, const char *name,
                        Location where) {
    Parser parser = {names, text + strspn(text, " \t"), where};
    const char *declared = NULL;
    Type *type = parse_one(&parser, &declared, 0);
    if (*parser.rest)
        expected(&parser, "the end of the line");
    if (!equal(declared, name))
        fail(where, "the declaration is of '%s', not of '%s'", declared, name);
    return type;
}
