#include "emit/stubs/annotations.h"

#include "support/text.h"

const char *exported_class(const BoundType *type) {
    return format("_cubind_%s", type->name);
}

static const char *taken_handle(const BoundType *type) {
    if (type->is_plain_int)
        return "_t.Int | _t.BoxedInt";
    if (type->is_number)
        return "_t.Int";
    return format("%s%s%s%s%s%s | _t.Raw", type->name,
                  type->export.name ? format(" | %s", exported_class(type)) : "",
                  type->accepts ? format(" | %s", type->accepts->name) : "",
                  type->protocol == PROTOCOL_STREAM ? " | _t.Stream" : "",
                  type->protocol == PROTOCOL_EVENT ? " | _t.Event" : "",
                  type->protocol == PROTOCOL_ARRAY ? " | _t.DeviceArray" : "");
}

static const char *taken_value(const BoundType *type) {
    switch (type->kind) {
    case KIND_INTEGER:
    case KIND_BOOLEAN:
        return "_t.Int";
    case KIND_FLOAT:
        return equal(type->name, "complex") ? "_t.Complex" : "_t.Float";
    case KIND_ADDRESS:
        return "_t.Memory";
    case KIND_STRING:
        return "_t.Text";
    case KIND_ENUM:
        return format("%s | _t.Int", type->name);
    case KIND_STRUCT:
        return type->is_dimensions ? format("%s | _t.Int | _t.Items[_t.Int]", type->name)
                                   : type->name;
    default:
        return taken_handle(type);
    }
}

const char *given_value(const BoundType *type) {
    if (is_bare_int(type))
        return "int";
    return type->is_plain_int ? format("_t.IntHandle[Literal[\"%s\"]]", type->name) : type->name;
}

static const char *or_none(const char *annotation, bool applies) {
    return applies && !ends_with(annotation, "_t.Raw") ? format("%s | None", annotation)
                                                       : annotation;
}

static const char *taken_text(unsigned usage) {
    return or_none(usage & USE_PATH ? "_t.Path" : "_t.Text", usage & USE_NULLABLE);
}

static const char *taken_buffer(unsigned usage) {
    if (usage & USE_TEXT && !(usage & USE_WRITTEN))
        return "_t.Memory | str";
    return usage & USE_ON_DEVICE ? "_t.Memory | _t.DeviceArray" : "_t.Memory";
}

static const char *taken_list(const BoundType *item, unsigned usage) {
    return format("_t.Items[%s]%s%s | None", taken_value(item),
                  usage & USE_OR_ONE ? format(" | %s", item->name) : "",
                  usage & USE_OR_ADDRESS ? " | int" : "");
}

static const char *given_item(const BoundType *type) {
    return or_none(given_value(type), type->kind == KIND_STRING);
}

static const char *callable(const BoundType *type, const char *data) {
    List arguments = {0};
    EACH(Field, field, type->fields) {
        list_add(&arguments, field->form == FORM_CONTEXT ? data
                             : field->form == FORM_BYTES ? "builtins.bytes"
                             : field->form == FORM_LIST
                                 ? format("builtins.list[%s]", given_item(field->type))
                                 : given_value(field->type));
    }
    return format("Callable[[%s], %s]", joined(&arguments, ", "),
                  type->result ? or_none(taken_value(type->result), true) : "builtins.object");
}

/* The extent of an array has a length for each array around it. */
static const char *nested(const char *container, const Field *field, const char *row) {
    for (size_t i = 0; i < field->extent.count; i++)
        row = format("%s[%s]", container, row);
    return row;
}

