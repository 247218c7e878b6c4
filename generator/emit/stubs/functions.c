/* A function whose output has a chosen type gets an overload for each such type. */
#include "emit/stubs/definitions.h"

#include "emit/emit.h"
#include "emit/stubs/annotations.h"
#include "plan/names.h"
#include "support/memory.h"

/* The enumerators that give an output one type. A zeroed Overload narrows nothing. */
typedef struct {
    const Slot *selector, *output;
    List enumerators; /* char */
    const char *gives;
} Overload;

typedef const char *ChoiceAnnotation(const Choice *choice);

static void add_overloads(List *overloads, const Slot *output, ChoiceAnnotation *annotate) {
    const BoundType *selector = output->partner->type;
    Map by_type = {0};
    EACH(Choice, choice, selector->choices) {
        const char *gives = annotate(choice);
        if (!gives)
            continue;
        Overload *overload = map_get(&by_type, gives);
        if (!overload) {
            map_put(&by_type, gives, overload = NEW(Overload));
            *overload = (Overload){.selector = output->partner, .output = output, .gives = gives};
            list_add(overloads, overload);
        }
        list_add(&overload->enumerators,
                 format("%s.%s", selector->name,
                        (char *)python_enumerator_names(selector, choice->key).items[0]));
    }
    if (overloads->count == 1)
        overloads->count = 0;
}

static List overloads_of(const BoundFunction *function, ChoiceAnnotation *annotate) {
    List overloads = {0};
    EACH(Slot, slot, function->slots) {
        if (slot->shape == SHAPE_OUT_CHOSEN && !overloads.count)
            add_overloads(&overloads, slot, annotate);
    }
    list_add(&overloads, NEW(Overload));
    return overloads;
}

static const char *narrowed(const char *annotation, const Slot *slot, const Overload *overload) {
    return slot == overload->selector ? format("Literal[%s]", joined(&overload->enumerators, ", "))
                                      : annotation;
}

static const char *bare_result(const List *outputs) {
    if (outputs->count > 1)
        return format("tuple[%s]", joined(outputs, ", "));
    return outputs->count ? outputs->items[0] : "None";
}

static const char *status_signature(Text *parameters, const BoundFunction *function,
                                    const Overload *overload) {
    const Library *library = function->library;
    List outputs = {0};
    if (!function->is_bare)
        list_add(&outputs, library->status->name);

    EACH(Slot, slot, function->slots) {
        if (slot->index >= 0)
            MACRO(parameters, "stub_parameter", slot->keywords.items[0],
                  narrowed(taken_by_slot(slot), slot, overload),
                  !slot->is_optional            ? ""
                  : slot->shape == SHAPE_MEMBER ? "..."
                                                : "0");
        if (slot->position >= 0)
            list_add(&outputs, slot == overload->output ? overload->gives : given_by_slot(slot));
    }
    return function->is_bare ? bare_result(&outputs) : format("tuple[%s]", joined(&outputs, ", "));
}

/* A callback's data has a type variable, which None does not fit. */
static const char *safe_default(const SafeArgument *parameter) {
    if (!parameter->is_optional)
        return "";
    if (parameter->slot->is_flag)
        return "False";
    return parameter->slot->shape == SHAPE_CONTEXT ? "..." : "None";
}

static const char *safe_signature(Text *parameters, const BoundFunction *function,
                                  const Overload *overload) {
    const SafeFunction *safe = function->safe;
    bool is_positional = true;
    EACH(SafeArgument, parameter, safe->parameters) {
        if (is_positional && parameter->is_keyword_only)
            MACRO(parameters, "stub_keywords_only");
        is_positional = !parameter->is_keyword_only;
        MACRO(parameters, "stub_parameter", parameter->keywords.items[0],
              narrowed(taken_by_safe_parameter(parameter), parameter->slot, overload),
              safe_default(parameter));
    }
    List outputs = {0};
    EACH(SafeResult, result, safe->results) {
        bool is_narrowed = overload->output && result->slot == overload->output;
        list_add(&outputs, is_narrowed ? overload->gives : given_by_safe_result(result));
    }
    return safe->answers ? "bool" : bare_result(&outputs);
}

/* Emits the parameters, and gives the result's type. */
typedef const char *SignatureWriter(Text *parameters, const BoundFunction *function,
                                    const Overload *overload);

static void emit_overloads(Text *script, const BoundFunction *function, const char *name,
                           SignatureWriter *signature, ChoiceAnnotation *annotate) {
    const Declaration *declared = &function->function->declared;
    List overloads = overloads_of(function, annotate);
    EACH(Overload, overload, overloads) {
        Text parameters = {0};
        const char *result = signature(&parameters, function, overload);
        MACRO_AROUND(script, &parameters, "stub_function", name, c_bool(overloads.count > 1),
                     declared->deprecated ? declared->name : "", result);
    }
}

void emit_function_stub(Text *script, const BoundFunction *function) {
    emit_overloads(script, function, function->name, status_signature, given_by_choice);
}

void emit_safe_function_stub(Text *script, const BoundFunction *function) {
    emit_overloads(script, function, function->function->declared.name, safe_signature,
                   safely_given_by_choice);
}
