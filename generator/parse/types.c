#include "parse/types.h"

#include "model/limits.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdio.h>
#include <string.h>

typedef struct Seen {
    CXCursor cursor;
    void *model;
    struct Seen *next; /* with the same hash */
    List fields;       /* CXCursor, parallel to a record's members */
} Seen;

/* Where a type is written. A callback's parameter names are only in the declaration's children. */
typedef struct {
    Location location;
    List parameters; /* CXCursor, those of the outermost function type last */
    int depth;
} Place;

static Type *read_type(TypeReader *reader, CXType source, Place place);

bool is_integer_kind(enum CXTypeKind kind) {
    return kind >= CXType_Bool && kind <= CXType_Int128;
}

bool is_signed_kind(enum CXTypeKind kind) {
    return kind >= CXType_Char_S && kind <= CXType_Int128;
}

static Seen *look_up(TypeReader *reader, CXCursor cursor) {
    cursor = clang.getCanonicalCursor(cursor);
    char key[16];
    snprintf(key, sizeof key, "%x", clang.hashCursor(cursor));
    Seen *first = map_get(&reader->seen, key);
    for (Seen *seen = first; seen; seen = seen->next)
        if (clang.equalCursors(seen->cursor, cursor))
            return seen;
    Seen *seen = NEW(Seen);
    *seen = (Seen){.cursor = cursor, .next = first};
    map_put(&reader->seen, format("%s", key), seen);
    return seen;
}

static Place place_of(TypeReader *reader, CXCursor declaration, int depth) {
    Place place = {.location = unit_location(reader->unit, declaration), .depth = depth};
    List children = cursor_children(declaration);
    EACH(CXCursor, child, children)
        if (child->kind == CXCursor_ParmDecl)
            list_add(&place.parameters, child);
    return place;
}

static Type *read_declared_type(TypeReader *reader, CXType source, CXCursor cursor, int depth) {
    Place place = place_of(reader, cursor, depth);
    Type *type = read_type(reader, source, place);
    check_type_limits(type, place.location);
    return type;
}

static CXCursor definition_of(CXCursor cursor) {
    CXCursor definition = clang.getCursorDefinition(cursor);
    return clang.Cursor_isNull(definition) ? cursor : definition;
}

/* Each version of libclang makes up its own name for a type without a tag. A tag is real only if
 * the type is spelt `struct TAG`, `union TAG` or `enum TAG`. */
static Declaration tag_declaration(TypeReader *reader, CXCursor cursor) {
    Declaration declared = unit_declaration(reader->unit, cursor);
    const char *space =
        strchr(take_string(clang.getTypeSpelling(clang.getCursorType(cursor))), ' ');
    if (!space || !is_identifier(declared.name) || !equal(space + 1, declared.name))
        declared.name = NULL;
    return declared;
}

static Typedef *read_typedef_at(TypeReader *reader, CXCursor cursor, int depth) {
    Seen *seen = look_up(reader, cursor);
    if (seen->model)
        return seen->model;
    cursor = seen->cursor;
    CXType underlying = clang.getTypedefDeclUnderlyingType(cursor);
    Typedef *alias = NEW(Typedef);
    alias->declared = unit_declaration(reader->unit, cursor);
    alias->type = read_declared_type(reader, underlying, cursor, depth);
    if (clang.Cursor_hasAttrs(cursor)) {
        long long alignment = clang.Type_getAlignOf(clang.getCursorType(cursor));
        if (alignment > 0 && alignment != clang.Type_getAlignOf(underlying))
            alias->alignment = alignment;
    }
    seen->model = alias;
    return alias;
}

Typedef *read_typedef(TypeReader *reader, CXCursor cursor) {
    return read_typedef_at(reader, cursor, 0);
}

Record *read_record(TypeReader *reader, CXCursor cursor) {
    Seen *seen = look_up(reader, cursor);
    if (seen->model)
        return seen->model;
    cursor = definition_of(seen->cursor);
    Record *record = NEW(Record);
    record->declared = tag_declaration(reader, cursor);
    record->is_union = cursor.kind == CXCursor_UnionDecl;
    record->is_complete = clang.isCursorDefinition(cursor);
    seen->model = record;
    if (record->is_complete)
        list_add(&reader->pending, seen);
    return record;
}

