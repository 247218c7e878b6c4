/* The members of structs and the parameters of callbacks. A pointer among them needs a rule. */
#include "plan/planner.h"

#include "plan/matching.h"
#include "plan/names.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Field field;
    const BoundType *owner;
    const Rule *rule;
    Location location;
    bool is_union_arm;
} Draft;

static Draft *new_draft(Plan *plan, const BoundType *owner, const char *name, const Type *type,
                        Location location) {
    Draft *draft = NEW(Draft);
    draft->field = (Field){.name = name, .python_name = python_identifier(name), .c_type = type};
    draft->owner = owner;
    draft->rule = type_rule(plan, owner, name);
    draft->location = location;
    return draft;
}

/* The members of an anonymous struct or union are the parent's own. */
static void draft_members(Plan *plan, const BoundType *owner, const Record *record,
                          int64_t bit_offset, List *drafts) {
    EACH(Member, member, record->members) {
        const Type *resolved = type_resolve(member->type);
        if (!member->name && resolved->kind == TYPE_RECORD)
            draft_members(plan, owner, resolved->record, bit_offset + member->bit_offset, drafts);
        if (!member->name)
            continue;
        Draft *draft = new_draft(plan, owner, member->name, member->type, member->location);
        draft->field.bit_offset = bit_offset + member->bit_offset;
        draft->field.bit_width = member->bit_width;
        draft->is_union_arm = record->is_union;
        list_add(drafts, draft);
    }
}

static Draft *find_draft(const List *drafts, const char *name) {
    EACH(Draft, draft, *drafts) {
        if (equal(draft->field.name, name))
            return draft;
    }
    return NULL;
}

/* The type of `name`, or of `name.member` within it. Null if there is none, or for a bit-field. */
static const Type *term_type(Plan *plan, const BoundType *owner, const List *drafts,
                             const char *term) {
    size_t length = identifier_length(term);
    const Draft *draft = find_draft(drafts, copy_bytes(term, length));
    if (!draft || draft->field.bit_width || !term[length])
        return draft && !draft->field.bit_width ? draft->field.c_type : NULL;
    const Type *outer = type_resolve(draft->field.c_type);
    List inner = {0};
    if (term[length] == '.' && outer->kind == TYPE_RECORD)
        draft_members(plan, owner, outer->record, 0, &inner);
    return term_type(plan, owner, &inner, term + length + 1);
}

static const char *take_item_size(Plan *plan, const List *drafts, Draft *draft) {
    const char *name = draft->field.item_size = word_argument(draft->rule, WORD_IN_ITEMS_OF, 0);
    const Type *c_type = name ? term_type(plan, draft->owner, drafts, name) : NULL;
    const BoundType *type = c_type ? value_type(plan, c_type) : NULL;
    draft->field.is_item_size_of_handle = type && type->kind == KIND_OPAQUE;
    if (name && (!has_word(draft->rule, WORD_PITCHED) ||
                 (!is_count(type) && !draft->field.is_item_size_of_handle)))
        return format("'in_items_of' needs 'pitched', and an integer or a handle '%s'", name);
    return NULL;
}

static const char *take_extent(Plan *plan, const List *drafts, Draft *draft, WordId word) {
    const char *term;
    for (size_t i = 0; (term = word_argument(draft->rule, word, i)); i++) {
        const Type *other = term_type(plan, draft->owner, drafts, term);
        bool is_number = *term && !term[strspn(term, "0123456789")];
        if (!is_number && (!other || !is_count(value_type(plan, other))))
            return format("there is no integer '%s' beside it", term);
        list_add(&draft->field.extent, term);
    }
    if (word == WORD_PITCHED && draft->field.extent.count && draft->field.extent.count < 5)
        return "a member is 'pitched' by 5 or 8 terms";
    return take_item_size(plan, drafts, draft);
}

