/* One macro call for each thing that a wrapper does with a parameter. templates/parameters.m4 has
 * the C for each, phase by phase. */
#include "emit/emit.h"

#include "emit/describe.h"
#include "emit/extents.h"

static const char *declaration(const Slot *slot) {
    return type_declare(slot->parameter->type, slot->local);
}

static const Type *pointee(const Slot *slot) {
    return type_resolve(slot->parameter->type)->target;
}

/* A typedef that brings the const is replaced by what it stands for. */
static const Type *without_const(const Type *type) {
    Type *plain = new_type(*type);
    plain->is_const = false;
    return plain->kind == TYPE_TYPEDEF && type_is_const(plain) ? without_const(plain->alias->type)
                                                               : plain;
}

static const char *pointee_declaration(const Slot *slot) {
    return type_declare(without_const(pointee(slot)), slot->local);
}

static const char *choices_of(const Slot *selector) {
    return format("cb_choices_%s", (char *)selector->type->c_names.items[0]);
}

static const char *as_number(const Slot *handle) {
    return format("(uintptr_t)%s", handle->local);
}

static const char *place_local(const Slot *slot) {
    return format("%s_says_gpu", slot->locator.function->function->declared.name);
}

static const char *usage_of_memory(const Slot *slot) {
    if (!slot->locator.function)
        return c_usage(slot->usage);
    return format("%s | (%s ? CB_ON_DEVICE | CB_DEVICE_ONLY : 0)",
                  c_usage(slot->usage & ~(unsigned)USE_ON_DEVICE), place_local(slot));
}

/* A pointer of which the call touches a stated number of bytes. */
static const char *emit_memory(Text *steps, const Slot *slot) {
    const char *index = c_number(slot->index), *type = slot->type->descriptor;
    const char *cast = type_declare(without_const(slot->parameter->type), "");
    if (slot->extent.rows.count)
        MACRO(steps, "memory", declaration(slot), cast, "rows", index, type, c_rows(&slot->extent),
              usage_of_memory(slot));
    else
        MACRO(steps, "memory", declaration(slot), cast, "memory", index, type, c_extent(slot),
              c_usage(slot->usage));
    return slot->local;
}

/* The cb_in_* function that gives such a value as its result, or null. */
static const char *converter_of(const BoundType *type) {
    static const char *const converters[] = {[KIND_INTEGER] = "integer",
                                             [KIND_ENUM] = "enum",
                                             [KIND_SCALAR] = "scalar",
                                             [KIND_OPAQUE] = "handle",
                                             [KIND_STRUCT] = NULL};
    return is_bare_int(type) ? "integer" : converters[type->kind];
}

static const char *emit_value(Text *steps, const Slot *slot) {
    const char *index = c_number(slot->index), *type = slot->type->descriptor;
    const char *converter = converter_of(slot->type);
    const Type *plain = without_const(slot->parameter->type);
    if (slot->usage & USE_TOUCHED && converter)
        return emit_memory(steps, slot);
    if (slot->usage & USE_TOUCHED)
        MACRO(steps, "pointer_in", index, c_rows(&slot->extent), c_usage(slot->usage));
    if (slot->is_flag)
        MACRO(steps, "flag", slot->local, index);
    else if (slot->type->protocol == PROTOCOL_STREAM && !(slot->checks & CHECK_UNUSED))
        MACRO(steps, "stream", declaration(slot), type_declare(plain, ""), index, type,
              slot->local);
    else if (slot->checks & CHECK_UNUSED)
        MACRO(steps, "exclusive", declaration(slot), type_declare(plain, ""), index, type,
              slot->effect == EFFECT_DESTROYS ? "CB_DESTROY" : "CB_ALONE");
    else if (converter)
        MACRO(steps, "value", declaration(slot), type_declare(plain, ""), index, type, converter);
    else
        MACRO(steps, "copied", type_declare(plain, slot->local), slot->local, index, type);
    if (slot->per_thread_flag)
        MACRO(steps, "per_thread_flag", slot->local, slot->per_thread_flag, slot->legacy_flag);
    if (slot->moved_if)
        MACRO(steps, "moves", index, slot->moved_if->local, slot->moved_flag,
              slot->moved_count ? slot->moved_count->local : "UINT64_MAX");
    if (slot->reports_options)
        MACRO(steps, "reports", type, as_number(slot));
    return slot->local;
}