const char *taken_by_member(const Field *field) {
    switch (field->form) {
    case FORM_ARRAY:
        return nested("_t.Items", field, format("_t.Items[%s]", taken_value(field->type)));
    case FORM_BYTES:
        return field->usage & USE_TEXT ? "_t.ByteItems | builtins.str"
                                       : nested("_t.Items", field, "_t.ByteItems");
    case FORM_STRING:
        return taken_text(field->usage | USE_NULLABLE);
    case FORM_BUFFER:
        return taken_buffer(field->usage);
    case FORM_LIST:
        return field->usage & USE_AS_BYTES ? "_t.ByteItems | None"
                                           : taken_list(field->type, field->usage);
    case FORM_KERNEL_PARAMS:
        return "_t.CheckedArguments | _t.KernelParams";
    case FORM_LAUNCH_EXTRA:
        return "_t.LaunchExtra";
    case FORM_CALLBACK: /* a stub cannot link its argument to the data member's type */
        return format("%s | %s", callable(field->type, "Never"), taken_value(field->type));
    case FORM_CONTEXT:
        return "builtins.object";
    default:
        return taken_value(field->type);
    }
}

static const char *given_list(const BoundType *item, const char *list) {
    return item->has_columns ? item->name : format("%s[%s]", list, given_value(item));
}

/* Within a class, a member can hide the built-in of its name. */
const char *given_by_member(const Field *field) {
    switch (field->form) {
    case FORM_ARRAY:
        return nested("builtins.list", field, given_list(field->type, "builtins.list"));
    case FORM_LIST:
        return field->usage & USE_AS_BYTES ? "builtins.bytes"
                                           : given_list(field->type, "builtins.list");
    case FORM_STRING:
        return "builtins.bytes | None";
    case FORM_BYTES:
        return nested("builtins.list", field, "builtins.bytes");
    case FORM_CALLBACK:
        return format("%s | %s", callable(field->type, "Never"), field->type->name);
    case FORM_CONTEXT:
        return "builtins.object";
    case FORM_BUFFER: /* it gives back an owner of the handle that it stands for */
        return field->type->library ? format("builtins.int | %s", field->type->name) : "int";
    case FORM_HANDLE_ADDRESS:
        return "builtins.int";
    default:
        return given_value(field->type);
    }
}

/* Records give text as str, and NumPy's arrays for numbers and for columns. */
static const char *given_by_member_of(const BoundType *owner, const Field *field) {
    if (owner->library->suffix && field->form == FORM_STRING)
        return "builtins.str | None";
    return owner->library->suffix && field->usage & USE_TEXT ? "builtins.str"
                                                             : given_by_member(field);
}

const char *given_by_attribute(const BoundType *owner, const Field *field) {
    bool has_numbers = ((field->form == FORM_ARRAY || field->form == FORM_LIST) &&
                        field->type->kind != KIND_STRUCT && !(field->usage & USE_AS_BYTES)) ||
                       (field->form == FORM_BYTES && !(field->usage & USE_TEXT));
    return owner->has_columns || (owner->library->suffix && has_numbers)
               ? "_t.Column"
               : given_by_member_of(owner, field);
}

const char *given_by_choice(const Choice *choice) {
    if (!choice->type)
        return NULL;
    return choice->form == FORM_BYTES  ? "bytes"
           : choice->form == FORM_LIST ? format("list[%s]", given_value(choice->type))
                                       : given_value(choice->type);
}

const char *safely_given_by_choice(const Choice *choice) {
    const char *given = given_by_choice(choice);
    return given && equal(given, "bytes") ? "str" : given;
}

static const char *taken_by_choice(const Choice *choice) {
    if (!choice->type)
        return NULL;
    return choice->form == FORM_BYTES ? taken_text(choice->usage) : taken_value(choice->type);
}

static const char *any_choice(const Slot *slot, const char *(*annotate)(const Choice *)) {
    List distinct = {0};
    Map seen = {0};
    EACH(Choice, choice, slot->partner->type->choices) {
        const char *annotation = annotate(choice);
        if (!annotation || map_get(&seen, annotation))
            continue;
        map_put(&seen, annotation, choice);
        list_add(&distinct, annotation);
    }
    return distinct.count ? joined(&distinct, " | ") : "Never";
}