static BoundType *member_value_type(Plan *plan, BoundType *owner, const Field *field,
                                    const Type *type) {
    const Type *resolved = type_resolve(type);
    BoundType *bound = value_type(plan, type);
    if (!bound && type == field->c_type && resolved->kind == TYPE_RECORD &&
        resolved->record->is_complete) {
        const char *name = format("%s_%s", (char *)owner->c_names.items[0], field->name);
        bound = add_unnamed_type(plan, owner->library, KIND_STRUCT, name, resolved->record);
        bound->record = resolved->record;
        bound->definition =
            format("__typeof__(((%s *)0)->%s) %s", owner->c_name, field->name, bound->c_name);
    }
    if (bound && bound->kind == KIND_STRUCT)
        plan_struct(plan, bound);
    return bound;
}

/* Null unless the field is an array. The lengths of the arrays around it become the extent. */
static const Type *innermost_array(Field *field) {
    const Type *array = type_resolve(field->c_type);
    if (array->kind != TYPE_ARRAY)
        return NULL;
    for (; array->length > 0 && type_resolve(array->target)->kind == TYPE_ARRAY;
         array = type_resolve(array->target))
        list_add(&field->extent, format("%lld", (long long)array->length));
    return array;
}

/* The core reads a bit-field as 64 bits from a byte boundary, which can be 7 bits before it. */
enum {
    WIDEST_BIT_FIELD = 57
};

static const char *take_touched(Plan *plan, const List *drafts, Draft *draft) {
    return take_extent(plan, drafts, draft,
                       has_word(draft->rule, WORD_BYTES) ? WORD_BYTES : WORD_PITCHED);
}

/* A device pointer, or a struct with one pointer in it, whose size the members around it give. */
static const char *plan_touched_member(Plan *plan, const List *drafts, Draft *draft) {
    const Field *field = &draft->field;
    bool has_pointer = field->type->kind == KIND_STRUCT && !field->type->is_portable;
    if (field->form != FORM_VALUE || (!has_pointer && field->type->protocol != PROTOCOL_ARRAY))
        return "only a pointer, or a struct that holds one, has an extent";
    const char *misfit = take_touched(plan, drafts, draft);
    return misfit ? misfit
                  : word_misfit(draft->rule, WORDS(WORD_IN, WORD_INOUT, WORD_BYTES, WORD_PITCHED,
                                                   WORD_IN_ITEMS_OF, WORD_WHEN));
}

static const char *plan_value_member(Plan *plan, BoundType *owner, const List *drafts,
                                     Draft *draft) {
    Field *field = &draft->field;
    const Type *row = innermost_array(field), *item = row ? row->target : field->c_type;
    bool has_addresses = row && has_word(draft->rule, WORD_ADDRESS) &&
                         item_type(plan, item) == named_type(plan, "address");
    field->type =
        has_addresses ? item_type(plan, item) : member_value_type(plan, owner, field, item);
    field->form = field->bit_width              ? FORM_BITS
                  : !row                        ? FORM_VALUE
                  : is_byte(type_resolve(item)) ? FORM_BYTES
                                                : FORM_ARRAY;
    if (!field->type || field->bit_width > WIDEST_BIT_FIELD ||
        (row && (row->length <= 0 || field->type->has_lists || field->type->has_callback ||
                 field->type->kind == KIND_CALLBACK)))
        return "no rule can express its type";
    if (has_addresses)
        return word_misfit(draft->rule, WORDS(WORD_ADDRESS));
    if (has_any_word(draft->rule, WORDS(WORD_BYTES, WORD_PITCHED)))
        return plan_touched_member(plan, drafts, draft);
    if (draft->is_union_arm && (field->type->has_lists || field->type->has_callback) &&
        !has_word(draft->rule, WORD_WHEN))
        return "it has pointers that are followed, so its rule must say 'when' this arm is in use";
    if (field->form == FORM_BYTES && !field->extent.count && has_word(draft->rule, WORD_TEXT)) {
        field->usage |= USE_TEXT;
        return word_misfit(draft->rule, WORDS(WORD_WHEN, WORD_TEXT));
    }
    return word_misfit(draft->rule,
                       field->form == FORM_BYTES ? WORDS(WORD_WHEN, WORD_HEX) : WORDS(WORD_WHEN));
}