static const char *emit_callback(Text *steps, const Slot *slot) {
    MACRO(steps, "callback", slot->local, c_number(slot->index),
          c_number(slot->partner ? slot->partner->index : -1), slot->type->descriptor,
          c_bool(slot->expires_when_run));
    return format("(%s)%s.function", slot->type->c_name, slot->local);
}

static void emit_lifetime(Text *steps, const Slot *slot) {
    bool is_kept = slot->is_called_once || slot->queued || slot->in_graph || slot->until;
    if (slot->type->shares_context && is_kept)
        MACRO(steps, "turn_to_callback", slot->local);
    if (slot->is_called_once)
        MACRO(steps, "lives_once");
    if (slot->queued)
        MACRO(steps, "lives_in", "stream", slot->queued->local);
    if (slot->in_graph)
        MACRO(steps, "lives_in", "graph", slot->in_graph->local);
    if (slot->in_node)
        MACRO(steps, "lives_in_node", slot->in_node->local);
    if (slot->until && slot->shape == SHAPE_OPTION_VALUES)
        MACRO(steps, "options_live_until", slot->until->type->descriptor, as_number(slot->until),
              slot->local);
    else if (slot->until)
        MACRO(steps, "lives_until", slot->until->type->descriptor, as_number(slot->until));
}

/* What stands before a call, to receive its result. */
static const char *receiver(const BoundFunction *function, const char *name) {
    const Type *result = function->function->signature->result;
    return type_resolve(result)->kind == TYPE_VOID ? ""
                                                   : format("%s = ", type_declare(result, name));
}

/* Calls another function, and keeps its output in `local`. */
static void emit_question(Text *steps, const Question *question, const char *local) {
    const BoundFunction *asked = question->function;
    const char *answer = NULL, *receives = asked->returns_status ? receiver(asked, "status") : "";
    List arguments = {0};
    EACH(Slot, argument, question->arguments) {
        bool is_answer = argument->shape == SHAPE_OUT_VALUE;
        if (is_answer)
            answer = type_declare(pointee(argument), local);
        if (argument->is_result)
            receives = format("%s = ", local);
        else
            list_add(&arguments, is_answer ? format("&%s", local) : argument->local);
    }
    MACRO(steps, "sized_by", answer, c_prototype(asked), c_function(asked),
          joined(&arguments, ", "), receives,
          asked->returns_status ? format("status%s", c_status_member(asked)) : "0");
}

/* Python never sees the struct, nor anything that points into it, so it can be on the stack. */
static bool is_local_request(const Slot *slot) {
    const Field *given = slot->field;
    bool is_copied = given && (given->form == FORM_VALUE
                                   ? given->type->kind != KIND_STRUCT
                                   : given->form == FORM_BYTES && given->usage & USE_TEXT &&
                                         slot->type->library->suffix);
    bool is_flat = slot->type->is_portable || (!slot->type->has_lists && !slot->type->has_callback);
    EACH(Field, field, slot->type->fields) {
        is_flat &= !field->has_presets;
    }
    return is_flat && !slot->type->initializer && !slot->type->is_dimensions && !slot->grows &&
           !slot->growing && !slot->gives_more && !slot->is_valid_on_error && !slot->is_retyped &&
           (is_copied || slot->position < 0);
}

static void emit_member(Text *steps, const Slot *slot) {
    const Slot *request = slot->partner;
    const Field *field = slot->field;
    const char *index = c_number(slot->index);
    const char *converter = field->form == FORM_VALUE ? converter_of(field->type) : NULL;
    const char *indent = slot->usage & USE_NULLABLE ? "    " : "";
    if (*indent)
        MACRO(steps, "unless_absent", index);
    const BoundType *holder = slot->outer ? slot->outer->type : request->type;
    const char *bytes = format(is_local_request(request) ? "&%s" : "%s->data", request->local);
    if (slot->outer)
        bytes = format("&((%s *)%s)->%s", request->type->c_name, bytes, slot->outer->name);
    if (converter && is_local_request(request) && !slot->outer)
        MACRO(steps, "local_member", index, request->local, field->name, field->type->descriptor,
              converter, indent);
    else
        MACRO(steps, "member_argument", index, holder->descriptor,
              c_number(field_number(holder, field)), bytes, field->name, indent);
}