Enum *read_enum(TypeReader *reader, CXCursor cursor) {
    Seen *seen = look_up(reader, cursor);
    if (seen->model)
        return seen->model;
    cursor = definition_of(seen->cursor);
    Enum *enumeration = NEW(Enum);
    enumeration->declared = tag_declaration(reader, cursor);
    if (!clang.isCursorDefinition(cursor))
        fail(enumeration->declared.location, "this enum is never defined");
    CXType integer = clang.getCanonicalType(clang.getEnumDeclIntegerType(cursor));
    enumeration->size = (int)clang.Type_getSizeOf(integer);
    enumeration->is_signed = is_signed_kind(integer.kind);
    List children = cursor_children(cursor);
    EACH(CXCursor, child, children) {
        if (child->kind != CXCursor_EnumConstantDecl)
            continue;
        Enumerator *enumerator = NEW(Enumerator);
        enumerator->name = cursor_name(*child);
        enumerator->value = enumeration->is_signed
                                ? clang.getEnumConstantDeclValue(*child)
                                : (int64_t)clang.getEnumConstantDeclUnsignedValue(*child);
        enumerator->location = unit_location(reader->unit, *child);
        enumerator->deprecated = is_deprecated(*child) && !enumeration->declared.deprecated;
        list_add(&enumeration->enumerators, enumerator);
    }
    seen->model = enumeration;
    return enumeration;
}

/* A parameter written as an array or a function is a pointer. */
static Type *decay(Type *type) {
    const Type *resolved = type_resolve(type);
    if (resolved->kind != TYPE_ARRAY && resolved->kind != TYPE_FUNCTION)
        return type;
    Type *pointer = NEW(Type);
    *pointer = (Type){.kind = TYPE_POINTER, .target = type};
    if (resolved->kind == TYPE_ARRAY) {
        pointer->target = NEW(Type);
        *pointer->target = *resolved->target;
        pointer->target->is_const |= type_is_const(type);
    }
    return pointer;
}

static const char *variable_length(CXType type) {
    if (type.kind != CXType_VariableArray)
        return NULL;
    const char *start = strchr(take_string(clang.getTypeSpelling(type)), '[') + 1;
    return copy_bytes(start, strcspn(start, "]"));
}

static Signature *read_function_type(TypeReader *reader, CXType source, Place place) {
    Signature *signature = NEW(Signature);
    bool has_prototype = clang.getCanonicalType(source).kind == CXType_FunctionProto;
    size_t count = has_prototype ? (size_t)clang.getNumArgTypes(source) : 0;
    bool is_named = place.parameters.count >= count;
    place.parameters.count = is_named ? place.parameters.count - count : 0;
    signature->variadic = has_prototype && clang.isFunctionTypeVariadic(source);
    signature->result = read_type(reader, clang.getResultType(source), place);
    for (size_t index = 0; index < count; index++) {
        Parameter *parameter = NEW(Parameter);
        Place inner = {.location = place.location, .depth = place.depth};
        CXType type = clang.getArgType(source, (unsigned)index);
        parameter->name = "";
        if (is_named) {
            const CXCursor *cursor = place.parameters.items[place.parameters.count + index];
            parameter->name = cursor_name(*cursor);
            inner = place_of(reader, *cursor, place.depth);
            type = clang.getCursorType(*cursor);
        }
        parameter->location = inner.location;
        Type *written = read_type(reader, type, inner);
        parameter->length = type_resolve(written)->length;
        parameter->variable_length = variable_length(type);
        parameter->type = decay(written);
        list_add(&signature->parameters, parameter);
    }
    return signature;
}

Signature *read_signature(TypeReader *reader, CXCursor function) {
    const Type *type = read_declared_type(reader, clang.getCursorType(function), function, 0);
    return type_resolve(type)->signature;
}

Variable *read_variable(TypeReader *reader, CXCursor cursor) {
    Variable *variable = NEW(Variable);
    *variable = (Variable){unit_declaration(reader->unit, cursor),
                           read_declared_type(reader, clang.getCursorType(cursor), cursor, 0)};
    return variable;
}

static Type *scalar(TypeKind kind, CXType source) {
    CXType canonical = clang.getCanonicalType(source);
    const char *name = take_string(clang.getTypeSpelling(canonical));
    while (starts_with(name, "const ") || starts_with(name, "volatile "))
        name = strchr(name, ' ') + 1;
    Type *type = NEW(Type);
    type->kind = kind;
    type->name = type->builtin = name;
    type->size = kind == TYPE_VOID ? 0 : (int)clang.Type_getSizeOf(canonical);
    type->is_signed = is_signed_kind(canonical.kind);
    return type;
}

static _Noreturn void refuse(CXType source, Place place) {
    fail(place.location, "the type '%s' is not supported",
         take_string(clang.getTypeSpelling(source)));
}

/* Compilers add others, such as complex integers, to the three of standard C. */
static Type *complex_number(CXType source, Place place) {
    Type *type = scalar(TYPE_FLOAT, source);
    if (!equal(type->name, "_Complex float") && !ends_with(type->name, " double"))
        refuse(source, place);
    return type;
}

