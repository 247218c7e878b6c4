#include "manifest/manifest.h"

#include "support/map.h"
#include "support/memory.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    List facts;   /* Line */
    Map written;  /* typedefs by name, records and enums by address */
    Map labels;   /* how many records and enums have asked for each label */
    List records; /* whose facts are still to be written */
} Writer;

static void write_type(Writer *writer, const Type *type, const char *place);

static void add_fact(Writer *writer, Location location, const char *text) {
    Line *fact = NEW(Line);
    *fact = (Line){text, location};
    list_add(&writer->facts, fact);
}

static bool is_first_visit(Writer *writer, const char *key) {
    bool is_first = !map_get(&writer->written, key);
    map_put(&writer->written, key, key);
    return is_first;
}

/* A header's name may contain the spaces and colons that separate a fact's words. */
static const char *escaped(const char *word) {
    Text text = {0};
    for (const unsigned char *byte = (const unsigned char *)word; *byte; byte++)
        if (*byte <= ' ' || *byte == '%' || *byte == ':')
            text_format(&text, "%%%02X", *byte);
        else
            text_add_bytes(&text, (const char *)byte, 1);
    return text_string(&text);
}

static const char *deprecation(bool deprecated) {
    return deprecated ? " deprecated" : "";
}

static const char *origin(const Declaration *declared) {
    return format("header=%s%s", escaped(declared->header), deprecation(declared->deprecated));
}

static const char *without_braces(const char *label) {
    return *label == '{' ? copy_bytes(label + 1, strlen(label) - 2) : label;
}

/* Gives a type a unique name. Even a tag can need one: two prototypes that each declare
 * `struct s` declare two types. */
static void give_label(Writer *writer, Declaration *declared, const char *place) {
    const char *label = declared->name ? declared->name : format("{%s}", place);
    if (!map_get(&writer->labels, label))
        map_put(&writer->labels, label, NEW(int));
    int uses = ++*(int *)map_get(&writer->labels, label);
    declared->name = uses == 1 ? label : format("{%s.%d}", without_braces(label), uses);
}

static void write_typedef(Writer *writer, const Typedef *alias) {
    const char *name = alias->declared.name;
    if (!is_first_visit(writer, name))
        return;
    write_type(writer, alias->type, name);
    add_fact(writer, alias->declared.location,
             format("typedef %s %s%s%s: %s", name, origin(&alias->declared),
                    alias->is_macro ? " macro" : "",
                    alias->alignment ? format(" align=%" PRId64, alias->alignment) : "",
                    type_declare(alias->type, name)));
}

static void write_enum(Writer *writer, Enum *enumeration, const char *place) {
    if (!is_first_visit(writer, address_key(enumeration)))
        return;
    give_label(writer, &enumeration->declared, place);
    const char *label = enumeration->declared.name;
    add_fact(writer, enumeration->declared.location,
             format("enum %s %s size=%d%s", label, origin(&enumeration->declared),
                    enumeration->size, enumeration->is_signed ? "" : " unsigned"));
    EACH(Enumerator, enumerator, enumeration->enumerators)
        add_fact(writer, enumerator->location,
                 format("enum %s.%s value=%s%s", label, enumerator->name,
                        integer_text(enumerator->value, !enumeration->is_signed),
                        deprecation(enumerator->deprecated)));
}

static void queue_record(Writer *writer, Record *record, const char *place) {
    if (!is_first_visit(writer, address_key(record)))
        return;
    give_label(writer, &record->declared, place);
    list_add(&writer->records, record);
}

static void write_signature(Writer *writer, const Signature *signature, const char *place) {
    write_type(writer, signature->result, place);
    EACH(Parameter, parameter, signature->parameters)
        write_type(writer, parameter->type, place);
}

/* Writes what the type mentions. `place` is where it is used, for a type with no tag. */
static void write_type(Writer *writer, const Type *type, const char *place) {
    switch (type->kind) {
    case TYPE_POINTER:
    case TYPE_ARRAY:
        write_type(writer, type->target, place);
        break;
    case TYPE_FUNCTION:
        write_signature(writer, type->signature, place);
        break;
    case TYPE_TYPEDEF:
        write_typedef(writer, type->alias);
        break;
    case TYPE_RECORD:
        queue_record(writer, type->record, place);
        break;
    case TYPE_ENUM:
        write_enum(writer, type->enumeration, place);
        break;
    default:
        if (!equal(type->name, type->builtin) && is_first_visit(writer, type->name))
            add_fact(
                writer, NOWHERE,
                format("typedef %s header=system: %s %s", type->name, type->builtin, type->name));
    }
}

static const char *keyword(const Record *record) {
    return record->is_union ? "union" : "struct";
}

