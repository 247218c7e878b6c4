/* Gives each enum, handle, scalar typedef, callback and struct of the headers one class. */
#include "plan/planner.h"

#include "plan/matching.h"
#include "plan/names.h"
#include "support/memory.h"
#include "support/text.h"

#include <limits.h>
#include <string.h>

static void add_builtin(Plan *plan, Kind kind, const char *name) {
    static const char *const classes[] = {[KIND_INTEGER] = "int",
                                          [KIND_BOOLEAN] = "bool",
                                          [KIND_FLOAT] = "float",
                                          [KIND_ADDRESS] = "int",
                                          [KIND_STRING] = "bytes"};
    BoundType *type = NEW(BoundType);
    *type = (BoundType){.kind = kind,
                        .name = starts_with(name, "complex") ? "complex" : classes[kind],
                        .descriptor = format("cb_%s", name),
                        .is_planned = true,
                        .is_portable = kind != KIND_ADDRESS && kind != KIND_STRING};
    map_put(&plan->types, name, type);
}

static void add_builtins(Plan *plan) {
    for (int bits = 8; bits <= 64; bits *= 2) {
        add_builtin(plan, KIND_INTEGER, format("int%d", bits));
        add_builtin(plan, KIND_INTEGER, format("uint%d", bits));
    }
    add_builtin(plan, KIND_INTEGER, "long");
    add_builtin(plan, KIND_INTEGER, "ulong");
    add_builtin(plan, KIND_INTEGER, "count32");
    add_builtin(plan, KIND_BOOLEAN, "bool");
    add_builtin(plan, KIND_BOOLEAN, "bool8");
    add_builtin(plan, KIND_BOOLEAN, "bool32");
    add_builtin(plan, KIND_FLOAT, "float16");
    add_builtin(plan, KIND_FLOAT, "bfloat16");
    add_builtin(plan, KIND_FLOAT, "complex64");
    add_builtin(plan, KIND_FLOAT, "complex128");
    add_builtin(plan, KIND_FLOAT, "float32");
    add_builtin(plan, KIND_FLOAT, "float64");
    add_builtin(plan, KIND_ADDRESS, "address");
    add_builtin(plan, KIND_STRING, "string");
}

static const Rule *rule_named(const Plan *plan, const char *name) {
    return name ? find_rule(plan->rules, plan->release, name, NULL) : NULL;
}

/* An enum or record gets its class when the first name for it turns up. */
static BoundType *tagged_type(Plan *plan, const Type *type) {
    bool is_enum = type->kind == TYPE_ENUM;
    const Declaration *declared = is_enum ? &type->enumeration->declared : &type->record->declared;
    Library *library = library_of(plan, declared);
    BoundType *bound = value_type(plan, type);
    if (bound || !library ||
        (!is_enum &&
         (!type->record->is_complete || rule_with_word(plan, declared->name, WORD_OMIT))))
        return bound;
    bound = add_type(library, is_enum ? KIND_ENUM : KIND_STRUCT);
    bound->enumeration = is_enum ? type->enumeration : NULL;
    bound->record = is_enum ? NULL : type->record;
    map_put(&plan->types, address_key(is_enum ? (const void *)type->enumeration : type->record),
            bound);
    return bound;
}

static bool differ_in_version(const char *left, const char *right) {
    size_t length = length_without_version(left);
    return length == length_without_version(right) && !strncmp(left, right, length);
}

/* The handle that a rule gives this typedef, or null. It may be of a later release. */
static BoundType *same_type(Plan *plan, const Typedef *alias) {
    const Rule *rule = rule_named(plan, alias->declared.name);
    const char *name = word_argument(rule, WORD_SAME_AS, 0);
    BoundType *same = name ? named_type(plan, name) : NULL;
    if (!same)
        return NULL;
    const Type *resolved = type_resolve(alias->type);
    const char *spelling = handle_spelling(resolved);
    bool fits = spelling ? same->kind == KIND_OPAQUE
                : callback_signature(resolved)
                    ? same->kind == KIND_CALLBACK
                    : same->kind == KIND_SCALAR && resolved->kind == TYPE_INTEGER;
    if (!fits)
        fail(rule->location, "%s and %s are not both handles, integers or callbacks",
             alias->declared.name, name);
    if (spelling)
        map_put(&plan->types, spelling, same);
    return same;
}

