/* The plan's table of types: finding the class for a C type, and adding one. */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

BoundType *named_type(const Plan *plan, const char *name) {
    return map_get(&plan->types, name);
}

const Signature *callback_signature(const Type *type) {
    type = type_resolve(type);
    const Type *target = type->kind == TYPE_POINTER ? type_resolve(type->target) : NULL;
    return target && target->kind == TYPE_FUNCTION ? target->signature : NULL;
}

const char *handle_spelling(const Type *type) {
    const Type *target = type->kind == TYPE_POINTER ? type_resolve(type->target) : NULL;
    if (!target || target->kind != TYPE_RECORD || target->record->is_complete)
        return NULL;
    return format("%s %s *", target->record->is_union ? "union" : "struct",
                  target->record->declared.name);
}

static bool is_bool(const Type *type) {
    return type->kind == TYPE_INTEGER && equal(type->builtin, "_Bool");
}

/* Many types have no name, so `plan->types` also has each under its declaration's address. */
BoundType *value_type(Plan *plan, const Type *type) {
    for (; type->kind == TYPE_TYPEDEF; type = type->alias->type) {
        BoundType *bound = named_type(plan, address_key(type->alias));
        if (bound)
            return bound;
    }
    switch (type->kind) {
    case TYPE_INTEGER:
        if (is_bool(type))
            return named_type(plan, "bool");
        /* Its width is left to the compiler, because Windows has another. */
        if (equal(type->name, "long") || equal(type->name, "unsigned long"))
            return named_type(plan, type->is_signed ? "long" : "ulong");
        return named_type(plan, format("%sint%d", type->is_signed ? "" : "u", type->size * 8));
    case TYPE_FLOAT:
        return named_type(
            plan,
            format(starts_with(type->name, "_Complex") ? "complex%d" : "float%d", type->size * 8));
    case TYPE_ENUM:
        return named_type(plan, address_key(type->enumeration));
    case TYPE_RECORD:
        return named_type(plan, address_key(type->record));
    case TYPE_POINTER:
        return handle_spelling(type) ? named_type(plan, handle_spelling(type)) : NULL;
    default:
        return NULL;
    }
}

bool is_byte(const Type *type) {
    return type->kind == TYPE_INTEGER && type->size == 1;
}

bool is_string(const Type *type) {
    type = type_resolve(type);
    return type->kind == TYPE_POINTER && type_is_const(type->target) &&
           is_byte(type_resolve(type->target)) && equal(type_resolve(type->target)->name, "char");
}

bool is_count(const BoundType *type) {
    return type && (type->kind == KIND_INTEGER || (type->kind == KIND_SCALAR && type->is_number));
}

bool is_resource(const BoundType *type) {
    return type->kind == KIND_OPAQUE || type->kind == KIND_ADDRESS ||
           (type->kind == KIND_SCALAR && !type->is_portable);
}

const Type *pointee_of(Plan *plan, const Type *type) {
    const Type *resolved = type_resolve(type);
    return resolved->kind == TYPE_POINTER && !value_type(plan, type) ? resolved->target : NULL;
}

BoundType *item_type(Plan *plan, const Type *type) {
    const Type *pointee = pointee_of(plan, type);
    if (is_string(type))
        return named_type(plan, "string");
    if (pointee && type_resolve(pointee)->kind == TYPE_VOID)
        return named_type(plan, "address");
    return value_type(plan, type);
}

BoundType *add_type(Library *library, Kind kind) {
    BoundType *type = NEW(BoundType);
    *type = (BoundType){.kind = kind, .library = library};
    list_add(&library->types, type);
    return type;
}

BoundType *add_unnamed_type(Plan *plan, Library *library, Kind kind, const char *name,
                            const void *declaration) {
    BoundType *type = add_type(library, kind);
    type->name = format("_%s", name);
    type->c_name = format("cb_c_%s", name);
    type->descriptor = format("cb_type_%s", name);
    list_add(&type->c_names, name);
    map_put(&plan->types, address_key(declaration), type);
    return type;
}

/* All pointers to one tag are one handle, whatever their typedefs. */
BoundType *add_handle_type(Plan *plan, Library *library, const Type *pointer) {
    BoundType *type = add_type(library, KIND_OPAQUE);
    type->record = type_resolve(pointer->target)->record;
    map_put(&plan->types, handle_spelling(pointer), type);
    return type;
}

/* The main name, which comes first, is the earliest typedef without a suffix such as _v2. */
void add_type_name(Plan *plan, BoundType *type, const char *name, const char *c_name) {
    if (named_type(plan, name) == type)
        return;
    list_add(&type->c_names, name);
    map_put(&plan->types, name, type);
    const char *leader = type->c_names.items[0];
    bool is_tag = !equal(name, c_name);
    if (type->c_name &&
        (is_tag || !leader[length_without_version(leader)] || name[length_without_version(name)]))
        return;
    type->c_names.items[type->c_names.count - 1] = type->c_names.items[0];
    type->c_names.items[0] = format("%s", name);
    type->c_name = c_name;
}