static const char *plan_callback_member(Plan *plan, const List *drafts, Draft *draft) {
    const char *name = word_argument(draft->rule, WORD_CALLBACK, 0);
    Draft *context = name ? find_draft(drafts, name) : NULL;
    BoundType *type = draft->field.type = value_type(plan, draft->field.c_type);
    if (type)
        plan_callback(plan, type);
    if (!context || item_type(plan, context->field.c_type) != named_type(plan, "address"))
        return "its rule must name, in 'callback', the void * member that goes with it";
    if (!type || !type->is_callable)
        return "its type is left out";
    draft->field.form = FORM_CALLBACK;
    list_add(&draft->field.extent, name);
    return word_misfit(draft->rule, WORDS(WORD_CALLBACK));
}

/* The list of sizes becomes the second term of the extent. */
static const char *take_sizes(Plan *plan, const List *drafts, Draft *draft) {
    bool writes = has_word(draft->rule, WORD_WRITES_EACH);
    const char *name = word_argument(draft->rule, writes ? WORD_WRITES_EACH : WORD_READS_EACH, 0);
    if (!name)
        return NULL;
    const Draft *sizes = find_draft(drafts, name);
    const Type *size = sizes ? pointee_of(plan, sizes->field.c_type) : NULL;
    const BoundType *item = draft->field.type;
    if (!size || value_type(plan, size) != named_type(plan, "uint64") ||
        !draft->field.extent.count ||
        (item->kind != KIND_ADDRESS && item->protocol != PROTOCOL_ARRAY))
        return format("it is no counted list of pointers, or '%s' is no list of sizes", name);
    draft->field.usage |= writes ? USE_WRITTEN : 0;
    list_add(&draft->field.extent, name);
    return NULL;
}

static const char *plan_pointer_member(Plan *plan, const List *drafts, Draft *draft,
                                       const Type *pointee) {
    Field *field = &draft->field;
    const Rule *rule = draft->rule;
    const char *misfit = direction_misfit(rule, pointee);
    if (misfit)
        return misfit;
    field->type = named_type(plan, "address");
    if (has_word(rule, WORD_KERNEL_PARAMS) || has_word(rule, WORD_LAUNCH_EXTRA)) {
        field->form = has_word(rule, WORD_KERNEL_PARAMS) ? FORM_KERNEL_PARAMS : FORM_LAUNCH_EXTRA;
        return item_type(plan, pointee) != field->type
                   ? "it is not a void **"
                   : word_misfit(
                         rule, WORDS(WORD_IN, WORD_UNCONST, WORD_KERNEL_PARAMS, WORD_LAUNCH_EXTRA));
    }
    const char *handle = word_argument(rule, WORD_AS, 0);
    if (handle && (!(field->type = named_type(plan, handle)) ||
                   (field->type->kind != KIND_OPAQUE && field->type->protocol != PROTOCOL_ARRAY)))
        return format("it cannot stand for a %s", handle);
    if (field->type->kind == KIND_OPAQUE) {
        field->form = FORM_HANDLE_ADDRESS;
        return word_misfit(rule, WORDS(WORD_IN, WORD_UNCONST, WORD_AS, WORD_WHEN));
    }
    if (has_word(rule, WORD_ADDRESS) || has_word(rule, WORD_BYTES) ||
        has_word(rule, WORD_PITCHED)) {
        field->form = FORM_BUFFER;
        misfit = take_touched(plan, drafts, draft);
        return misfit ? misfit
                      : word_misfit(rule, WORDS(WORD_IN, WORD_INOUT, WORD_UNCONST, WORD_ADDRESS,
                                                WORD_BYTES, WORD_PITCHED, WORD_IN_ITEMS_OF,
                                                WORD_DEVICE, WORD_AS, WORD_WHEN));
    }
    field->form = FORM_LIST;
    field->usage |= has_word(rule, WORD_OUT) ? USE_OUTPUT : 0;
    if (!(field->type = is_string(pointee) ? NULL : item_type(plan, pointee)) ||
        !(has_word(rule, WORD_COUNT) || has_word(rule, WORD_OR_ONE)))
        return "its rule does not say how much it points at";
    if (!(misfit = take_extent(plan, drafts, draft, WORD_COUNT)))
        misfit = take_sizes(plan, drafts, draft);
    return misfit ? misfit
                  : word_misfit(rule,
                                WORDS(WORD_IN, WORD_OUT, WORD_INOUT, WORD_UNCONST, WORD_COUNT,
                                      WORD_NULLABLE, WORD_OR_ONE, WORD_OR_ADDRESS, WORD_READS_EACH,
                                      WORD_WRITES_EACH, WORD_DEVICE, WORD_WHEN));
}