static void write_members(Writer *writer, const Record *container, const Record *part,
                          int64_t start) {
    const char *label = container->declared.name;
    EACH(Member, member, part->members) {
        int64_t offset = start + member->bit_offset;
        if (!member->name) {
            write_members(writer, container, type_resolve(member->type)->record, offset);
            continue;
        }
        write_type(writer, member->type, format("%s.%s", without_braces(label), member->name));
        const char *bits = member->bit_width
                               ? format(" bit=%d width=%d", (int)(offset % 8), member->bit_width)
                               : "";
        add_fact(writer, member->location,
                 format("%s %s.%s offset=%" PRId64 "%s%s: %s", keyword(container), label,
                        member->name, offset / 8, bits, deprecation(member->deprecated),
                        type_declare(member->type, member->name)));
    }
}

static void write_record(Writer *writer, const Record *record) {
    const char *layout = record->is_complete ? format("size=%" PRId64 " align=%" PRId64,
                                                      record->size, record->alignment)
                                             : "opaque";
    add_fact(writer, record->declared.location,
             format("%s %s %s %s", keyword(record), record->declared.name,
                    origin(&record->declared), layout));
    write_members(writer, record, record, 0);
}

static void write_function(Writer *writer, const Function *function) {
    const char *name = function->declared.name;
    const char *per_thread = function->per_thread_symbol;
    write_signature(writer, function->signature, name);
    add_fact(writer, function->declared.location,
             format("function %s %s symbol=%s%s: %s", name, origin(&function->declared),
                    symbol_without_release(function->symbol),
                    per_thread ? format(" per-thread=%s", symbol_without_release(per_thread)) : "",
                    signature_declare(function->signature, name)));
    if (function->inline_signature) {
        write_signature(writer, function->inline_signature, name);
        add_fact(
            writer, function->declared.location,
            format("inline %s: %s", name, signature_declare(function->inline_signature, name)));
    }
}

static void write_variable(Writer *writer, const Variable *variable) {
    const char *name = variable->declared.name;
    write_type(writer, variable->type, name);
    add_fact(writer, variable->declared.location,
             format("variable %s %s: %s", name, origin(&variable->declared),
                    type_declare(variable->type, name)));
}

static void write_constant(Writer *writer, const Constant *constant) {
    add_fact(writer, constant->declared.location,
             format("constant %s %s value=%s%s%s", constant->declared.name,
                    origin(&constant->declared),
                    integer_text(constant->value, constant->is_unsigned),
                    constant->alias_of ? format(" alias=%s", constant->alias_of) : "",
                    constant->is_wrapped ? " wrapped" : ""));
}

static const char *arity_attributes(Arity arity) {
    return format(" fewest=%d%s", arity.fewest,
                  arity.most == ANY_NUMBER ? "" : format(" most=%d", arity.most));
}

static void write_macro(Writer *writer, const Macro *macro) {
    add_fact(writer, macro->declared.location,
             format("macro %s %s%s:%s%s", macro->declared.name, origin(&macro->declared),
                    macro->is_called ? arity_attributes(macro->arity) : "", *macro->text ? " " : "",
                    macro->text));
}

static int compare_facts(const void *left, const void *right) {
    return strcmp(((const Line *)left)->text, ((const Line *)right)->text);
}

void sort_facts(List *facts) {
    list_sort(facts, compare_facts);
}

bool is_untagged(const Declaration *declared) {
    return *declared->name == '{';
}

List manifest_facts(Api *api) {
    Writer writer = {0};
    EACH(Typedef, alias, api->typedefs)
        write_typedef(&writer, alias);
    EACH(Function, function, api->functions)
        write_function(&writer, function);
    EACH(Variable, variable, api->variables)
        write_variable(&writer, variable);
    EACH(Record, record, api->records)
        if (record->declared.name)
            queue_record(&writer, record, NULL);
    EACH(Record, record, writer.records)
        write_record(&writer, record);
    EACH(Enum, enumeration, api->enums)
        write_enum(&writer, enumeration, ((Enumerator *)enumeration->enumerators.items[0])->name);
    EACH(Constant, constant, api->constants)
        write_constant(&writer, constant);
    EACH(Macro, macro, api->macros)
        write_macro(&writer, macro);
    EACH(CxxCalls, overload, api->overloads)
        add_fact(&writer, overload->declared.location,
                 format("overload %s %s%s", overload->declared.name, origin(&overload->declared),
                        arity_attributes(overload->arity)));
    EACH(char, header, api->headers)
        add_fact(&writer, NOWHERE, format("header %s", escaped(header)));
    /* This sorts last, so a manifest that is cut short lacks it. */
    add_fact(&writer, NOWHERE,
             api->major ? format("version %d.%d", api->major, api->minor) : "version unknown");
    sort_facts(&writer.facts);
    return writer.facts;
}

const char *manifest_text(const List *facts) {
    Text text = {0};
    text_format(&text, "format %d\n", MANIFEST_FORMAT);
    EACH(Line, fact, *facts)
        text_format(&text, "%s\n", fact->text);
    return text_string(&text);
}
