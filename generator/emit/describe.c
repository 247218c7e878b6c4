#include "emit/describe.h"

#include "emit/emit.h"
#include "emit/extents.h"

static const char *keyword(const Slot *slot) {
    return slot->keywords.items[0];
}

const char *python_parameters(const BoundFunction *function) {
    List names = {0};
    EACH(Slot, slot, function->slots) {
        const char *absent = slot->is_total || slot->is_flag ? "=0" : "=None";
        if (slot->index >= 0)
            list_add(&names, format("%s%s", keyword(slot), slot->is_optional ? absent : ""));
    }
    return joined(&names, ", ");
}

static const char *type_words(const BoundType *type) {
    if (type->is_dimensions)
        return format("%s (or int, or tuple)", type->name);
    if (type->is_plain_int)
        return "handle (int)";
    return type->kind == KIND_ADDRESS ? "address" : type->name;
}

static const char *describe_buffer(const Slot *slot) {
    const char *size =
        slot->extent.is_given ? format(" of at least %s bytes", extent_words(&slot->extent)) : "";
    if (slot->usage & USE_DEVICE_ONLY)
        return format("address, or %sGPU array%s", slot->usage & USE_WRITTEN ? "writable " : "",
                      size);
    return format("%saddress, or %sbuffer%s",
                  slot->usage & USE_ON_DEVICE                              ? "GPU array, "
                  : slot->usage & USE_TEXT && !(slot->usage & USE_WRITTEN) ? "str, "
                                                                           : "",
                  slot->usage & USE_FILLS_BYTES ? "bytes or writable "
                  : slot->usage & USE_WRITTEN   ? "writable "
                                                : "",
                  size);
}

static const char *describe_member(const Field *field) {
    if (field->form == FORM_STRING || field->usage & USE_TEXT)
        return "text";
    if (field->form == FORM_BYTES || field->usage & USE_AS_BYTES)
        return "bytes";
    return format("%s%s", field->form == FORM_VALUE ? "" : "list of ", type_words(field->type));
}

const char *describe_slot(const Slot *slot) {
    if (slot->field)
        return describe_member(slot->field);
    const char *type = slot->gives_str ? "str" : type_words(slot->type),
               *extent = extent_words(&slot->extent);
    const char *or_none = slot->usage & USE_NULLABLE ? ", or None" : "";
    const char *updated = slot->usage & USE_WRITTEN ? "; updated in place" : "";
    switch (slot->shape) {
    case SHAPE_STRING:
        return format("%s%s", slot->usage & USE_PATH ? "path" : "bytes or str", or_none);
    case SHAPE_BUFFER:
        return describe_buffer(slot);
    case SHAPE_STRUCT:
        return format("%s, or None%s", type, updated);
    case SHAPE_NUMBERS:
    case SHAPE_LIST:
        return format("list of at least %s %s%s%s", extent,
                      slot->type->kind == KIND_STRING ? "bytes or str" : type, or_none, updated);
    case SHAPE_BUFFERS:
        if (slot->type->protocol == PROTOCOL_ARRAY)
            return format("list of at least %s %s, as long as %s says", extent, type,
                          keyword(slot->partner));
        return format("list of at least %s GPU arrays, addresses, or %sbuffers as long as %s says",
                      extent, slot->usage & USE_WRITTEN ? "writable " : "", keyword(slot->partner));
    case SHAPE_IN_PLACE:
        return format("%s, the address of one, or None%s", type, updated);
    case SHAPE_KERNEL_PARAMS:
        return "tuple of values, (values, types), buffer of addresses, address, or None";
    case SHAPE_LAUNCH_EXTRA:
        return "list of keys and values, address, or None";
    case SHAPE_CALLBACK:
        return "callable, or address of a function";
    case SHAPE_CONTEXT:
        return format("any object for a callable %s, else address or buffer",
                      keyword(slot->partner));
    case SHAPE_OPTION_KEYS:
        return format("list of at least %s %s", extent_words(&slot->partner->extent), type);
    case SHAPE_OPTION_VALUES:
    case SHAPE_OUT_CHOSEN_LIST:
        return format("list of a value for each of %s", keyword(slot->partner));
    case SHAPE_CHOSEN:
    case SHAPE_OUT_CHOSEN:
        return format("value of the type that %s chooses", keyword(slot->partner));
    case SHAPE_OUT_BYTES:
    case SHAPE_OUT_LENT_BYTES:
        return slot->gives_str ? "str"
               : slot->grows   ? "bytes"
                               : format("%s bytes%s", extent, or_none);
    case SHAPE_OUT_LIST:
    case SHAPE_OUT_LENT_LIST:
        return slot->grows ? format("list of %s", type) : format("list of %s %s", extent, type);
    case SHAPE_SIZE_OF:
        return format("the size of %s", keyword(slot->partner));
    case SHAPE_PRESET:
        return format("always %s", slot->preset);
    case SHAPE_ROOM:
        return "the room, which grows until it is enough";
    case SHAPE_REQUEST:
        return format("a %s, made from the arguments", type);
    default:
        if (slot->usage & USE_ON_DEVICE)
            return format("%s, or a GPU array that holds it",
                          slot->usage & USE_OUTPUT ? "None, to get it as a result" : type);
        if (slot->usage & USE_TOUCHED)
            return format("%s of at least %s%s bytes", type, extent,
                          slot->usage & USE_WRITTEN ? " writable" : "");
        return format("%s%s%s", type, or_none,
                      slot->effect == EFFECT_DESTROYS ? "; dead afterwards" : "");
    }
}

