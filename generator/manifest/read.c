/* Two passes over the facts: the first names the types, and the second may then mention them. */
#include "manifest/manifest.h"

#include "manifest/declaration.h"
#include "manifest/fact.h"
#include "model/limits.h"
#include "support/memory.h"
#include "support/text.h"

#include <limits.h>
#include <string.h>

typedef struct {
    Type *type;
    Location location;
} TypeUse;

typedef struct {
    Api *api;
    TypeNames names;
    Map functions;
    Map stated; /* Fact, by what it is about */
    List uses;  /* TypeUse */
} Reader;

static Declaration read_declared(Fact *fact) {
    return (Declaration){.name = fact->name,
                         .header = take_required(fact, "header"),
                         .location = fact->location,
                         .deprecated = take_flag(fact, "deprecated")};
}

static Type *read_type(Reader *reader, Fact *fact) {
    TypeUse *use = NEW(TypeUse);
    use->location = fact->location;
    use->type = parse_declaration(&reader->names, take_declaration(fact),
                                  fact->part ? fact->part : fact->name, fact->location);
    list_add(&reader->uses, use);
    return use->type;
}

static Signature *read_signature(Reader *reader, Fact *fact) {
    const Type *type = read_type(reader, fact);
    if (type->kind != TYPE_FUNCTION)
        fail(fact->location, "the declaration is not of a function");
    return type->signature;
}

static const char *tag_of(const Fact *fact) {
    return joined_pair(fact->kind, ' ', fact->name);
}

static void declare_record(Reader *reader, Fact *fact) {
    Record *record = NEW(Record);
    record->declared = read_declared(fact);
    record->is_union = equal(fact->kind, "union");
    record->is_complete = !take_flag(fact, "opaque");
    if (record->is_complete) {
        record->size = parse_count(fact, take_required(fact, "size"), MAX_RECORD_BYTES);
        record->alignment = parse_count(fact, take_required(fact, "align"), INT64_MAX);
    }
    list_add(&reader->api->records, record);
    map_put(&reader->names.tags, tag_of(fact),
            new_type((Type){.kind = TYPE_RECORD, .record = record}));
}

static void declare_enum(Reader *reader, Fact *fact) {
    Enum *enumeration = NEW(Enum);
    enumeration->declared = read_declared(fact);
    enumeration->size = (int)parse_count(fact, take_required(fact, "size"), 16);
    enumeration->is_signed = !take_flag(fact, "unsigned");
    list_add(&reader->api->enums, enumeration);
    map_put(&reader->names.tags, tag_of(fact),
            new_type((Type){.kind = TYPE_ENUM, .enumeration = enumeration}));
}

static void declare_typedef(Reader *reader, Fact *fact) {
    Typedef *alias = NEW(Typedef);
    alias->declared = read_declared(fact);
    alias->alignment = parse_count(fact, take_optional(fact, "align"), INT64_MAX);
    alias->is_macro = take_flag(fact, "macro");
    list_add(&reader->api->typedefs, alias);
    map_put(&reader->names.typedefs, fact->name, alias);
}

static void define_typedef(Reader *reader, Fact *fact) {
    Typedef *alias = map_get(&reader->names.typedefs, fact->name);
    alias->type = read_type(reader, fact);
}

static const Type *container_of(const Reader *reader, const Fact *fact) {
    const Type *container = map_get(&reader->names.tags, tag_of(fact));
    if (!container || (container->kind == TYPE_RECORD && !container->record->is_complete))
        fail(fact->location, "the manifest does not define '%s'", tag_of(fact));
    return container;
}

static void define_member(Reader *reader, Fact *fact) {
    Member *member = NEW(Member);
    member->name = fact->part;
    member->location = fact->location;
    member->bit_offset = 8 * parse_count(fact, take_required(fact, "offset"), MAX_RECORD_BYTES);
    member->bit_offset += parse_count(fact, take_optional(fact, "bit"), 7);
    member->bit_width = (int)parse_count(fact, take_optional(fact, "width"), 128);
    member->deprecated = take_flag(fact, "deprecated");
    member->type = read_type(reader, fact);
    list_add(&container_of(reader, fact)->record->members, member);
}

static void define_enumerator(Reader *reader, Fact *fact) {
    Enum *container = container_of(reader, fact)->enumeration;
    Enumerator *enumerator = NEW(Enumerator);
    bool is_negative;
    enumerator->name = fact->part;
    enumerator->location = fact->location;
    enumerator->value = parse_value(fact, take_required(fact, "value"), &is_negative);
    enumerator->deprecated = take_flag(fact, "deprecated");
    if (enumerator->value < 0 && is_negative != container->is_signed)
        fail(fact->location, "the value does not fit its enum");
    list_add(&container->enumerators, enumerator);
}

static void define_function(Reader *reader, Fact *fact) {
    Function *function = NEW(Function);
    function->declared = read_declared(fact);
    function->symbol = take_required(fact, "symbol");
    function->per_thread_symbol = take_optional(fact, "per-thread");
    function->signature = read_signature(reader, fact);
    list_add(&reader->api->functions, function);
    map_put(&reader->functions, fact->name, function);
}

static void define_inline(Reader *reader, Fact *fact) {
    Function *function = map_get(&reader->functions, fact->name);
    if (!function)
        fail(fact->location, "the manifest does not declare the function '%s'", fact->name);
    function->inline_signature = read_signature(reader, fact);
}

static void define_variable(Reader *reader, Fact *fact) {
    Variable *variable = NEW(Variable);
    variable->declared = read_declared(fact);
    variable->type = read_type(reader, fact);
    list_add(&reader->api->variables, variable);
}

