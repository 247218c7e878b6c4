/* The parameters of callbacks. A pointer among them needs a rule. */
#include "plan/drafts.h"

#include "plan/matching.h"
#include "plan/names.h"
#include "support/text.h"

#include <stdlib.h>

/* The core's CB_MOST_CALLBACK_ARGUMENTS. */
enum {
    MOST_CALLBACK_PARAMETERS = 64
};

/* The library has a function that gives the context, from this parameter. */
static const char *take_context_function(Plan *plan, Draft *draft, const char *name) {
    Field *field = &draft->field;
    EACH(Function, function, plan->api->functions) {
        const Signature *signature = function->signature;
        if (equal(function->declared.name, name) && signature->parameters.count == 1 &&
            field->type && field->type->kind == KIND_OPAQUE &&
            value_type(plan, ((Parameter *)signature->parameters.items[0])->type) == field->type &&
            item_type(plan, signature->result) == named_type(plan, "address"))
            field->context_from = function->symbol;
    }
    return field->context_from ? word_misfit(draft->rule, WORDS(WORD_CONTEXT))
                               : format("%s is no function that gives a void * for it", name);
}

static const char *take_list(Plan *plan, const List *drafts, Draft *draft, const Type *item) {
    const Type *letter = has_word(draft->rule, WORD_TEXT) ? pointee_of(plan, item) : NULL;
    draft->field.form = FORM_LIST;
    draft->field.type = letter && is_byte(type_resolve(letter)) ? named_type(plan, "string")
                                                                : item_type(plan, item);
    return draft->field.type ? take_extent(plan, drafts, draft, WORD_COUNT)
                             : "no rule can express its items";
}

static const char *plan_callback_parameter(Plan *plan, BoundType *owner, const List *drafts,
                                           Draft *draft) {
    (void)owner;
    Field *field = &draft->field;
    bool is_text = is_string(field->c_type) && !word_misfit(draft->rule, WORDS(WORD_TEXT));
    const Type *pointee = pointee_of(plan, field->c_type);
    field->type = item_type(plan, field->c_type);
    if (is_text)
        return NULL;
    if (word_argument(draft->rule, WORD_CONTEXT, 0))
        return take_context_function(plan, draft, word_argument(draft->rule, WORD_CONTEXT, 0));
    if (!pointee)
        return field->type ? word_misfit(draft->rule, WORDS(NO_WORD))
                           : "no rule can express its type";
    if (has_word(draft->rule, WORD_CONTEXT)) {
        field->form = FORM_CONTEXT;
        return field->type == named_type(plan, "address")
                   ? word_misfit(draft->rule, WORDS(WORD_CONTEXT))
                   : "it is not a void *";
    }
    const char *misfit = direction_misfit(draft->rule, pointee);
    if (!misfit && has_word(draft->rule, WORD_COUNT))
        return (misfit =
                    word_misfit(draft->rule, WORDS(WORD_IN, WORD_UNCONST, WORD_COUNT, WORD_TEXT)))
                   ? misfit
                   : take_list(plan, drafts, draft, pointee);
    if (misfit ||
        (misfit = word_misfit(draft->rule, WORDS(WORD_IN, WORD_UNCONST, WORD_ADDRESS, WORD_BYTES))))
        return misfit;
    if (has_word(draft->rule, WORD_BYTES)) {
        field->form = FORM_BYTES;
        return take_extent(plan, drafts, draft, WORD_BYTES);
    }
    field->by_pointer = !has_word(draft->rule, WORD_ADDRESS);
    field->type = field->by_pointer ? value_type(plan, pointee) : named_type(plan, "address");
    return field->type ? NULL : "its rule does not say what it points at";
}

void plan_callback(Plan *plan, BoundType *type) {
    if (type->is_planned)
        return;
    type->is_planned = true;
    const Signature *signature = type->signature;
    bool is_void = type_resolve(signature->result)->kind == TYPE_VOID;
    type->result = is_void ? NULL : value_type(plan, signature->result);
    const Rule *rule = type->rule ? type->rule : type_rule(plan, type, NULL);
    if (has_word(rule, WORD_OMIT))
        return;
    const char *answer = word_argument(rule, WORD_STOPS_WITH, 0);
    type->stopping_answer = answer ? strtol(answer, NULL, 10) : 0;
    type->is_callable =
        !signature->variadic && signature->parameters.count <= MOST_CALLBACK_PARAMETERS &&
        (is_void || (type->result && type_resolve(signature->result)->kind != TYPE_RECORD));
    List drafts = {0};
    EACH(Parameter, parameter, signature->parameters) {
        list_add(&drafts, new_draft(plan, type, parameter_name(parameter, parameter_index),
                                    parameter->type, parameter->location));
    }
    choose_rules(plan, type, &drafts, plan_callback_parameter);
    EACH(Draft, draft, drafts) {
        const char *misfit = plan_callback_parameter(plan, type, &drafts, draft);
        if (!misfit && draft->field.by_pointer &&
            declares_several_items(signature->parameters.items[draft_index]))
            misfit = "it is declared as an array, and its rule passes only the first item";
        misfit = misfit ? misfit : callback_string_misfit(plan, &drafts, draft);
        if (misfit)
            report_field(plan, type, draft, "keeps this callback type from being used", misfit);
        type->is_callable &= !misfit;
        list_add(&type->fields, &draft->field);
    }
}

BoundType *sibling_callback(Plan *plan, const BoundType *type, const char *owner, const char *part,
                            int token_offset) {
    const char *name = format("%s_%s_shared", owner, part);
    BoundType *copy = add_unnamed_type(plan, type->library, KIND_CALLBACK, name, name);
    BoundType names = *copy;
    *copy = *type;
    copy->name = names.name;
    copy->descriptor = names.descriptor;
    copy->c_names = names.c_names;
    copy->aliases = (List){0};
    copy->definition = NULL;
    copy->token_offset = token_offset;
    copy->shares_context = true;
    return copy;
}

BoundType *callback_type(Plan *plan, Library *library, const Type *c_type, const char *name) {
    BoundType *type = value_type(plan, c_type);
    if (!type && !(type = named_type(plan, address_key(c_type)))) {
        type = add_unnamed_type(plan, library, KIND_CALLBACK, name, c_type);
        type->signature = callback_signature(c_type);
        type->definition = type_declare(c_type, type->c_name);
    }
    plan_callback(plan, type);
    return type;
}
