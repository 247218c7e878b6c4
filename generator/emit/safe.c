/* The tables of cubind.safe. Its functions run the status modules' wrappers. */
#include "emit/emit.h"

#include "emit/describe.h"
#include "plan/safe.h"

static const char *c_name(const BoundFunction *function) {
    return function->function->declared.name;
}

static const char *index_of(const Slot *slot) {
    return slot ? c_number(slot->index) : "CB_NONE";
}

static const char *destroyer_of(const BoundFunction *function) {
    return function && function->is_destroyer ? format("&destroyer_%s", c_name(function)) : "NULL";
}

static void emit_destroyer(Text *script, const BoundFunction *function) {
    List arguments = {0};
    const Slot *stream = function->safe->stream, *ended = function->ended;
    List parameters = parameter_slots(function);
    EACH(Slot, slot, parameters) {
        bool by_pointer = slot->shape == SHAPE_CLEARED || slot->shape == SHAPE_IN_PLACE;
        const Type *c_type = slot->parameter->type;
        const char *type = type_declare(by_pointer ? type_resolve(c_type)->target : c_type, "");
        const char *value = format("(%s)arguments[%d]", type, slot->index);
        list_add(&arguments, by_pointer ? format("&(%s){%s}", type, value) : value);
    }
    MACRO(script, "destroyer", c_name(function), c_prototype(function),
          format("(%s)%s", joined(&arguments, ", "), c_status_member(function)),
          ended->resource_type->descriptor, index_of(ended), index_of(stream),
          destroyer_of(function->like), c_bool(function->returns_status),
          stream ? format("&%s", stream->type->descriptor) : "NULL", index_of(ended->span),
          index_of(ended->references));
}

static const char *owner_type_of(const BoundType *type) {
    return type->library ? type->c_names.items[0] : "host_memory";
}

static const char *size_term(const List *size, size_t index) {
    const Slot *term = index < size->count ? size->items[index] : NULL;
    return term && term->index < 0 ? format("CB_OUTPUT_0 + %d", term->position) : index_of(term);
}

static const char *type_of(const Slot *slot) {
    return slot ? format("&%s", slot->type->descriptor) : "NULL";
}

static void emit_product(Text *rows, const Slot *slot) {
    const Ownership *ownership = slot->ownership;
    List arguments = {0};
    EACH(Slot, argument, ownership->arguments) {
        list_add(&arguments, argument == slot ? "CB_ITSELF" : index_of(argument));
    }

    MACRO(rows, "product", owner_type_of(slot->resource_type), destroyer_of(ownership->destroy),
          slot->position < 0 ? format("CB_NONE, %d", slot->index)
                             : format("%d, CB_NONE", slot->position),
          arguments.count ? joined(&arguments, ", ") : "0", index_of(ownership->parent),
          index_of(ownership->holds_like),
          format("%s, %s", size_term(&ownership->size, 0), size_term(&ownership->size, 1)),
          c_bool(ownership->unless_lent), c_bool(ownership->is_shared), type_of(ownership->parent));
}

static void emit_argument(Text *rows, const SafeArgument *argument) {
    static const char *const sources[] = {
        [FROM_CALLER] = "CALLER",       [FROM_LENGTH] = "LENGTH", [FROM_SIZE] = "SIZE",
        [FROM_TEXT_ROOM] = "TEXT_ROOM", [FROM_TOTAL] = "TOTAL",   [FROM_COUNTER] = "COUNTER",
        [FROM_SIZER] = "SIZER"};
    const Slot *slot = argument->slot;
    const char *own = argument->index < 0 ? "CB_NONE" : c_number(argument->index);
    const char *other = argument->source == FROM_CALLER      ? own
                        : argument->source == FROM_TOTAL     ? c_number(slot->position)
                        : argument->source == FROM_TEXT_ROOM ? "CB_NONE"
                                                             : index_of(argument->other);
    MACRO(rows, "safe_argument", slot->name, sources[argument->source], other, own,
          index_of(argument->count), c_bool(slot->usage & USE_NULLABLE),
          argument->sizer ? format("&%s", c_function(argument->sizer)) : "NULL");
}