static BoundType *type_for_typedef(Plan *plan, const Typedef *alias) {
    const Type *resolved = type_resolve(alias->type);
    BoundType *same = same_type(plan, alias);
    if (same)
        return same;
    BoundType *stated = value_type(plan, alias->type);
    if (stated && stated->kind == KIND_FLOAT)
        return NULL;
    if (resolved->kind == TYPE_ENUM || resolved->kind == TYPE_RECORD)
        return tagged_type(plan, resolved);
    Library *library = library_of(plan, &alias->declared);
    if (handle_spelling(resolved)) {
        BoundType *known = value_type(plan, resolved);
        return known ? known : add_handle_type(plan, library, resolved);
    }
    /* `typedef A B` makes a new integer class, unless the two differ only in a suffix like _v2. */
    BoundType *earlier = alias->type->kind == TYPE_TYPEDEF ? value_type(plan, alias->type) : NULL;
    if (earlier && earlier->library &&
        (earlier->kind != KIND_SCALAR ||
         differ_in_version(alias->declared.name, earlier->c_names.items[0])))
        return earlier;
    const Signature *signature = callback_signature(resolved);
    if (!signature && (resolved->kind != TYPE_INTEGER || !value_type(plan, resolved)))
        return NULL;
    BoundType *type = add_type(library, signature ? KIND_CALLBACK : KIND_SCALAR);
    type->signature = signature;
    return type;
}

static void name_tags(Plan *plan) {
    EACH(Record, record, plan->api->records) {
        const char *tag = record->declared.name;
        BoundType *type =
            tag ? tagged_type(plan, &(Type){.kind = TYPE_RECORD, .record = record}) : NULL;
        if (type && type->library && (!named_type(plan, tag) || !type->c_name))
            add_type_name(plan, type, tag,
                          format("%s %s", record->is_union ? "union" : "struct", tag));
    }
    EACH(Enum, enumeration, plan->api->enums) {
        const char *tag = enumeration->declared.name;
        Type as_type = {.kind = TYPE_ENUM, .enumeration = enumeration};
        bool has_typedef = value_type(plan, &as_type);
        if (tag && !has_typedef)
            add_type_name(plan, tagged_type(plan, &as_type), tag, format("enum %s", tag));
        EACH(Enumerator, enumerator, enumeration->enumerators) {
            map_put(&plan->enumerators, enumerator->name, enumerator);
            if (tag || has_typedef)
                continue;
            Constant *constant = NEW(Constant);
            *constant = (Constant){.declared.name = enumerator->name, .value = enumerator->value};
            list_add(&library_of(plan, &enumeration->declared)->constants, constant);
        }
    }
}

static const char *type_rule_misfit(Plan *plan, BoundType *type) {
    const WordId *const allowed[] = {
        [KIND_ENUM] = WORDS(WORD_ALIAS, WORD_PREFIX, WORD_MACROS),
        [KIND_SCALAR] =
            WORDS(WORD_ALIAS, WORD_NUMBER, WORD_PORTABLE, WORD_PROTOCOL, WORD_OWNED, WORD_SAME_AS),
        [KIND_OPAQUE] = WORDS(WORD_ALIAS, WORD_PROTOCOL, WORD_OWNED, WORD_ACCEPTS, WORD_AS_INT,
                              WORD_LOG, WORD_EXPLICIT, WORD_HOLDS, WORD_SAME_AS, WORD_HANDLE),
        [KIND_CALLBACK] = WORDS(WORD_STOPS_WITH, WORD_ALIAS, WORD_SAME_AS, WORD_OMIT, WORD_KEEP),
        [KIND_STRUCT] = WORDS(WORD_ALIAS, WORD_DIMENSIONS, WORD_MAKER, WORD_PRESET, WORD_COLUMNS),
    };

    /* It is no misfit if these headers lack the accepted handle: a later release may add it. */
    const char *accepted = word_argument(type->rule, WORD_ACCEPTS, 0);
    type->accepts = accepted ? named_type(plan, accepted) : NULL;
    if (type->accepts && (type->accepts->kind != KIND_OPAQUE ||
                          has_word(type_rule(plan, type->accepts, NULL), WORD_ACCEPTS)))
        return format("%s is no handle, or accepts another itself", accepted);
    return word_misfit(type->rule, allowed[type->kind]);
}

static Protocol protocol_of(const Rule *rule) {
    const char *name = word_argument(rule, WORD_PROTOCOL, 0);
    Protocol protocol = !name                   ? PROTOCOL_NONE
                        : equal(name, "stream") ? PROTOCOL_STREAM
                        : equal(name, "array")  ? PROTOCOL_ARRAY
                        : equal(name, "event")  ? PROTOCOL_EVENT
                                                : PROTOCOL_NONE;
    if (name && protocol == PROTOCOL_NONE)
        fail(rule->location, "the protocols are 'stream', 'event' and 'array', not '%s'", name);
    return protocol;
}