const char *taken_by_slot(const Slot *slot) {
    if (slot->shape == SHAPE_MEMBER)
        return or_none(taken_by_member(slot->field),
                       slot->usage & USE_NULLABLE && slot->field->form != FORM_STRING);
    switch (slot->shape) {
    case SHAPE_STRING:
        return taken_text(slot->usage);
    case SHAPE_BUFFER:
        return taken_buffer(slot->usage);
    case SHAPE_STRUCT:
        return or_none(slot->type->library->suffix ? format("%s | int", slot->type->name)
                                                   : slot->type->name,
                       true);
    case SHAPE_LIST:
    case SHAPE_OPTION_KEYS:
        return taken_list(slot->type, slot->usage);
    case SHAPE_NUMBERS:
        return format("list[%s] | _t.Bytes | None", given_value(slot->type));
    case SHAPE_BUFFERS:
        return format("_t.Items[%s] | None", slot->type->kind == KIND_ADDRESS
                                                 ? taken_buffer(slot->usage)
                                                 : taken_value(slot->type));
    case SHAPE_KERNEL_PARAMS:
        return "_t.KernelArguments | _t.KernelParams";
    case SHAPE_LAUNCH_EXTRA:
        return "_t.LaunchExtra";
    case SHAPE_CALLBACK:
        return format("%s | %s", callable(slot->type, "_t.Data"), taken_value(slot->type));
    case SHAPE_CONTEXT:
        return "_t.Data";
    case SHAPE_OPTION_VALUES:
        return "_t.Items[_t.OptionValue] | None";
    case SHAPE_CHOSEN:
        return any_choice(slot, taken_by_choice);
    default:
        if (slot->usage & USE_ON_DEVICE)
            return slot->usage & USE_OUTPUT
                       ? "_t.DeviceArray | _t.Raw"
                       : format("%s | _t.DeviceArray", taken_value(slot->type));
        return or_none(taken_value(slot->type), slot->usage & USE_NULLABLE);
    }
}

static bool may_give_none(const Slot *slot) {
    if (slot->gives_str)
        return slot->is_copied && slot->usage & USE_NULLABLE;
    return slot->usage & (USE_NULLABLE | USE_ON_DEVICE) ||
           (slot->type->kind == KIND_STRING && !slot->is_nonnull);
}

const char *given_by_slot(const Slot *slot) {
    if (slot->field)
        return given_by_member_of(slot->type, slot->field);
    switch (slot->shape) {
    case SHAPE_OUT_BYTES:
    case SHAPE_OUT_LENT_BYTES:
        return slot->gives_str ? "str" : or_none("bytes", slot->usage & USE_NULLABLE);
    case SHAPE_OUT_LIST:
    case SHAPE_OUT_LENT_LIST:
        return given_list(slot->type, "list");
    case SHAPE_OUT_CHOSEN:
        return any_choice(slot, given_by_choice);
    case SHAPE_OUT_CHOSEN_LIST:
        return format("list[%s]", any_choice(slot, given_by_choice));
    default:
        return or_none(slot->gives_str ? "str" : given_value(slot->type), may_give_none(slot));
    }
}

const char *taken_by_safe_parameter(const SafeArgument *parameter) {
    const Slot *slot = parameter->slot;
    if (parameter->source == FROM_SIZE)
        return or_none(taken_by_slot(slot), true);
    if (slot->shape == SHAPE_KERNEL_PARAMS)
        return "_t.CheckedArguments | _t.KernelParams";
    if (slot->shape == SHAPE_LIST && parameter->count)
        return taken_list(slot->type, slot->usage & ~(unsigned)USE_OR_ADDRESS);
    return taken_by_slot(slot);
}

const char *given_by_safe_result(const SafeResult *result) {
    const Slot *slot = result->slot;

    if (result->is_owner)
        return gives_list(slot) ? format("list[%s]", owner_class(slot->resource_type))
                                : owner_class(slot->resource_type);
    if (slot->shape == SHAPE_OUT_CHOSEN)
        return any_choice(slot, safely_given_by_choice);
    if (result->is_text)
        return or_none("str", slot->shape == SHAPE_OUT_VALUE && may_give_none(slot));
    return slot->position < 0 ? "bytes" : given_by_slot(slot);
}