static void emit_reshaping(Text *script, Text *details, const SafeFunction *safe) {
    const char *name = c_name(safe->function);
    Text arguments = {0}, results = {0};
    EACH(SafeArgument, argument, safe->arguments) {
        emit_argument(&arguments, argument);
    }
    EACH(SafeResult, result, safe->results) {
        int position = result->slot->position;
        MACRO(&results, "safe_result", position < 0 ? "CB_NONE" : c_number(position),
              result->count ? c_number(result->count->position) : "CB_NONE",
              c_bool(result->is_text));
    }
    MACRO(script, "reshaper", name);
    if (safe->arguments.count) {
        MACRO_AROUND(details, &arguments, "safe_rows", "argument");
        MACRO(details, "detail", "argument_count", c_number((long)safe->arguments.count));
    }
    if (safe->trims_result)
        MACRO(details, "detail", "trims_result", "true");
    if (safe->trims_result && safe->results.count) {
        MACRO_AROUND(details, &results, "safe_rows", "result");
        MACRO(details, "detail", "result_count", c_number((long)safe->results.count));
    }
}

static void emit_lifetimes(Text *details, const BoundFunction *function) {
    Text products = {0};
    int product_count = 0;
    const Slot *holder = function->safe->holder, *lent = function->safe->lent;
    EACH(Slot, slot, function->slots) {
        if (makes_owner(slot))
            emit_product(&products, slot);
        product_count += makes_owner(slot);
    }
    if (product_count) {
        MACRO_AROUND(details, &products, "product_rows");
        MACRO(details, "detail", "product_count", c_number(product_count));
    }
    if (function->is_destroyer)
        MACRO(details, "detail", "destroyer", destroyer_of(function));
    if (holder)
        MACRO(details, "holding", type_of(holder), index_of(holder),
              index_of(function->safe->held_under), c_bool(function->safe->replaces));
    MACRO(details, "loan", type_of(lent), index_of(lent), index_of(lent ? lent->lent_to : NULL));
}

static void emit_function(Text *script, const BoundFunction *function) {
    const SafeFunction *safe = function->safe;
    Text details = {0};
    List parameters = {0};
    int required = 0, positional = 0;
    EACH(SafeArgument, parameter, safe->parameters) {
        list_add(&parameters, joined(&parameter->keywords, "|"));
        required += !parameter->is_optional;
        positional += !parameter->is_keyword_only;
    }
    if (safe->is_reshaped)
        emit_reshaping(script, &details, safe);
    else
        MACRO(script, "forwarder", c_name(function));
    emit_lifetimes(&details, function);
    MACRO_AROUND(script, &details, "safe_function", c_name(function), joined(&parameters, " "),
                 c_number((long)parameters.count), c_number(required), c_number(positional),
                 c_string(safe_docstring(safe)));
}

static void declare_used(Text *script, const Library *used) {
    EACH(BoundType, type, used->types) {
        if (has_owners(type))
            MACRO(script, "extern", "cb_owner_type", format("owners_of_%s", owner_type_of(type)));
    }
    EACH(BoundFunction, function, used->functions) {
        if (function->is_destroyer)
            MACRO(script, "extern", "cb_destroyer", format("destroyer_%s", c_name(function)));
    }
}

void emit_safe(Text *script, const Library *library) {
    Text kinds = {0}, functions = {0};
    bool has_host_memory = false;
    MACRO(script, "safe_file", library->name);
    EACH(Library, used, library->uses) {
        declare_used(script, used);
    }
    /* Emit `like(X)` destroyers last: they refer to X's table. */
    for (int is_like = 0; is_like <= 1; is_like++) {
        EACH(BoundFunction, function, library->functions) {
            if (function->is_destroyer && (function->like != NULL) == is_like)
                emit_destroyer(script, function);
        }
    }
    EACH(BoundFunction, function, library->functions) {
        EACH(Slot, slot, function->slots) {
            has_host_memory |= makes_owner(slot) && !slot->resource_type->library;
        }
    }
    if (has_host_memory)
        MACRO(script, "owner_type", "host_memory", "cb_host_memory", "NULL", "false", "false");
    EACH(BoundType, type, library->types) {
        if (!has_owners(type))
            continue;
        MACRO(script, "owner_type", owner_type_of(type), type->descriptor,
              destroyer_of(type->destroy), c_bool(type->is_explicit), c_bool(type->holds));
        MACRO(&kinds, "address_of", format("owners_of_%s", owner_type_of(type)));
    }
    EACH(BoundFunction, function, library->functions) {
        emit_function(script, function);
        MACRO(&functions, "address_of", format("safe_%s", c_name(function)));
    }
    MACRO_AROUND(script, &kinds, "owner_type_list");
    MACRO_AROUND(script, &functions, "safe_library", library->name);
}