static const char *try_on_type(Plan *plan, const Rule *rule, void *type) {
    BoundType copy = *(BoundType *)type;
    copy.rule = rule;
    return type_rule_misfit(plan, &copy);
}

static const char *try_as_name(Plan *plan, const Rule *rule, void *context) {
    (void)plan, (void)context;
    return rule ? word_misfit(rule, WORDS(WORD_KEYWORD, WORD_ALIAS)) : "it has no other name";
}

static void name_enumerators(Plan *plan, BoundType *type) {
    EACH(Enumerator, enumerator, type->enumeration->enumerators) {
        const Rule *rule =
            choose_rule(plan, &(Query){.subject = {type->c_names, enumerator->name, NULL},
                                       .trial = try_as_name});
        if (has_word(rule, WORD_KEYWORD))
            map_put(&type->first_names, enumerator->name, word_argument(rule, WORD_KEYWORD, 0));
        if (has_word(rule, WORD_ALIAS))
            map_put(&type->last_names, enumerator->name, word_argument(rule, WORD_ALIAS, 0));
    }
}

static void apply_type_rule(Plan *plan, BoundType *type) {
    const char *name = type->c_names.items[0];
    type->name = python_type_name(type->library, name);
    type->descriptor = format("cb_type_%s", name);
    const Query query = {.subject.owners = type->c_names, .trial = try_on_type, .context = type};
    type->rule = type->rule ? type->rule : choose_rule(plan, &query);
    const char *misfit = type_rule_misfit(plan, type);
    if (misfit) {
        add_problem(plan, type->rule->location, name, "the rule for %s is ignored: %s", name,
                    misfit);
        type->rule = NULL;
        type->accepts = NULL;
    }
    type->export = export_of(plan, type);
    type->protocol = protocol_of(
        type->export.name ? find_rule(plan->built_in, INT_MAX - 1, type->export.name, NULL)
                          : type->rule);
    if (has_word(type->rule, WORD_PREFIX))
        type->enumerator_prefixes = find_word(type->rule, WORD_PREFIX)->arguments;
    if (type->kind == KIND_ENUM)
        name_enumerators(plan, type);
    type->is_number = has_word(type->rule, WORD_NUMBER);
    type->is_plain_int = has_word(type->rule, WORD_AS_INT);
    type->is_explicit = has_word(type->rule, WORD_EXPLICIT);
    type->holds = has_word(type->rule, WORD_HOLDS);
    /* Only cubind.safe shows the class of an int handle, and that layer has C names. */
    if (type->is_plain_int)
        type->name = name;
    EACH(char, other, type->c_names) {
        if (other_index)
            list_add(&type->aliases, python_type_name(type->library, other));
    }
    const char *alias;
    for (size_t i = 0; (alias = word_argument(type->rule, WORD_ALIAS, i)); i++)
        if (!named_type(plan, alias))
            list_add(&type->aliases, alias);
    type->is_portable =
        type->kind == KIND_ENUM || type->is_number || has_word(type->rule, WORD_PORTABLE);
}

/* The name appears in the module of the library that declares it, and not in the type's own. */
static void add_alias(Plan *plan, const Typedef *source, BoundType *type) {
    Alias *alias = NEW(Alias);
    *alias = (Alias){python_identifier(source->declared.name), type};
    list_add(&library_of(plan, &source->declared)->aliases, alias);
    map_put(&plan->types, source->declared.name, type);
}

void plan_types(Plan *plan) {
    add_builtins(plan);
    restate_types(plan);
    add_macro_enums(plan);
    EACH(Typedef, alias, plan->api->typedefs) {
        bool is_restated = named_type(plan, address_key(alias));
        BoundType *type = is_restated ? NULL : type_for_typedef(plan, alias);
        if (!type || !type->library)
            continue;
        map_put(&plan->types, address_key(alias), type);
        if (library_of(plan, &alias->declared) == type->library)
            add_type_name(plan, type, alias->declared.name, alias->declared.name);
        else
            add_alias(plan, alias, type);
    }
    name_tags(plan);
    adopt_outside_types(plan);
    EACH(Library, library, plan->libraries) {
        EACH(BoundType, type, library->types) {
            apply_type_rule(plan, type);
        }
    }
    EACH(Library, library, plan->libraries) {
        EACH(BoundType, type, library->types) {
            if (type->kind == KIND_STRUCT)
                plan_struct(plan, type);
            if (type->kind == KIND_CALLBACK)
                plan_callback(plan, type);
        }
    }
}
