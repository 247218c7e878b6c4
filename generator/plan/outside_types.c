/* Types that a library uses but that no typedef of its headers names: `T *` with an incomplete T,
 * and the enums, handles and structs of headers that are not bound. In a user's package, some of
 * them are handles that cubind itself exports. */
#include "plan/planner.h"

#include "rules/descriptions.h"
#include "support/text.h"

#include <string.h>

/* The word `exports` has CLASS:TAG for a pointer, and CLASS for an integer's typedef. */
static Export find_export(const Plan *plan, const char *tag, const char *integer) {
    List libraries = plan->built_in ? library_names(plan->built_in) : (List){0};
    EACH(char, library, libraries) {
        List exports =
            described_list(&(Description){plan->built_in, library, ANY_RELEASE}, WORD_EXPORTS);
        EACH(char, export, exports) {
            const char *colon = strchr(export, ':');
            if (colon ? tag && equal(colon + 1, tag) : integer && equal(export, integer))
                return (Export){format("cubind.%s", library),
                                copy_bytes(export, strcspn(export, ":"))};
        }
    }
    return (Export){0};
}

Export export_of(const Plan *plan, const BoundType *type) {
    return find_export(plan, type->kind == KIND_OPAQUE ? type->record->declared.name : NULL,
                       type->kind == KIND_SCALAR ? type->c_names.items[0] : NULL);
}

static void adopt_handle(Plan *plan, Library *library, const Type *pointer, const char *alias) {
    const Type *target = pointer->target;
    const char *tag = type_resolve(target)->record->declared.name;
    const char *exported = find_export(plan, tag, NULL).name;
    const char *name = exported                       ? exported
                       : alias                        ? alias
                       : target->kind == TYPE_TYPEDEF ? target->alias->declared.name
                                                      : tag;
    BoundType *type = add_handle_type(plan, library, pointer);
    type->declares_tag = true;
    add_type_name(plan, type, name, handle_spelling(pointer));
}

static void adopt_enum(Plan *plan, Library *library, const Enum *enumeration, const char *alias) {
    const char *tag = enumeration->declared.name;
    if (!alias && !tag)
        return;
    BoundType *type = add_type(library, KIND_ENUM);
    type->enumeration = enumeration;
    map_put(&plan->types, address_key(enumeration), type);
    add_type_name(plan, type, alias ? alias : tag, alias ? alias : format("enum %s", tag));
    EACH(Enumerator, enumerator, enumeration->enumerators) {
        map_put(&plan->enumerators, enumerator->name, enumerator);
    }
}

static bool holds_pointers(const Type *type) {
    type = type_resolve(type);
    if (type->kind != TYPE_RECORD)
        return type->kind == TYPE_POINTER ||
               (type->kind == TYPE_ARRAY && holds_pointers(type->target));
    EACH(Member, member, type->record->members) {
        if (holds_pointers(member->type))
            return true;
    }
    return false;
}

static void adopt(Plan *plan, Library *library, const Type *type);

/* A struct that is passed by pointer and has pointers itself, as FILE does, stays an address. */
static void adopt_struct(Plan *plan, Library *library, const Type *passed) {
    const Type *pointee = pointee_of(plan, passed), *type = pointee ? pointee : passed;
    const Record *record = type_resolve(type)->record;
    if (!record || !record->is_complete || value_type(plan, type) ||
        library_of(plan, &record->declared) || (pointee && holds_pointers(type)))
        return;
    const char *name =
        type->kind == TYPE_TYPEDEF ? type->alias->declared.name : record->declared.name;
    if (!name || named_type(plan, name))
        return;
    BoundType *bound = add_type(library, KIND_STRUCT);
    bound->record = record;
    map_put(&plan->types, address_key(record), bound);
    add_type_name(plan, bound, name,
                  type->kind == TYPE_TYPEDEF
                      ? name
                      : format("%s %s", record->is_union ? "union" : "struct", name));
    EACH(Member, member, record->members) {
        adopt(plan, library, member->type);
    }
}

static void adopt_signature(Plan *plan, Library *library, const Signature *signature);

static void adopt(Plan *plan, Library *library, const Type *type) {
    const char *alias = type->kind == TYPE_TYPEDEF ? type->alias->declared.name : NULL;
    for (; type->kind == TYPE_TYPEDEF; type = type->alias->type) {
        const char *name = type->alias->declared.name;
        if (named_type(plan, address_key(type->alias)))
            return;
        if (type_resolve(type)->kind == TYPE_INTEGER && find_export(plan, NULL, name).name) {
            BoundType *scalar = add_type(library, KIND_SCALAR);
            map_put(&plan->types, address_key(type->alias), scalar);
            add_type_name(plan, scalar, name, name);
            return;
        }
    }
    if (value_type(plan, type))
        return;
    if (handle_spelling(type))
        adopt_handle(plan, library, type, alias);
    else if (type->kind == TYPE_ENUM && !library_of(plan, &type->enumeration->declared))
        adopt_enum(plan, library, type->enumeration, alias);
    else if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        adopt(plan, library, type->target);
    else if (type->kind == TYPE_FUNCTION)
        adopt_signature(plan, library, type->signature);
}

static void adopt_signature(Plan *plan, Library *library, const Signature *signature) {
    adopt(plan, library, signature->result);
    adopt_struct(plan, library, signature->result);
    EACH(Parameter, parameter, signature->parameters) {
        adopt(plan, library, parameter->type);
        adopt_struct(plan, library, parameter->type);
    }
}

void adopt_outside_types(Plan *plan) {
    EACH(Function, function, plan->api->functions) {
        adopt_signature(plan, library_of(plan, &function->declared), function->signature);
    }
    EACH(Typedef, alias, plan->api->typedefs) {
        if (callback_signature(alias->type))
            adopt(plan, library_of(plan, &alias->declared), alias->type);
    }
    EACH(Record, record, plan->api->records) {
        EACH(Member, member, record->members) {
            adopt(plan, library_of(plan, &record->declared), member->type);
        }
    }
}
