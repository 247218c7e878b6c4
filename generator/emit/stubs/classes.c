#include "emit/stubs/definitions.h"

#include "emit/m4.h"
#include "emit/stubs/annotations.h"
#include "plan/names.h"

static void emit_enum(Text *script, const BoundType *type) {
    Text lines = {0};
    EACH(Enumerator, enumerator, type->enumeration->enumerators) {
        List names = python_enumerator_names(type, enumerator->name);
        EACH(char, name, names) {
            MACRO(&lines, "stub_enumerator", name,
                  integer_text(enumerator->value, !type->enumeration->is_signed));
        }
    }
    MACRO_AROUND(script, &lines, "stub_enum", type->name);
}

static void emit_struct(Text *script, const BoundType *type) {
    Text members = {0};
    bool is_self_taken = false;
    EACH(Field, field, type->fields) {
        is_self_taken |= equal(field->python_name, "self");
        MACRO(&members, "stub_member", field->python_name, given_by_attribute(type, field),
              taken_by_member(field));
    }
    MACRO_AROUND(script, &members, "stub_struct", type->name, is_self_taken ? "__self" : "self",
                 type->has_columns       ? "Columns"
                 : type->library->suffix ? "Record"
                                         : "Struct",
                 type->has_columns ? "size: _t.Int = 1" : "_ptr: _t.Int = 0");
    Text parameters = {0};
    EACH(char, name, type->maker_parameters) {
        MACRO(&parameters, "stub_parameter", name, taken_by_member(type->fields.items[name_index]),
              "");
    }
    if (type->maker)
        MACRO_AROUND(script, &parameters, "stub_function", type->maker, "false", "", type->name);
}

static const char *handle_base(const BoundType *type) {
    if (type->protocol == PROTOCOL_ARRAY)
        return "_t.DevicePointer";
    if (type->protocol == PROTOCOL_STREAM)
        return "_t.StreamHandle";
    return type->is_number ? "_t.Arithmetic" : type->is_portable ? "_t.Number" : "_t.Handle";
}

void emit_class_stub(Text *script, const BoundType *type) {
    if (type->kind == KIND_ENUM)
        emit_enum(script, type);
    else if (type->kind == KIND_STRUCT)
        emit_struct(script, type);
    else
        MACRO(script, "stub_handle", type->name, handle_base(type));
    EACH(char, alias, type->aliases) {
        MACRO(script, "stub_alias", alias, type->name);
    }
}
