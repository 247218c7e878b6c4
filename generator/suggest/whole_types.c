/* Guesses which typedefs are numbers or handles. The guesses for parameters depend on that. */
#include "suggest/sounds.h"
#include "suggest/view.h"

#include "support/text.h"

/* The typedef that a declaration is spelled with, behind any pointers. May be null. */
static const Typedef *typedef_in(const Type *type) {
    while (type->kind == TYPE_POINTER)
        type = type->target;
    return type->kind == TYPE_TYPEDEF ? type->alias : NULL;
}

static int pointer_depth(const Type *type) {
    type = type_resolve(type);
    return type->kind == TYPE_POINTER ? 1 + pointer_depth(type->target) : 0;
}

Lifecycles find_lifecycles(const Plan *plan) {
    Lifecycles found = {0};
    EACH(Function, function, plan->api->functions) {
        const char *name = function->declared.name;
        const Type *result = function->signature->result;
        bool creates = sounds_like_create(name), destroys = may_destroy(name);
        if (creates && typedef_in(result) && pointer_depth(result) == 1)
            map_put(&found.created, typedef_in(result)->declared.name, function);
        EACH(Parameter, parameter, function->signature->parameters) {
            const Typedef *alias = typedef_in(parameter->type);
            if (alias && creates && pointer_depth(parameter->type) == 2)
                map_put(&found.created, alias->declared.name, function);
            if (alias && destroys && (!parameter_index || pointer_depth(parameter->type)))
                map_put(&found.destroyed, alias->declared.name, function);
        }
    }
    return found;
}

const char *guess_number(Plan *plan, const Lifecycles *lifecycles, const Type *c_type) {
    const Typedef *alias = typedef_in(c_type);
    const BoundType *type = alias ? named_type(plan, alias->declared.name) : NULL;
    bool is_number = type && type->kind == KIND_SCALAR && !type->rule && !type->export.name &&
                     !map_get(&lifecycles->destroyed, alias->declared.name);
    return is_number ? format("%s number", (char *)type->c_names.items[0]) : NULL;
}

const char *guess_handle(Plan *plan, const Lifecycles *lifecycles, const Type *c_type) {
    const Typedef *alias = typedef_in(c_type);
    if (!alias)
        return NULL;
    const char *name = alias->declared.name;
    const BoundType *type = named_type(plan, name);
    const Type *target = type_resolve(alias->type);
    target = target->kind == TYPE_POINTER ? type_resolve(target->target) : target;
    bool is_handle = (target->kind == TYPE_VOID || target->kind == TYPE_RECORD) &&
                     map_get(&lifecycles->created, name) && map_get(&lifecycles->destroyed, name) &&
                     (!type || (type->kind == KIND_STRUCT && !type->rule)) &&
                     !value_type(plan, &(Type){.kind = TYPE_POINTER, .target = alias->type}) &&
                     !mentions(name, "void voidp voidpf ptr pointer char charp byte bytep");
    return is_handle ? format("%s handle", name) : NULL;
}
