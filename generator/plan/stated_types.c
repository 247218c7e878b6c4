/* Types that a rule says are something else than C declares: a handle, or a kind of number. They
 * may be of any header, so this looks at every type that the library uses. */
#include "plan/planner.h"

#include "plan/matching.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

static Type *hidden_struct(const Typedef *alias) {
    Record *record = NEW(Record);
    *record = (Record){.declared = alias->declared};
    return new_type((Type){.kind = TYPE_RECORD, .record = record});
}

/* A handle is a pointer to an incomplete struct, so that is what the type becomes. */
static void make_handle(Typedef *alias, const Rule *rule) {
    const Type *type = type_resolve(alias->type);
    const Type *target = type->kind == TYPE_POINTER ? type_resolve(type->target) : type;
    if (target->kind == TYPE_RECORD && target->record->declared.name)
        target->record->is_complete = false;
    else if (target->kind != TYPE_RECORD && target->kind != TYPE_VOID)
        fail(rule->location, "%s is neither void nor a struct, nor a pointer to one",
             alias->declared.name);
    else if (target == type)
        alias->type = hidden_struct(alias);
    else
        alias->type = new_type((Type){.kind = TYPE_POINTER, .target = hidden_struct(alias)});
}

static void make_float(Plan *plan, const Type *type, const void *declaration, const Rule *rule) {
    const char *name = word_argument(rule, WORD_TYPE, 0);
    const BoundType *number = named_type(plan, name);
    if (!number || number->kind != KIND_FLOAT)
        fail(rule->location, "a type can stand only for a float or a complex number, not %s", name);
    if (strtol(name + strcspn(name, "0123456789"), NULL, 10) != 8 * type_size(type))
        fail(rule->location, "%s does not have the size of a %s", type_declare(type, ""), name);
    map_put(&plan->types, address_key(declaration), number);
}

static void restate_typedef(Plan *plan, const Type *type) {
    Typedef *alias = type->alias;
    const char *name = alias->declared.name;
    const Rule *rule;
    if ((rule = rule_with_word(plan, name, WORD_HANDLE)))
        make_handle(alias, rule);
    else if ((rule = rule_with_word(plan, name, WORD_TYPE)))
        make_float(plan, type, alias, rule);
    else if (type_resolve(type)->kind == TYPE_INTEGER && rule_with_word(plan, name, WORD_AS_INT))
        map_put(&plan->types, address_key(alias), value_type(plan, type_resolve(type)));
}

static void restate_record(Plan *plan, const Type *type) {
    const Rule *rule = rule_with_word(plan, type->record->declared.name, WORD_TYPE);
    if (rule)
        make_float(plan, type, type->record, rule);
    else if (rule_with_word(plan, type->record->declared.name, WORD_HANDLE))
        type->record->is_complete = false;
}

static bool is_first_visit(Map *seen, const void *declaration) {
    bool is_first = !map_get(seen, address_key(declaration));
    map_put(seen, address_key(declaration), declaration);
    return is_first;
}

static void visit(Plan *plan, Map *seen, const Type *type) {
    if (type->kind == TYPE_TYPEDEF) {
        if (!is_first_visit(seen, type->alias))
            return;
        restate_typedef(plan, type);
        visit(plan, seen, type->alias->type);
    } else if (type->kind == TYPE_RECORD) {
        if (is_first_visit(seen, type->record))
            restate_record(plan, type);
    } else if (type->kind == TYPE_FUNCTION) {
        visit(plan, seen, type->signature->result);
        EACH(Parameter, parameter, type->signature->parameters) {
            visit(plan, seen, parameter->type);
        }
    } else if (type->target) {
        visit(plan, seen, type->target);
    }
}

void restate_types(Plan *plan) {
    Map seen = {0};
    EACH(Typedef, alias, plan->api->typedefs) {
        visit(plan, &seen, &(Type){.kind = TYPE_TYPEDEF, .alias = alias});
    }
    EACH(Record, record, plan->api->records) {
        visit(plan, &seen, &(Type){.kind = TYPE_RECORD, .record = record});
        EACH(Member, member, record->members) {
            visit(plan, &seen, member->type);
        }
    }
    EACH(Function, function, plan->api->functions) {
        visit(plan, &seen, &(Type){.kind = TYPE_FUNCTION, .signature = function->signature});
    }
}
