/* The members of structs. A pointer among them needs a rule. */
#include "plan/drafts.h"

#include "plan/matching.h"
#include "plan/names.h"
#include "support/text.h"

static BoundType *member_value_type(Plan *plan, BoundType *owner, const Field *field,
                                    const Type *type) {
    const Type *resolved = type_resolve(type);
    BoundType *bound = value_type(plan, type);
    if (!bound && resolved->kind == TYPE_RECORD && resolved->record->is_complete) {
        const char *place = field->name;
        for (const Type *outer = field->c_type; outer != type; outer = type_resolve(outer)->target)
            place = format("%s[0]", place);
        const char *name = format("%s_%s", (char *)owner->c_names.items[0], field->name);
        bound = add_unnamed_type(plan, owner->library, KIND_STRUCT, name, resolved->record);
        bound->record = resolved->record;
        bound->definition =
            format("__typeof__(((%s *)0)->%s) %s", owner->c_name, place, bound->c_name);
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

/* An array of which only a part is in use, or which goes on past the end of its struct. */
static const char *plan_counted_array(Plan *plan, const List *drafts, Draft *draft,
                                      const Type *row) {
    Field *field = &draft->field;
    if (field->extent.count)
        return "an array of arrays has no count";
    const char *misfit = take_extent(plan, drafts, draft, WORD_COUNT);
    if (misfit)
        return misfit;
    field->filled = field->extent.items[0];
    field->extent = (List){0};
    field->is_flexible = row->length <= 0 || has_word(draft->rule, WORD_GROWS);
    if (!identifier_length(field->filled))
        return "the count of an array is a member";
    if (field->is_flexible &&
        !equal(field->name, ((Draft *)drafts->items[drafts->count - 1])->field.name))
        return "only the last member can go on past the end of the struct";
    return word_misfit(draft->rule, WORDS(WORD_COUNT, WORD_GROWS, WORD_WHEN, WORD_KEYWORD));
}

static const char *plan_preset_member(Plan *plan, Draft *draft) {
    Field *field = &draft->field;
    field->preset = word_argument(draft->rule, WORD_PRESET, 0);
    if (field->form != FORM_VALUE || !(is_count(field->type) || field->type->kind == KIND_ENUM))
        return "only an integer can be preset";
    return is_fixed(plan, field->preset)
               ? word_misfit(draft->rule, WORDS(WORD_PRESET, WORD_KEYWORD))
               : format("%s is no number, and no macro for one", field->preset);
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
        (row && (field->type->has_callback || field->type->kind == KIND_CALLBACK)))
        return "no rule can express its type";
    if (draft->is_union_arm && !has_word(draft->rule, WORD_WHEN) &&
        (field->type->follows_pointers || field->type->has_callback ||
         (has_word(draft->rule, WORD_COUNT) && field->form != FORM_BYTES)))
        return "it has pointers that are followed, so its rule must say 'when' this arm is in use";
    if (row && has_word(draft->rule, WORD_COUNT))
        return plan_counted_array(plan, drafts, draft, row);
    if (row && row->length <= 0)
        return "it is an array of no fixed length, so its rule must give its 'count'";
    if (has_addresses)
        return word_misfit(draft->rule, WORDS(WORD_ADDRESS));
    if (has_any_word(draft->rule, WORDS(WORD_BYTES, WORD_PITCHED)))
        return plan_touched_member(plan, drafts, draft);
    if (has_word(draft->rule, WORD_PRESET))
        return plan_preset_member(plan, draft);
    if (field->form == FORM_BYTES && !field->extent.count && has_word(draft->rule, WORD_TEXT)) {
        field->usage |= USE_TEXT;
        return word_misfit(draft->rule, WORDS(WORD_WHEN, WORD_KEYWORD, WORD_TEXT));
    }
    if (field->form == FORM_VALUE && field->type->protocol == PROTOCOL_ARRAY)
        return word_misfit(draft->rule, WORDS(WORD_WHEN, WORD_KEYWORD, WORD_DEVICE));
    return word_misfit(draft->rule, field->form == FORM_BYTES
                                        ? WORDS(WORD_WHEN, WORD_KEYWORD, WORD_HEX)
                                        : WORDS(WORD_WHEN, WORD_KEYWORD));
}

static const char *plan_callback_member(Plan *plan, const List *drafts, Draft *draft) {
    const char *name = word_argument(draft->rule, WORD_CALLBACK, 0);
    Draft *context = name ? find_draft(drafts, name) : NULL;
    if (!context || item_type(plan, context->field.c_type) != named_type(plan, "address"))
        return "its rule must name, in 'callback', the void * member that goes with it";
    BoundType *type = draft->field.type =
        callback_type(plan, draft->owner->library, draft->field.c_type,
                      format("%s_%s", (char *)draft->owner->c_names.items[0], draft->field.name));
    if (!type->is_callable)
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

static const char *plan_string_member(Plan *plan, Draft *draft, const Type *pointee) {
    draft->field.form = FORM_STRING;
    draft->field.type = named_type(plan, "string");
    if (draft->is_union_arm && !has_word(draft->rule, WORD_WHEN))
        return "it is followed, so its rule must say 'when' this arm is in use";
    return is_byte(type_resolve(pointee))
               ? word_misfit(draft->rule, WORDS(WORD_TEXT, WORD_IN, WORD_OUT, WORD_UNCONST,
                                                WORD_PATH, WORD_WHEN, WORD_KEYWORD))
               : "only a pointer to bytes is 'text'";
}

/* The wrapper of a function that gives this struct makes room for the items. */
static const char *plan_growing_member(Plan *plan, const List *drafts, Draft *draft,
                                       const Type *pointee) {
    Field *field = &draft->field;
    bool is_bytes = has_word(draft->rule, WORD_BYTES);
    field->form = FORM_LIST;
    field->grows = true;
    field->too_small = word_argument(draft->rule, WORD_GROWS, 0);
    field->usage |= is_bytes ? USE_AS_BYTES : 0;
    field->type = is_bytes ? named_type(plan, "uint8") : value_type(plan, pointee);
    const char *misfit = take_extent(plan, drafts, draft, is_bytes ? WORD_BYTES : WORD_COUNT);
    if (misfit)
        return misfit;
    if (!field->type || !field->extent.count || !identifier_length(field->extent.items[0]))
        return "what grows needs a count that the library updates";
    if (field->too_small && !is_constant(plan, field->too_small))
        return format("there is no status %s", field->too_small);
    return word_misfit(draft->rule, WORDS(WORD_OUT, WORD_COUNT, WORD_BYTES, WORD_GROWS));
}

/* The library points it at bytes of its own, which are copied when the call returns. */
static const char *plan_given_bytes(Plan *plan, const List *drafts, Draft *draft) {
    draft->field.form = FORM_LIST;
    draft->field.type = named_type(plan, "uint8");
    draft->field.usage |= USE_OUTPUT | USE_AS_BYTES;
    const char *misfit = take_extent(plan, drafts, draft, WORD_BYTES);
    return misfit ? misfit : word_misfit(draft->rule, WORDS(WORD_OUT, WORD_BYTES, WORD_WHEN));
}

static const char *plan_pointer_member(Plan *plan, const List *drafts, Draft *draft,
                                       const Type *pointee) {
    Field *field = &draft->field;
    const Rule *rule = draft->rule;
    if (has_word(rule, WORD_TEXT))
        return plan_string_member(plan, draft, pointee);
    if (has_word(rule, WORD_OUT) && has_word(rule, WORD_BYTES) && !has_word(rule, WORD_GROWS))
        return plan_given_bytes(plan, drafts, draft);
    const char *misfit = direction_misfit(rule, pointee);
    if (misfit)
        return misfit;
    if (has_word(rule, WORD_GROWS))
        return plan_growing_member(plan, drafts, draft, pointee);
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
    if (has_word(draft->rule, WORD_KEYWORD))
        field->python_name = word_argument(draft->rule, WORD_KEYWORD, 0);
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

static const char *struct_misfit(BoundType *type) {
    const char *name;
    for (size_t i = 1; (name = word_argument(type->rule, WORD_MAKER, i)); i++)
        list_add(&type->maker_parameters, python_identifier(name));
    if (type->maker_parameters.count && type->maker_parameters.count != type->fields.count)
        return "its maker needs a parameter for each member";
    type->maker = word_argument(type->rule, WORD_MAKER, 0);
    const char *initializer = word_argument(type->rule, WORD_PRESET, 0);
    if (initializer && !is_identifier(initializer))
        return "a struct is preset by the name of a macro";
    type->initializer = initializer;
    type->has_presets |= initializer != NULL;
    if (type->has_columns && !type->library->suffix) {
        type->has_columns = false;
        return "'columns' is for a library of 'records'";
    }
    if (!has_word(type->rule, WORD_DIMENSIONS))
        return NULL;
    EACH(Field, field, type->fields) {
        if (field->form != FORM_VALUE || field->type->kind != KIND_INTEGER)
            return "'dimensions' is for a struct of integers";
    }
    EACH(Field, field, type->fields) {
        field->preset = "1";
    }
    type->is_dimensions = type->has_presets = true;
    return NULL;
}

static void share_contexts(Plan *plan, const BoundType *type) {
    List callbacks = {0};
    EACH(Field, field, type->fields) {
        if (field->form == FORM_CALLBACK)
            list_add(&callbacks, field);
    }
    for (size_t i = 0; callbacks.count > 1 && i < callbacks.count; i++) {
        Field *field = callbacks.items[i];
        field->type =
            sibling_callback(plan, field->type, type->c_names.items[0], field->name, (int)i);
    }
}

void plan_struct(Plan *plan, BoundType *type) {
    if (type->is_planned)
        return;
    type->is_planned = type->is_portable = true;
    type->rule = type->definition ? type_rule(plan, type, NULL) : type->rule;
    type->has_columns = has_word(type->rule, WORD_COLUMNS);
    List drafts = {0};
    draft_members(plan, type, type->record, 0, &drafts);
    choose_rules(plan, type, &drafts, plan_member);
    EACH(Draft, draft, drafts) {
        Field *field = &draft->field;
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
        type->is_portable &= !field->is_flexible;
        type->follows_pointers |=
            field->form == FORM_LIST || field->form == FORM_STRING || field->type->follows_pointers;
        type->has_lists |= type->follows_pointers || field->filled || field->type->has_lists;
        type->has_callback |= field->form == FORM_CALLBACK || field->type->has_callback;
        field->has_presets =
            field->form <= FORM_ARRAY && field->type->has_presets && !draft->is_union_arm;
        type->has_presets |= field->preset || field->has_presets;
        list_add(&type->fields, field);
    }
    share_contexts(plan, type);
    const char *misfit = struct_misfit(type);
    if (misfit)
        add_problem(plan, type->rule->location, type->name, "the rule for %s is ignored: %s",
                    type->name, misfit);
}