/* Each of the following gives the expression that CUDA is called with. */

static const char *emit_pointed(Text *steps, const Slot *slot) {
    const char *local = slot->local, *index = c_number(slot->index);
    if (slot->usage & USE_ON_DEVICE) {
        MACRO(steps, "anywhere", pointee_declaration(slot), local, index, slot->type->descriptor,
              usage_of_memory(slot));
        return format("%s_place", local);
    }
    bool is_nullable = slot->usage & USE_NULLABLE;
    MACRO(steps, is_nullable ? "copied_unless_none" : "copied", pointee_declaration(slot), local,
          index, slot->type->descriptor);
    return is_nullable ? format("call.args[%s] == Py_None ? NULL : &%s", index, local)
                       : format("&%s", local);
}

static const char *emit_input(Text *steps, const Slot *slot) {
    const char *local = slot->local, *index = c_number(slot->index), *type = slot->type->descriptor;
    const char *usage = c_usage(slot->usage);
    const Slot *partner = slot->partner;
    switch (slot->shape) {
    case SHAPE_POINTED:
        return emit_pointed(steps, slot);
    case SHAPE_STRING:
        MACRO(steps, "string", declaration(slot), index, usage);
        return local;
    case SHAPE_BUFFER:
        if (slot->extent.rows.count)
            return emit_memory(steps, slot);
        if (slot->extent.matrix.count || slot->extent.number)
            MACRO(steps, "matrix", declaration(slot), index, c_matrix(&slot->extent),
                  c_term(slot->extent.unit), usage_of_memory(slot),
                  slot->extent.number ? format("&%s", slot->extent.number->descriptor) : "NULL");
        else
            MACRO(steps, "buffer", declaration(slot), index, c_extent(slot), usage_of_memory(slot));
        return local;
    case SHAPE_STRUCT:
        MACRO(steps, "struct", declaration(slot), index, type);
        if (slot->usage & USE_WRITTEN && slot->type->has_lists)
            MACRO(steps, "updated_struct", index, type);
        return local;
    case SHAPE_LIST:
        MACRO(steps, "list", declaration(slot), index, type, c_extent(slot), usage);
        return local;
    case SHAPE_NUMBERS:
        MACRO(steps, "numbers", declaration(slot), index, type, c_extent(slot), usage, local);
        return local;
    case SHAPE_MEMBER:
        emit_member(steps, slot);
        return local;
    case SHAPE_KERNEL_PARAMS:
        MACRO(steps, "kernel_params", declaration(slot), index,
              c_number(partner ? partner->index : -1));
        return local;
    case SHAPE_LAUNCH_EXTRA:
        MACRO(steps, "launch_extra", declaration(slot), index);
        return local;
    case SHAPE_CALLBACK:
        return emit_callback(steps, slot);
    case SHAPE_CONTEXT:
        return partner->type->shares_context ? "cb_shared_context(&call)"
                                             : format("%s.context", partner->local);
    case SHAPE_OPTION_KEYS:
        return format("%s.keys", partner->local);
    case SHAPE_OPTION_VALUES:
        MACRO(steps, "options", local, c_number(partner->index), index, choices_of(partner),
              c_extent(slot));
        return format("%s.values", local);
    case SHAPE_CHOSEN:
        MACRO(steps, "chosen", local, slot->is_immediate ? "chosen_immediate" : "chosen", index,
              choices_of(partner), c_number(partner->index), partner->local);
        return format("%s.data", local);
    case SHAPE_BUFFERS:
        MACRO(steps, "buffers", declaration(slot), index, c_extent(slot), partner->local, usage,
              type);
        return local;
    case SHAPE_IN_PLACE:
        MACRO(steps, "in_place", declaration(slot), index, type, usage);
        return local;
    case SHAPE_CLEARED:
        MACRO(steps, "exclusive", pointee_declaration(slot), slot->type->c_name, index, type,
              "CB_CLEAR");
        return format("&%s", local);
    default:
        return emit_value(steps, slot);
    }
}