static const char *take_selector(Plan *plan, const List *drafts, Draft *draft) {
    Field *field = &draft->field;
    field->selector = word_argument(draft->rule, WORD_WHEN, 0);
    field->selected = word_argument(draft->rule, WORD_WHEN, 1);
    field->selected_too = word_argument(draft->rule, WORD_WHEN, 2);
    if (field->selected_too && !map_get(&plan->enumerators, field->selected_too))
        return format("there is no enumerator %s", field->selected_too);
    const Draft *selector = field->selector ? find_draft(drafts, field->selector) : NULL;
    if (field->selector && (!selector || type_resolve(selector->field.c_type)->kind != TYPE_ENUM))
        return format("there is no enum '%s' beside it", field->selector);
    if (field->selector && !map_get(&plan->enumerators, field->selected))
        return format("there is no enumerator %s", field->selected);
    return NULL;
}

static const char *plan_member(Plan *plan, BoundType *owner, const List *drafts, Draft *draft) {
    Field *field = &draft->field;
    const Type *pointee = pointee_of(plan, field->c_type);
    field->usage = usage_of(draft->rule);
    if (callback_signature(field->c_type))
        return plan_callback_member(plan, drafts, draft);
    for (size_t i = 0; pointee && i < drafts->count; i++) {
        const Draft *other = drafts->items[i];
        const char *context = word_argument(other->rule, WORD_CALLBACK, 0);
        if (context && equal(context, field->name)) {
            field->form = FORM_CONTEXT;
            field->type = named_type(plan, "address");
            list_add(&field->extent, other->field.name);
            return word_misfit(draft->rule, WORDS(WORD_CONTEXT));
        }
    }
    const char *misfit = pointee ? plan_pointer_member(plan, drafts, draft, pointee)
                                 : plan_value_member(plan, owner, drafts, draft);
    return misfit ? misfit : take_selector(plan, drafts, draft);
}

static const char *plan_callback_parameter(Plan *plan, const List *drafts, Draft *draft);

typedef struct {
    BoundType *owner;
    const List *drafts;
    Draft *draft;
} DraftTrial;

static const char *try_on_draft(Plan *plan, const Rule *rule, void *context) {
    const DraftTrial *trial = context;
    Draft copy = *trial->draft;
    copy.rule = rule;
    if (trial->owner->kind == KIND_CALLBACK)
        return plan_callback_parameter(plan, trial->drafts, &copy);
    return has_word(rule, WORD_OMIT) ? NULL : plan_member(plan, trial->owner, trial->drafts, &copy);
}

/* Callbacks come first, because the context that their rule names needs none of its own. */
static void choose_rules(Plan *plan, BoundType *owner, const List *drafts) {
    DraftTrial trial = {owner, drafts, NULL};
    Query query = {.subject.owners = owner->c_names, .trial = try_on_draft, .context = &trial};
    EACH(Draft, draft, *drafts) {
        list_add(&query.siblings, draft->field.name);
    }
    for (int pass = 0; pass < 2; pass++) {
        EACH(Draft, draft, *drafts) {
            if ((callback_signature(draft->field.c_type) != NULL) == pass)
                continue;
            trial.draft = draft;
            query.subject.part = draft->field.name;
            query.subject.type = type_declare(draft->field.c_type, "");
            draft->rule = choose_rule(plan, &query);
        }
    }
}

static void report_field(Plan *plan, const BoundType *owner, const Draft *draft,
                         const char *outcome, const char *misfit) {
    const char *name = owner->c_names.items[0];
    Problem *problem =
        add_problem(plan, draft->location, name, "%s.%s %s: %s%s", name, draft->field.name, outcome,
                    misfit, rule_origin(plan, draft->rule, name, draft->field.name));
    problem->kind = draft->is_union_arm ? PROBLEM_UNION_ARM : PROBLEM_MEMBER;
    problem->part = draft->field.name;
    problem->type = owner;
    problem->field = &draft->field;
    plan->left_out_count++;
}

