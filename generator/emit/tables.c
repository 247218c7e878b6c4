/* Enums, handles, callbacks and structs, as the tables that the core reads. */
#include "emit/emit.h"

#include "plan/names.h"

static const char *traits_of(const BoundType *type) {
    const struct {
        bool holds;
        const char *name;
    } traits[] = {
        {type->is_number, "CB_NUMBER"},
        {type->is_portable, "CB_PORTABLE"},
        {type->protocol == PROTOCOL_STREAM, "CB_STREAM_PROTOCOL"},
        {type->protocol == PROTOCOL_ARRAY, "CB_ARRAY_PROTOCOL"},
        {type->protocol == PROTOCOL_EVENT, "CB_EVENT_PROTOCOL"},
        {type->is_plain_int, "CB_AS_INT"},
        {type->is_anchor, "CB_ATTACHABLE"},
        {type->has_lists, "CB_HAS_LISTS"},
        {type->is_dimensions, "CB_DIMENSIONS"},
        {type->has_presets, "CB_PRESET"},
        {is_bare_int(type), "CB_NEVER_DESTROYED"},
        {type->shares_context, "CB_SHARES_CONTEXT"},
        {type->kind == KIND_STRUCT && type->library->suffix, "CB_RECORD"},
        {type->has_columns, "CB_COLUMNS"},
    };
    List names = {0};
    for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
        if (traits[i].holds)
            list_add(&names, traits[i].name);
    return names.count ? joined(&names, " | ") : "0";
}

static const char *main_name(const BoundType *type) {
    return type->c_names.items[0];
}

/* `details` are further fields of the cb_type. */
static void emit_type(Text *script, const BoundType *type, const char *kind, Text *details) {
    MACRO(details, "detail", "c_name", c_string(main_name(type)));
    if (type->aliases.count)
        MACRO(details, "detail", "aliases", c_string(joined(&type->aliases, " ")));
    MACRO_AROUND(script, details, "type", type->descriptor, type->name, kind, traits_of(type));
}

static void emit_choices(Text *script, const BoundType *selector) {
    Text rows = {0};
    EACH(Choice, choice, selector->choices) {
        if (choice->type)
            MACRO(&rows, "choice", choice->key, choice->type->descriptor, c_form(choice->form),
                  c_usage(choice->usage), choice->extent ? choice->extent : "-1");
        else
            MACRO(&rows, "no_choice", choice->key);
    }
    MACRO_AROUND(script, &rows, "choices", main_name(selector), selector->descriptor);
}

void emit_enums(Text *script, const Library *library) {
    EACH(BoundType, type, library->types) {
        if (type->kind != KIND_ENUM)
            continue;
        Text rows = {0}, details = {0};
        EACH(Enumerator, enumerator, type->enumeration->enumerators) {
            List names = python_enumerator_names(type, enumerator->name);
            EACH(char, name, names) {
                MACRO(&rows, "enumerator", name,
                      type->is_made_up ? c_number(enumerator->value) : enumerator->name);
            }
        }
        MACRO_AROUND(script, &rows, "enumerators", main_name(type));
        MACRO(&details, "range", type->c_name);
        MACRO(&details, "rows", "enumerators", main_name(type));
        MACRO(&details, "detail", "enumerator_names", format("names_of_%s", main_name(type)));
        emit_type(script, type, "CB_ENUM", &details);
        if (type->choices.count)
            emit_choices(script, type);
    }
}

static void emit_trampoline(Text *script, const BoundType *type) {
    Text passes = {0};
    List parameters = {0}, forwarded = {0};
    const char *token = "cb_thread_token";
    EACH(Field, field, type->fields) {
        const char *local = local_name(field->name);
        list_add(&parameters, type_declare(field->c_type, local));
        list_add(&forwarded, field->form == FORM_CONTEXT ? "run.callback->native_context" : local);
        if (field->form == FORM_CONTEXT) {
            MACRO(&passes, "pass_data");
            token = local;
        } else if (field->form == FORM_LIST) {
            MACRO(&passes, "pass_list", field->type->descriptor, local,
                  local_name(field->extent.items[0]));
        } else if (field->form == FORM_BYTES) {
            MACRO(&passes, "pass_text", local, local_name(field->extent.items[0]));
        } else {
            MACRO(&passes, "pass", field->type->descriptor,
                  format("%s%s", field->by_pointer ? "" : "&", local));
        }
    }
    EACH(Field, field, type->fields) {
        if (!field->context_from)
            continue;
        MACRO(script, "context_getter", main_name(type), type->library->name, field->context_from);
        token = format("context_of_%s(%s)", main_name(type), local_name(field->name));
    }
    if (type->token_offset)
        token = format("(const char *)%s + %d", token, type->token_offset);
    MACRO_AROUND(script, &passes, "trampoline", main_name(type), type->c_name,
                 parameters.count ? joined(&parameters, ", ") : "void", token,
                 joined(&forwarded, ", "), type_declare(type->signature->result, ""),
                 type->result ? type->result->descriptor : "", c_number(type->stopping_answer));
}