static const char *emit_updated(Text *steps, const Slot *slot) {
    const char *local = slot->local, *index = c_number(slot->index), *type = slot->type->descriptor;
    const char *pointer = emit_pointed(steps, slot);
    if (slot->is_capacity)
        MACRO(steps, "capacity", c_capacity(slot), local);
    if (slot->checks & CHECK_WITHIN_ROOM)
        MACRO(steps, "assume", format("(size_t)%s <= %s", local, c_capacity(slot)),
              c_string(format("'%s' is at most the room that it was given", slot->name)));
    MACRO(steps, "updated", c_number(slot->position), index, type,
          slot->usage & USE_ON_DEVICE ? format("%s == &%s ? &%s : NULL", pointer, local, local)
                                      : pointer);
    return pointer;
}

static void emit_nonnull(Text *steps, const Slot *slot) {
    Text condition = {0};
    text_add(&condition, slot->local);
    EACH(Slot, size, slot->nonzero) {
        text_format(&condition, " || !%s", size->local);
    }
    const char *advice =
        slot->type->kind == KIND_STRING ? "" : " (if null means failure, give its rule 'fails')";
    MACRO(steps, "assume", text_string(&condition),
          c_string(slot->is_result ? format("the result is not null%s", advice)
                                   : format("'%s' is not null", slot->name)));
}

/* The result has its local already. */
static void emit_out_local(Text *steps, const Slot *slot) {
    if (!slot->is_result)
        MACRO(steps, type_resolve(pointee(slot))->kind == TYPE_RECORD ? "out_zeroed" : "out",
              pointee_declaration(slot));
    if (slot->checks & CHECK_NONNULL)
        emit_nonnull(steps, slot);
    if (slot->freer)
        MACRO(steps, "frees", slot->local, slot->freer);
}

static const char *emit_out_value(Text *steps, const Slot *slot) {
    const char *position = c_number(slot->position), *type = slot->type->descriptor;
    bool is_handle = slot->type->kind == KIND_OPAQUE || slot->type->kind == KIND_SCALAR;
    const char *number =
        slot->type->kind == KIND_OPAQUE ? as_number(slot) : format("(uint64_t)%s", slot->local);
    const BoundFunction *destroy = slot->ownership ? slot->ownership->destroy : NULL;
    emit_out_local(steps, slot);
    if (is_handle)
        MACRO(steps, "return_handle", position, type, number);
    else if (slot->type->kind == KIND_INTEGER || slot->type->kind == KIND_ADDRESS)
        MACRO(steps, "return_integer", position, slot->local,
              c_bool(type_resolve(pointee(slot))->is_signed));
    else if (slot->gives_str && slot->is_copied && slot->usage & USE_NULLABLE)
        MACRO(steps, "return_text", position, slot->local, "SIZE_MAX");
    else if (slot->gives_str)
        MACRO(steps, "return_str", position, slot->local);
    else
        MACRO(steps, "return_value", position, type, slot->local);
    if (slot->is_valid_on_error && destroy)
        MACRO(steps, "destroy_on_error", position, type, number, c_function(destroy));
    else if (slot->is_valid_on_error)
        MACRO(steps, "value_on_error", position, type, slot->local);
    return format("&%s", slot->local);
}

static const char *emit_out_chosen(Text *steps, const Slot *slot) {
    const Slot *selector = slot->partner;
    const char *position = c_number(slot->position), *index = c_number(selector->index);
    if (slot->shape == SHAPE_OUT_CHOSEN)
        MACRO(steps, "out_chosen", slot->local, position, choices_of(selector), index,
              selector->local,
              slot->extent.is_given ? format("cb_given_size(%s)", c_extent(slot)) : "CB_OWN_SIZE");
    else
        MACRO(steps, "out_chosen_list", slot->local, position, choices_of(selector), index,
              selector->local, slot->extent.is_given ? slot->extent.slot->local : "NULL",
              c_extent(selector));
    return format("%s.data", slot->local);
}