static const char *struct_misfit(BoundType *type) {
    const char *name;
    for (size_t i = 1; (name = word_argument(type->rule, WORD_MAKER, i)); i++)
        list_add(&type->maker_parameters, python_identifier(name));
    if (type->maker_parameters.count && type->maker_parameters.count != type->fields.count)
        return "its maker needs a parameter for each member";
    type->maker = word_argument(type->rule, WORD_MAKER, 0);
    if (!has_word(type->rule, WORD_DIMENSIONS))
        return NULL;
    EACH(Field, field, type->fields) {
        if (field->form != FORM_VALUE || field->type->kind != KIND_INTEGER)
            return "'dimensions' is for a struct of integers";
    }
    type->is_dimensions = type->starts_at_one = true;
    return NULL;
}

void plan_struct(Plan *plan, BoundType *type) {
    if (type->is_planned)
        return;
    type->is_planned = type->is_portable = true;
    List drafts = {0};
    draft_members(plan, type, type->record, 0, &drafts);
    choose_rules(plan, type, &drafts);
    EACH(Draft, draft, drafts) {
        const Field *field = &draft->field;
        if (has_word(draft->rule, WORD_OMIT)) {
            type->is_portable = false;
            plan->left_out_count++;
            continue;
        }
        const char *misfit = plan_member(plan, type, &drafts, draft);
        type->is_portable &= !misfit && field->form <= FORM_BYTES && field->type->is_portable;
        if (misfit) {
            report_field(plan, type, draft, "is left out", misfit);
            continue;
        }
        type->has_lists |= field->form == FORM_LIST || field->type->has_lists;
        type->has_callback |= field->form == FORM_CALLBACK || field->type->has_callback;
        type->starts_at_one |=
            field->form == FORM_VALUE && field->type->is_dimensions && !draft->is_union_arm;
        list_add(&type->fields, field);
    }
    const char *misfit = struct_misfit(type);
    if (misfit)
        add_problem(plan, type->rule->location, type->name, "the rule for %s is ignored: %s",
                    type->name, misfit);
}

static const char *plan_callback_parameter(Plan *plan, const List *drafts, Draft *draft) {
    Field *field = &draft->field;
    const Type *pointee =
        is_string(field->c_type) && !draft->rule ? NULL : pointee_of(plan, field->c_type);
    field->type = item_type(plan, field->c_type);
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

/* The core's CB_MOST_CALLBACK_ARGUMENTS. */
enum {
    MOST_CALLBACK_PARAMETERS = 8
};

void plan_callback(Plan *plan, BoundType *type) {
    if (type->is_planned)
        return;
    type->is_planned = true;
    const Signature *signature = type->signature;
    bool is_void = type_resolve(signature->result)->kind == TYPE_VOID;
    type->result = is_void ? NULL : value_type(plan, signature->result);
    const Rule *rule = type->rule ? type->rule : type_rule(plan, type, NULL);
    const char *answer = word_argument(rule, WORD_STOPS_WITH, 0);
    type->stopping_answer = answer ? strtol(answer, NULL, 10) : 0;
    type->is_callable = !signature->variadic &&
                        signature->parameters.count <= MOST_CALLBACK_PARAMETERS &&
                        (is_void || (type->result && type->result->kind != KIND_STRUCT));
    List drafts = {0};
    EACH(Parameter, parameter, signature->parameters) {
        list_add(&drafts, new_draft(plan, type, parameter_name(parameter, parameter_index),
                                    parameter->type, parameter->location));
    }
    choose_rules(plan, type, &drafts);
    EACH(Draft, draft, drafts) {
        const char *misfit = plan_callback_parameter(plan, &drafts, draft);
        if (!misfit && draft->field.by_pointer &&
            declares_several_items(signature->parameters.items[draft_index]))
            misfit = "it is declared as an array, and its rule passes only the first item";
        if (misfit)
            report_field(plan, type, draft, "keeps this callback type from being used", misfit);
        type->is_callable &= !misfit;
        list_add(&type->fields, &draft->field);
    }
}