void emit_handles(Text *script, const Library *library) {
    static const char *const kinds[] = {[KIND_SCALAR] = "CB_SCALAR",
                                        [KIND_OPAQUE] = "CB_OPAQUE",
                                        [KIND_CALLBACK] = "CB_CALLBACK",
                                        [KIND_STRUCT] = NULL};
    EACH(BoundType, type, library->types) {
        if (!kinds[type->kind])
            continue;
        Text details = {0};
        MACRO(&details, "range", type->kind == KIND_SCALAR ? type->c_name : "uintptr_t");
        if (type->export.name)
            MACRO(&details, "detail", "cubind_class", c_string(type->export.name));
        if (type->accepts)
            MACRO(&details, "detail", "accepts", format("&%s", type->accepts->descriptor));
        if (type->log && type->log_size)
            MACRO(&details, "detail", "log_size", format("&%s", c_function(type->log_size)));
        if (type->log)
            MACRO(&details, "detail", "log", format("&%s", c_function(type->log)));
        if (type->token_offset)
            MACRO(&details, "detail", "token_offset", c_number(type->token_offset));
        if (type->is_callable) {
            emit_trampoline(script, type);
            MACRO(&details, "detail", "trampoline",
                  format("(void (*)(void))trampoline_%s", main_name(type)));
        }
        emit_type(script, type, kinds[type->kind], &details);
    }
}

static const char *field_detail(const char *name, const BoundType *owner, const char *member) {
    return format(".%s = CB_FIELD(%s, %s)", name, owner->c_name, member);
}

static List extras_of(const BoundType *owner, const Field *field) {
    List extras = {0};
    if (field->filled)
        list_add(&extras, field_detail("filled", owner, field->filled));
    if (field->preset)
        list_add(&extras, format(".preset = %s", field->preset));
    if (field->item_size)
        list_add(&extras, field_detail("item_size", owner, field->item_size));
    if (field->item_source)
        list_add(&extras,
                 format(".rows_in_bytes = cb_in_items_of_%s", main_name(field->item_source)));
    if (field->selector)
        list_add(&extras, format("%s, .selected = %s, .selected_too = %s",
                                 field_detail("selector", owner, field->selector), field->selected,
                                 field->selected_too ? field->selected_too : field->selected));
    return extras;
}

static void emit_member(Text *rows, const BoundType *owner, const Field *field) {
    Text details = {0}, terms = {0};
    if (field->form != FORM_VALUE)
        MACRO(&details, "member_detail", "form", c_form(field->form));
    if (field->usage)
        MACRO(&details, "member_detail", "usage", c_usage(field->usage));
    EACH(char, term, field->extent) {
        MACRO(&terms, identifier_length(term) ? "field_term" : "number_term", owner->c_name, term);
    }
    if (field->extent.count)
        MACRO_AROUND(&details, &terms, "extent", c_number((long)field->extent.count));
    if (field->has_presets)
        MACRO(&details, "member_detail", "has_presets", "true");
    List extras = extras_of(owner, field);
    if (extras.count)
        MACRO(&details, "extras", joined(&extras, ", "));
    if (field->form == FORM_BITS)
        MACRO_AROUND(rows, &details, "bit_field", field->python_name, field->type->descriptor,
                     c_number(field->bit_offset), c_number(field->bit_width));
    else
        MACRO_AROUND(rows, &details, field->is_flexible ? "flexible_member" : "member",
                     field->python_name, field->type->descriptor, owner->c_name, field->name);
}

void emit_structs(Text *script, const Library *library) {
    EACH(BoundType, type, library->types) {
        if (type->kind != KIND_STRUCT)
            continue;
        Text rows = {0}, details = {0};
        EACH(Field, field, type->fields) {
            emit_member(&rows, type, field);
        }
        MACRO(&details, "layout", type->c_name);
        if (type->initializer) {
            MACRO(script, "initial", main_name(type), type->c_name, type->initializer);
            MACRO(&details, "detail", "initial", format("&initial_%s", main_name(type)));
        }
        if (type->fields.count) {
            MACRO_AROUND(script, &rows, "members", main_name(type));
            MACRO(&details, "rows", "members", main_name(type));
        }
        emit_type(script, type, "CB_STRUCT", &details);
    }
}