static const char *too_small(const char *status) {
    return status ? status : "0";
}

static const char *emit_local_request(Text *steps, const Slot *slot) {
    MACRO(steps, "local_request", slot->local, slot->type->c_name);
    EACH(Field, field, slot->type->fields) {
        if (field->preset)
            MACRO(steps, "local_preset", slot->local, field->name, field->preset);
    }
    if (slot->field) {
        const char *position = c_number(slot->position);
        const char *member = format("%s.%s", slot->local, slot->field->name);
        if (slot->field->form == FORM_BYTES)
            MACRO(steps, "return_text", position, member, format("sizeof %s", member));
        else
            MACRO(steps, "return_value", position, slot->field->type->descriptor, member);
    }
    return format("&%s", slot->local);
}

static void emit_given_member(Text *steps, const Slot *slot) {
    MACRO(steps, "return_member", c_number(slot->position), slot->local,
          c_number(field_number(slot->type, slot->field)), slot->field->name);
}

static const char *emit_out_struct(Text *steps, const Slot *slot) {
    if (is_further_output(slot)) {
        emit_given_member(steps, slot);
        return slot->local;
    }
    if (is_local_request(slot))
        return emit_local_request(steps, slot);
    const char *local = slot->local, *position = c_number(slot->position),
               *type = slot->type->descriptor;
    if (slot->grows)
        MACRO(steps, "larger_struct", local, type, c_extent(slot));
    else
        MACRO(steps, slot->has_arguments || slot->growing ? "request" : "out_struct", local, type);
    if (slot->growing)
        MACRO(steps, "growing_member", local, c_number(field_number(slot->type, slot->growing)),
              slot->growing->name, too_small(slot->growing->too_small));
    if (slot->field)
        emit_given_member(steps, slot);
    else if (slot->position >= 0)
        MACRO(steps, "return_struct", local, position);
    if (slot->is_valid_on_error)
        MACRO(steps, "struct_on_error", local, position);
    return format("(%s *)%s->data", slot->is_retyped ? "void" : slot->type->c_name, local);
}

/* What the library has filled of an output that grows, or else all of it. */
static const char *filled_part(const Slot *slot) {
    return slot->grows ? slot->extent.slot->local : c_extent(slot);
}

static const char *emit_out_bytes(Text *steps, const Slot *slot) {
    const char *local = slot->local, *position = c_number(slot->position);
    const Slot *size = slot->extent.slot;
    if (slot->grows)
        MACRO(steps, "out_list", declaration(slot), slot->type->descriptor, c_extent(slot),
              "CB_NULLABLE");
    else
        MACRO(steps, "out_bytes", declaration(slot), c_extent(slot),
              c_number(size ? size->index : -1));
    if (slot->gives_str)
        MACRO(steps, "return_text", position,
              slot->grows ? format("%s ? %s : \"\"", local, local) : local, c_extent(slot));
    else
        MACRO(steps, "return_bytes", position, local,
              slot->is_text ? c_extent(slot) : filled_part(slot));
    return local;
}