static void define_constant(Reader *reader, Fact *fact) {
    Constant *constant = NEW(Constant);
    bool is_negative;
    constant->declared = read_declared(fact);
    constant->value = parse_value(fact, take_required(fact, "value"), &is_negative);
    constant->is_unsigned = !is_negative;
    constant->alias_of = take_optional(fact, "alias");
    constant->is_wrapped = take_flag(fact, "wrapped");
    list_add(&reader->api->constants, constant);
}

static Arity read_arity(Fact *fact, const char *fewest) {
    const char *most = take_optional(fact, "most");
    return (Arity){(int)parse_count(fact, fewest, INT_MAX),
                   most ? (int)parse_count(fact, most, INT_MAX) : ANY_NUMBER};
}

static void define_macro(Reader *reader, Fact *fact) {
    Macro *macro = NEW(Macro);
    const char *fewest = take_optional(fact, "fewest"), *text = take_declaration(fact);
    *macro = (Macro){read_declared(fact), text + strspn(text, " \t"), .is_called = fewest != NULL};
    if (fewest)
        macro->arity = read_arity(fact, fewest);
    list_add(&reader->api->macros, macro);
}

static void define_overload(Reader *reader, Fact *fact) {
    CxxCalls *overload = NEW(CxxCalls);
    overload->declared = read_declared(fact);
    overload->arity = read_arity(fact, take_required(fact, "fewest"));
    list_add(&reader->api->overloads, overload);
}

static void define_header(Reader *reader, Fact *fact) {
    list_add(&reader->api->headers, fact->name);
}

static void define_version(Reader *reader, Fact *fact) {
    if (equal(fact->name, "unknown"))
        return;
    const char *dot = strchr(fact->name, '.');
    if (!dot)
        fail(fact->location, "expected a version such as 13.0, or 'unknown'");
    reader->api->major =
        (int)parse_count(fact, copy_bytes(fact->name, (size_t)(dot - fact->name)), 999);
    reader->api->minor = (int)parse_count(fact, dot + 1, 99);
}

typedef struct {
    const char *name;
    bool is_part;
    void (*declare)(Reader *reader, Fact *fact);
    void (*define)(Reader *reader, Fact *fact);
} FactKind;

static const FactKind KINDS[] = {
    {"constant", false, NULL, define_constant},
    {"enum", false, declare_enum, NULL},
    {"enum", true, NULL, define_enumerator},
    {"function", false, NULL, define_function},
    {"header", false, NULL, define_header},
    {"inline", false, NULL, define_inline},
    {"macro", false, NULL, define_macro},
    {"overload", false, NULL, define_overload},
    {"struct", false, declare_record, NULL},
    {"struct", true, NULL, define_member},
    {"typedef", false, declare_typedef, define_typedef},
    {"union", false, declare_record, NULL},
    {"union", true, NULL, define_member},
    {"variable", false, NULL, define_variable},
    {"version", false, NULL, define_version},
};

static const FactKind *kind_of(const Fact *fact) {
    for (size_t index = 0; index < sizeof KINDS / sizeof *KINDS; index++)
        if (KINDS[index].is_part == (fact->part != NULL) && equal(KINDS[index].name, fact->kind))
            return &KINDS[index];
    fail(fact->location, "no line of a manifest starts with '%s'", fact->kind);
}

static const char *subject_of(const Fact *fact) {
    if (equal(fact->kind, "version"))
        return fact->kind;
    if (equal(fact->kind, "overload")) /* one for each header */
        return format("%s %s", tag_of(fact), joined(&fact->attributes, " "));
    if (fact->part && equal(fact->kind, "enum"))
        return joined_pair("enumerator", ' ', fact->part);
    return fact->part ? joined_pair(tag_of(fact), '.', fact->part) : tag_of(fact);
}

static void declare(Reader *reader, Fact *fact) {
    const FactKind *kind = kind_of(fact);
    const char *subject = subject_of(fact);
    const Fact *other = map_get(&reader->stated, subject);
    if (other)
        fail(fact->location, "%s is also on line %d", subject, other->location.line);
    map_put(&reader->stated, subject, fact);
    if (kind->declare)
        kind->declare(reader, fact);
}

static int compare_offsets(const void *left, const void *right) {
    int64_t first = ((const Member *)left)->bit_offset;
    int64_t second = ((const Member *)right)->bit_offset;
    return (first > second) - (first < second);
}

Api *api_from_facts(List *facts, const char *path) {
    Reader reader = {.api = NEW(Api)};
    List split = {0};
    sort_facts(facts);
    EACH(Line, line, *facts) {
        Fact *fact = split_fact(line);
        declare(&reader, fact);
        list_add(&split, fact);
    }
    if (!map_get(&reader.stated, "version"))
        fail(IN_FILE(path), "the manifest lacks its last line, 'version'; is it cut short?");
    EACH(Fact, fact, split) {
        const FactKind *kind = kind_of(fact);
        if (kind->define)
            kind->define(&reader, fact);
        finish_fact(fact);
    }
    if (!reader.api->headers.count)
        fail(IN_FILE(path), "the manifest has no 'header' line");
    EACH(TypeUse, use, reader.uses)
        check_type_limits(use->type, use->location);
    EACH(Record, record, reader.api->records) {
        check_record_limits(record);
        list_sort(&record->members, compare_offsets);
    }
    return reader.api;
}

Api *parse_manifest(const char *path, const char *text) {
    int version = MANIFEST_FORMAT;
    List facts = entry_lines(path, text, "a manifest", &version);
    Api *api = api_from_facts(&facts, path);
    api->is_format_1 = version == 1;
    return api;
}