static Type *read_typedef_use(TypeReader *reader, CXType source, Place place) {
    CXCursor cursor = clang.getCanonicalCursor(clang.getTypeDeclaration(source));
    if (is_integer_kind(clang.getCanonicalType(source).kind) &&
        clang.Location_isInSystemHeader(clang.getCursorLocation(cursor)) &&
        !unit_header(reader->unit, cursor)) {
        Type *type = scalar(TYPE_INTEGER, source);
        type->name = cursor_name(cursor);
        return type;
    }
    return new_type(
        (Type){.kind = TYPE_TYPEDEF, .alias = read_typedef_at(reader, cursor, place.depth)});
}

static Type *read_unqualified(TypeReader *reader, CXType source, Place place) {
    switch (source.kind) {
    case CXType_Void:
        return scalar(TYPE_VOID, source);
    case CXType_Half:
    case CXType_Float16:
    case CXType_Float:
    case CXType_Double:
    case CXType_LongDouble:
    case CXType_Float128:
        return scalar(TYPE_FLOAT, source);
    case CXType_Complex:
        return complex_number(source, place);
    case CXType_Pointer:
        return new_type((Type){.kind = TYPE_POINTER,
                               .target = read_type(reader, clang.getPointeeType(source), place)});
    case CXType_ConstantArray:
    case CXType_IncompleteArray:
    case CXType_VariableArray:
        return new_type(
            (Type){.kind = TYPE_ARRAY,
                   .target = read_type(reader, clang.getArrayElementType(source), place),
                   .length = source.kind == CXType_ConstantArray ? clang.getArraySize(source) : 0});
    case CXType_FunctionProto:
    case CXType_FunctionNoProto:
        return new_type(
            (Type){.kind = TYPE_FUNCTION, .signature = read_function_type(reader, source, place)});
    case CXType_Typedef:
        return read_typedef_use(reader, source, place);
    case CXType_Record:
        return new_type((Type){.kind = TYPE_RECORD,
                               .record = read_record(reader, clang.getTypeDeclaration(source))});
    case CXType_Enum:
        return new_type((Type){.kind = TYPE_ENUM,
                               .enumeration = read_enum(reader, clang.getTypeDeclaration(source))});
    default:
        if (!is_integer_kind(source.kind))
            refuse(source, place);
        return scalar(TYPE_INTEGER, source);
    }
}

static Type *read_type(TypeReader *reader, CXType source, Place place) {
    check_type_depth(place.depth++, place.location);
    bool is_const = clang.isConstQualifiedType(source);
    if (source.kind == CXType_Elaborated)
        source = clang.Type_getNamedType(source);
    else if (source.kind == CXType_Unexposed) /* __typeof__ */
        source = clang.getCanonicalType(source);
    Type *type = read_unqualified(reader, source, place);
    Type *qualified = type;
    while (qualified->kind == TYPE_ARRAY)
        qualified = qualified->target;
    qualified->is_const |= is_const || clang.isConstQualifiedType(source);
    return type;
}

static enum CXVisitorResult add_field(CXCursor field, CXClientData fields) {
    bool is_padding = clang.Cursor_isBitField(field) && !is_identifier(cursor_name(field));
    if (!is_padding)
        add_cursor(fields, field);
    return CXVisit_Continue;
}

static void read_members(TypeReader *reader, Seen *seen) {
    Record *record = seen->model;
    clang.Type_visitFields(clang.getCursorType(seen->cursor), add_field, &seen->fields);
    EACH(CXCursor, field, seen->fields) {
        Member *member = NEW(Member);
        const char *name = cursor_name(*field);
        member->name = is_identifier(name) ? name : NULL;
        member->type = read_declared_type(reader, clang.getCursorType(*field), *field, 0);
        member->location = unit_location(reader->unit, *field);
        member->bit_width =
            clang.Cursor_isBitField(*field) ? clang.getFieldDeclBitWidth(*field) : 0;
        member->deprecated = is_deprecated(*field);
        list_add(&record->members, member);
    }
}

static void read_layout(const Seen *seen) {
    Record *record = seen->model;
    record->size = clang.Type_getSizeOf(clang.getCursorType(seen->cursor));
    record->alignment = clang.Type_getAlignOf(clang.getCursorType(seen->cursor));
    if (record->size < 0 || record->size > MAX_RECORD_BYTES)
        fail(record->declared.location, "a struct is larger than the limit of %d bytes",
             MAX_RECORD_BYTES);
    EACH(Member, member, record->members)
        member->bit_offset =
            clang.Cursor_getOffsetOfField(*(const CXCursor *)seen->fields.items[member_index]);
}

void finish_records(TypeReader *reader) {
    EACH(Seen, seen, reader->pending)
        read_members(reader, seen);
    /* For each offset libclang walks all nested members, so the limits come first. */
    EACH(Seen, seen, reader->pending)
        check_record_limits(seen->model);
    EACH(Seen, seen, reader->pending)
        read_layout(seen);
    reader->pending.count = 0;
}