static const char *emit_output(Text *steps, const Slot *slot) {
    const char *local = slot->local, *position = c_number(slot->position),
               *type = slot->type->descriptor;
    switch (slot->shape) {
    case SHAPE_OUT_VALUE:
        return emit_out_value(steps, slot);
    case SHAPE_OUT_STRUCT:
    case SHAPE_REQUEST:
        return emit_out_struct(steps, slot);
    case SHAPE_OUT_BYTES:
        return emit_out_bytes(steps, slot);
    case SHAPE_OUT_LIST:
        MACRO(steps, "out_list", declaration(slot), type,
              slot->skipped_by ? format("%s ? 0 : %s", slot->skipped_by->local, c_extent(slot))
                               : c_extent(slot),
              slot->is_query || slot->skipped_by || slot->grows ? "CB_NULLABLE" : "0");
        MACRO(steps, "return_list", local, position, type,
              slot->skipped_by ? format("%s ? 0 : %s", slot->skipped_by->local, c_extent(slot))
                               : filled_part(slot));
        return local;
    case SHAPE_OUT_LENT_LIST:
        emit_out_local(steps, slot);
        if (slot->checks & CHECK_ITEMS_NONNULL)
            MACRO(steps, "assume", format("%s || !%s", local, c_extent(slot)),
                  c_string(format("'%s' is not null if it has items", slot->name)));
        MACRO(steps, "return_list", local, position, type, c_extent(slot));
        return format("&%s", local);
    case SHAPE_OUT_LENT_BYTES:
        emit_out_local(steps, slot);
        MACRO(steps, "return_lent_bytes", position, local, c_extent(slot),
              c_usage(slot->usage & USE_NULLABLE));
        return format("&%s", local);
    case SHAPE_OUT_POINTEE:
        emit_out_local(steps, slot);
        MACRO(steps, "return_pointee", position, type, local);
        return format("&%s", local);
    case SHAPE_PRESET:
        MACRO(steps, "preset", declaration(slot), slot->preset);
        return local;
    case SHAPE_ROOM:
        MACRO(steps, "room", pointee_declaration(slot), local, slot->preset ? slot->preset : "0",
              too_small(slot->too_small));
        return format("&%s", local);
    case SHAPE_SIZE_OF:
        MACRO(steps, "size_of", pointee_declaration(slot), slot->partner->local);
        MACRO(steps, "assume", format("%s <= %s.size", local, slot->partner->local),
              c_string(format("'%s' is at most the room that it was given", slot->name)));
        return format("&%s", local);
    default:
        return emit_out_chosen(steps, slot);
    }
}

/* Parameters that ask the same function share its answer. */
static bool is_first_to_ask(const BoundFunction *function, const Slot *slot) {
    EACH(Slot, other, function->slots) {
        if (other->locator.function == slot->locator.function)
            return other == slot;
    }
    return false;
}

static const char *emit_slot(Text *steps, const BoundFunction *function, const Slot *slot) {
    if (slot->extent.sizer.function)
        emit_question(steps, &slot->extent.sizer, c_size_local(slot));
    if (slot->locator.function && is_first_to_ask(function, slot))
        emit_question(steps, &slot->locator, place_local(slot));
    const char *argument = slot->shape < SHAPE_UPDATED    ? emit_input(steps, slot)
                           : slot->shape == SHAPE_UPDATED ? emit_updated(steps, slot)
                                                          : emit_output(steps, slot);
    if (slot->checks & CHECK_TEXT_ENDS)
        MACRO(steps, "assume", format("cb_ends_inside(%s, %s)", slot->local, c_extent(slot)),
              c_string(format("the text in '%s' ends inside its buffer", slot->name)));
    if (slot->effect == EFFECT_RELEASES)
        MACRO(steps, "releases", c_number(slot->index));
    emit_lifetime(steps, slot);
    return argument;
}

static List traits_of(const BoundFunction *function) {
    const struct {
        bool holds;
        const char *name;
    } all[] = {{function->queues, "CB_QUEUES"},
               {function->queues && !function->takes_stream, "CB_SYNCHRONOUS"},
               {function->only_describes && function->may_take_arrays, "CB_DESCRIBES"},
               {function->frees, "CB_FREES"},
               {function->waits, "CB_WAITS"},
               {function->outlives_reset, "CB_OUTLIVES_RESET"}};
    List traits = {0};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (all[i].holds)
            list_add(&traits, all[i].name);
    return traits;
}

