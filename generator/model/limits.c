#include "model/limits.h"

void check_type_depth(int depth, Location where) {
    if (depth > MAX_TYPE_DEPTH)
        fail(where, "a type is nested deeper than the limit of %d levels", MAX_TYPE_DEPTH);
}

static void count_parts(const Type *type, int depth, int *parts, Location where) {
    check_type_depth(depth, where);
    if (++*parts > MAX_TYPE_PARTS)
        fail(where, "a type has more than the limit of %d parts", MAX_TYPE_PARTS);
    if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) {
        count_parts(type->target, depth + 1, parts, where);
    } else if (type->kind == TYPE_TYPEDEF) {
        count_parts(type->alias->type, depth + 1, parts, where);
    } else if (type->kind == TYPE_FUNCTION) {
        count_parts(type->signature->result, depth + 1, parts, where);
        EACH(Parameter, parameter, type->signature->parameters)
            count_parts(parameter->type, depth + 1, parts, where);
    }
}

void check_type_limits(const Type *type, Location where) {
    int parts = 0;
    count_parts(type, 0, &parts, where);
}

static void count_members(const Record *record, int depth, int *members, Location where) {
    if (depth > MAX_RECORD_DEPTH)
        fail(where, "structs are nested deeper than the limit of %d levels", MAX_RECORD_DEPTH);
    EACH(Member, member, record->members) {
        if (++*members > MAX_RECORD_MEMBERS)
            fail(where, "a struct has more than the limit of %d members", MAX_RECORD_MEMBERS);
        const Type *type = type_resolve(member->type);
        while (type->kind == TYPE_ARRAY)
            type = type_resolve(type->target);
        if (type->kind == TYPE_RECORD)
            count_members(type->record, depth + 1, members, where);
    }
}

void check_record_limits(const Record *record) {
    int members = 0;
    count_members(record, 1, &members, record->declared.location);
}
