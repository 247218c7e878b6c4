/* Enums that C does not declare: groups of macros, and a status that is a plain integer. */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

#include <fnmatch.h>

static void add_enumerator(Plan *plan, Enum *enumeration, const char *name, int64_t value,
                           Location location) {
    Enumerator *enumerator = NEW(Enumerator);
    *enumerator = (Enumerator){.name = name, .value = value, .location = location};
    list_add(&enumeration->enumerators, enumerator);
    map_put(&plan->enumerators, name, enumerator);
}

static BoundType *add_enum(Plan *plan, Library *library, const char *name, Enum *enumeration) {
    BoundType *type = add_type(library, KIND_ENUM);
    type->enumeration = enumeration;
    add_type_name(plan, type, name, name);
    type->c_name = enumeration->is_signed ? "int64_t" : "uint64_t";
    return type;
}

static bool is_in_group(const Word *group, const Constant *constant) {
    EACH(char, pattern, group->arguments) {
        if (!fnmatch(pattern, constant->declared.name, 0))
            return true;
    }
    return false;
}

/* An integer typedef of the same name becomes the enum. */
static void take_over_typedef(Plan *plan, BoundType *type, const char *name, const Rule *rule) {
    EACH(Typedef, alias, plan->api->typedefs) {
        if (!equal(alias->declared.name, name))
            continue;
        if (type_resolve(alias->type)->kind != TYPE_INTEGER)
            fail(rule->location, "%s is a type already, and no integer", name);
        type->c_name = name;
        map_put(&plan->types, address_key(alias), type);
    }
}

/* A release that has none of the macros has no such enum. */
static void add_group(Plan *plan, const char *name, const Rule *rule) {
    Enum *enumeration = NEW(Enum);
    Library *library = NULL;
    enumeration->is_signed = true;
    EACH(Constant, constant, plan->api->constants) {
        if (!is_in_group(find_word(rule, WORD_MACROS), constant))
            continue;
        library = library_of(plan, &constant->declared);
        enumeration->is_signed &= !constant->is_unsigned || constant->value >= 0;
        add_enumerator(plan, enumeration, constant->declared.name, constant->value,
                       constant->declared.location);
    }
    if (!library)
        return;
    BoundType *type = add_enum(plan, library, name, enumeration);
    type->rule = rule;
    take_over_typedef(plan, type, name, rule);
}

void add_macro_enums(Plan *plan) {
    EACH(RulesFile, file, plan->rules->files) {
        EACH(Rule, rule, file->rules) {
            const char *name = rule->owners.items[0];
            if (has_word(rule, WORD_MACROS) &&
                find_rule(plan->rules, plan->release, name, NULL) == rule)
                add_group(plan, name, rule);
        }
    }
}

BoundType *integer_status(Plan *plan, Library *library) {
    static const char name[] = "Status";
    BoundType *type = named_type(plan, name);
    if (type)
        return type;
    Enum *enumeration = NEW(Enum);
    enumeration->is_signed = true;
    add_enumerator(plan, enumeration, "SUCCESS", 0, NOWHERE);
    type = add_enum(plan, library, name, enumeration);
    type->name = name;
    type->descriptor = format("cb_type_%s_%s", library->name, name);
    type->is_made_up = type->is_portable = true;
    return type;
}