static void emit_description(Text *script, const BoundFunction *function) {
    const Function *source = function->function;
    List parameters = {0};
    int required = 0;
    EACH(Slot, slot, function->slots) {
        if (slot->index >= 0)
            list_add(&parameters, joined(&slot->keywords, "|"));
        required += slot->index >= 0 && !slot->is_optional;
    }
    Text details = {0};
    if (source->per_thread_symbol)
        MACRO(&details, "detail", "per_thread_symbol", c_string(source->per_thread_symbol));
    List traits = traits_of(function);
    if (traits.count)
        MACRO(&details, "detail", "traits", joined(&traits, " | "));
    if (function->answer)
        MACRO(&details, "detail", "answer", function->answer);
    if (function->yes)
        MACRO(&details, "detail", "yes", function->yes);
    MACRO_AROUND(script, &details, "description", source->declared.name, function->name,
                 function->library->name, joined(&parameters, " "),
                 format("%d, %d, %d", function->argument_count, required, function->output_count),
                 function->symbol, c_string(function->added), c_string(docstring(function)));
}

/* `arguments` has the expression that the library is called with, for each of `parameters`. */
static void emit_hook(Text *steps, const Hook *hook, const List *parameters,
                      const List *arguments) {
    List items = {0};
    EACH(Slot, wanted, hook->slots) {
        bool is_place = wanted->shape == SHAPE_STRING || list_has(&hook->changed, wanted);
        EACH(char, argument, *arguments) {
            if (parameters->items[argument_index] == wanted)
                list_add(&items,
                         format("{%s%s, %d}", is_place ? "&" : "", argument, wanted->index));
        }
    }
    if (items.count)
        MACRO(steps, "hook", hook->name, joined(&items, ", "));
    else
        MACRO(steps, "plain_hook", hook->name);
}

static void emit_last_error(Text *steps, const BoundFunction *function) {
    const Library *library = function->library;
    if (function == library->get_error || function == library->peek_error)
        MACRO(steps, "gives_last_error", c_bool(function == library->get_error));
    else if (library->get_error && function->returns_status)
        MACRO(steps, "sets_last_error");
}

/* A negative result is the status, or in a library that has none, minus an error number. */
static void emit_failure(Text *steps, const BoundFunction *function) {
    const Library *library = function->library;
    bool is_pointer = type_resolve(function->function->signature->result)->kind == TYPE_POINTER;
    const char *error = library->status || is_pointer ? "0" : "reply < 0 ? (int)-reply : 0";
    const char *status = !library->status || is_pointer   ? "0"
                         : library->has_negative_statuses ? "reply < 0 ? (int)reply : 0"
                                                          : "reply < 0 ? (int)-reply : 0";
    if (function->failure == FAILS_WITH_ERRNO)
        error = format("%s ? cb_errno() : %s", is_pointer ? "!reply" : "reply == -1", error);
    if (equal(error, "0"))
        MACRO(steps, "status_is", status);
    else
        MACRO(steps, "os_error", error, status);
}

/* For a function that does not return the status itself. */
static void emit_status(Text *steps, const BoundFunction *function) {
    if (function->returns_status)
        MACRO(steps, "status_is", format("reply%s", c_status_member(function)));
    else if (function->judge)
        MACRO(steps, "judged", c_prototype(function->judge), c_function(function->judge));
    else if (function->failure == FAILS_IF_NULL)
        MACRO(steps, "status_is", format("reply ? 0 : %s", function->null_status));
    else if (function->failure)
        emit_failure(steps, function);
    else
        MACRO(steps, "no_status");
}

void emit_wrapper(Text *script, const BoundFunction *function) {
    Text steps = {0};
    List arguments = {0}, parameters = parameter_slots(function);
    EACH(Slot, slot, function->slots) {
        const char *argument = emit_slot(&steps, function, slot);
        if (has_parameter(slot))
            list_add(&arguments, argument);
    }
    const Function *source = function->function;
    bool is_status = function->returns_status && !*c_status_member(function);
    if (!is_status)
        emit_status(&steps, function);
    emit_last_error(&steps, function);
    EACH(Hook, hook, function->hooks) {
        emit_hook(&steps, hook, &parameters, &arguments);
    }
    if (function->hooks.count)
        MACRO(&steps, "has_hooks");
    MACRO_AROUND(script, &steps, "wrapper", source->declared.name, c_prototype(function),
                 receiver(function, is_status ? "status" : "reply"), joined(&arguments, ", "),
                 "status");
    emit_description(script, function);
}