const char *python_result(const BoundFunction *function) {
    List names = {0};
    if (!function->is_bare)
        list_add(&names, "status");

    EACH(Slot, slot, function->slots) {
        if (slot->position >= 0)
            list_add(&names, keyword(slot));
    }
    if (function->is_bare && names.count <= 1)
        return names.count ? names.items[0] : "None";
    return format("(%s%s)", joined(&names, ", "), names.count == 1 ? "," : "");
}

static const char *with_history(Text *text, const BoundFunction *function) {
    List notes = {0};
    if (function->added)
        list_add(&notes, format("Since %s.", function->added));
    if (function->function->declared.deprecated)
        list_add(&notes, "Deprecated.");
    if (function->library->manual)
        list_add(&notes, function->library->manual);
    if (notes.count)
        text_format(text, "\n%s", joined(&notes, " "));
    return text_string(text);
}

const char *docstring(const BoundFunction *function) {
    const Function *source = function->function;
    Text text = {0};
    text_format(&text, "%s($module, /%s%s)\n--\n\n%s\n\n", function->name,
                function->argument_count ? ", " : "", python_parameters(function),
                signature_declare(source->signature, source->declared.name));
    EACH(Slot, slot, function->slots) {
        if (slot->index >= 0)
            text_format(&text, "%s: %s\n", keyword(slot), describe_slot(slot));
    }
    text_format(&text, "Returns %s\n", python_result(function));
    EACH(Slot, slot, function->slots) {
        if (slot->position >= 0)
            text_format(&text, "  %s: %s\n", keyword(slot), describe_slot(slot));
    }
    return with_history(&text, function);
}

static const char *describe_safe_parameter(const SafeArgument *parameter) {
    const Slot *slot = parameter->slot;
    const char *type = slot->type->kind == KIND_STRING ? "bytes or str"
                       : slot->type->library           ? slot->type->name
                                                       : type_words(slot->type);
    if (parameter->source == FROM_SIZE)
        return format("int; by default the size of %s", keyword(parameter->other));
    if (slot->shape == SHAPE_LIST || slot->shape == SHAPE_NUMBERS ||
        slot->shape == SHAPE_OPTION_KEYS)
        return format("list of %s%s", type, slot->usage & USE_WRITTEN ? "; updated in place" : "");
    if (slot->shape == SHAPE_KERNEL_PARAMS)
        return format("tuple of self-typed values, %s", describe_slot(slot));
    if (ends_resource(slot))
        return format("%s; its owner is closed", type);
    return slot->type->is_plain_int ? type : describe_slot(slot);
}

static const char *describe_safe_result(const SafeResult *result) {
    const Slot *slot = result->slot;
    if (result->is_text && slot->shape != SHAPE_OUT_CHOSEN)
        return "str";
    const char *owner = owner_class(slot->resource_type);
    if (gives_list(slot))
        return format("list of %s", result->is_owner ? owner : type_words(slot->type));
    if (result->is_owner && slot->ownership->destroy)
        return format("%s, which calls %s", owner,
                      slot->ownership->destroy->function->declared.name);
    if (slot->shape == SHAPE_OUT_STRUCT && makes_owner(slot))
        return format("%s, whose first member is an %s", slot->type->name, owner);
    if (result->is_owner)
        return format("%s, which keeps %s alive", owner, keyword(slot->ownership->parent));
    return slot->shape == SHAPE_BUFFER ? "bytes" : describe_slot(slot);
}

const char *safe_parameters(const SafeFunction *safe) {
    Text text = {0};
    bool has_star = false;
    EACH(SafeArgument, parameter, safe->parameters) {
        const char *default_value = parameter->slot->is_flag ? "=False" : "=None";
        text_format(&text, "%s%s%s%s", parameter_index ? ", " : "",
                    parameter->is_keyword_only && !has_star ? "*, " : "",
                    (char *)parameter->keywords.items[0],
                    parameter->is_optional ? default_value : "");
        has_star |= parameter->is_keyword_only;
    }
    return text_string(&text);
}

const char *safe_details(const SafeFunction *safe) {
    Text text = {0};
    EACH(SafeArgument, parameter, safe->parameters) {
        text_format(&text, "%s: %s\n", (char *)parameter->keywords.items[0],
                    describe_safe_parameter(parameter));
    }
    text_format(&text, "Returns%s\n",
                safe->answers         ? " a bool"
                : safe->results.count ? ""
                                      : " None");
    EACH(SafeResult, result, safe->results) {
        text_format(&text, "  %s: %s\n", keyword(result->slot), describe_safe_result(result));
    }
    return text_string(&text);
}

const char *safe_docstring(const SafeFunction *safe) {
    const Function *source = safe->function->function;
    Text text = {0};
    text_format(&text, "%s($module, /%s%s)\n--\n\n%s\n\n%s", source->declared.name,
                safe->parameters.count ? ", " : "", safe_parameters(safe),
                signature_declare(source->signature, source->declared.name), safe_details(safe));
    return with_history(&text, safe->function);
}
