/* Resolves the names in a parameter's rule, once every parameter has its shape. */
#include "plan/planner.h"

#include "support/text.h"

static const char *link_sizes(Plan *plan, BoundFunction *function, Slot *slot) {
    bool writes = has_word(slot->rule, WORD_WRITES_EACH);
    const char *name = word_argument(slot->rule, writes ? WORD_WRITES_EACH : WORD_READS_EACH, 0);
    const Slot *sizes = slot->partner = find_slot(function, name);
    slot->usage |= writes ? USE_WRITTEN : 0;
    if (!sizes || sizes->shape != SHAPE_LIST || sizes->usage ||
        sizes->type != named_type(plan, "uint64") ||
        !equal(word_argument(sizes->rule, WORD_COUNT, 0), word_argument(slot->rule, WORD_COUNT, 0)))
        return format("there is no list of sizes '%s' with the same count", name);
    return NULL;
}

static const char *link_selector(Plan *plan, BoundFunction *function, Slot *slot) {
    bool is_option = slot->shape == SHAPE_OPTION_VALUES;
    const char *name = word_argument(slot->rule, is_option ? WORD_OPTIONS : WORD_CHOSEN_BY, 0);
    if (!name)
        return NULL;
    Slot *selector = slot->partner = find_slot(function, name);
    Shape wanted = is_option                              ? SHAPE_OPTION_KEYS
                   : slot->shape == SHAPE_OUT_CHOSEN_LIST ? SHAPE_LIST
                                                          : SHAPE_VALUE;
    if (!selector || selector->shape != wanted || selector->type->kind != KIND_ENUM ||
        (wanted == SHAPE_LIST && selector->usage))
        return format("there is no enum parameter '%s' that can choose its type", name);
    const Slot *sizes = wanted == SHAPE_LIST ? slot->extent.slot : NULL;
    if (sizes && (sizes->usage || !equal(word_argument(sizes->rule, WORD_COUNT, 0),
                                         word_argument(selector->rule, WORD_COUNT, 0))))
        return format("'%s' and '%s' must have one count", sizes->name, name);
    plan_choices(plan, selector->type, is_option);
    return NULL;
}

static const char *link_partner(BoundFunction *function, Slot *slot) {
    const char *name;
    if ((name = word_argument(slot->rule, WORD_SIZE_OF, 0)) &&
        (!(slot->partner = find_slot(function, name)) ||
         (slot->partner->shape != SHAPE_CHOSEN && slot->partner->shape != SHAPE_OUT_CHOSEN)))
        return format("there is no parameter '%s' with a chosen type", name);
    if ((name = word_argument(slot->rule, WORD_CALLBACK, 0)) &&
        (!(slot->partner = find_slot(function, name)) || slot->partner->shape != SHAPE_CONTEXT))
        return format("there is no void * parameter '%s'", name);
    if ((name = word_argument(slot->rule, WORD_KERNEL_PARAMS, 0)) &&
        (!(slot->partner = find_slot(function, name)) || slot->partner->shape != SHAPE_VALUE))
        return format("there is no kernel '%s'", name);
    return NULL;
}

static const char *link_scope(BoundFunction *function, Slot *slot, WordId word, Slot **scope) {
    const char *name = word_argument(slot->rule, word, 0);
    if (!name)
        return NULL;
    *scope = find_slot(function, name);
    bool may_be_output = scope == &slot->until;
    bool may_be_scalar = scope == &slot->held_by;
    if (!*scope ||
        ((*scope)->type->kind != KIND_OPAQUE &&
         (!may_be_scalar || (*scope)->type->kind != KIND_SCALAR)) ||
        ((*scope)->shape != SHAPE_VALUE && (!may_be_output || (*scope)->shape != SHAPE_OUT_VALUE)))
        return format("there is no handle '%s'", name);
    (*scope)->type->is_anchor |= may_be_output;
    return NULL;
}

static bool has_context(const BoundType *callback) {
    EACH(Field, field, callback->fields) {
        if (field->form == FORM_CONTEXT || field->context_from)
            return true;
    }
    return false;
}

static const char *link_lifetime(BoundFunction *function, Slot *slot) {
    const char *misfit;
    if ((misfit = link_scope(function, slot, WORD_QUEUED, &slot->queued)) ||
        (misfit = link_scope(function, slot, WORD_IN_GRAPH, &slot->in_graph)) ||
        (misfit = link_scope(function, slot, WORD_IN_NODE, &slot->in_node)) ||
        (misfit = link_scope(function, slot, WORD_UNTIL, &slot->until)) ||
        (misfit = link_scope(function, slot, WORD_HELD_BY, &slot->held_by)) ||
        (misfit = link_scope(function, slot, WORD_LENT_TO, &slot->lent_to)))
        return misfit;
    if (slot->shape != SHAPE_CALLBACK && (slot->shape != SHAPE_STRUCT || !slot->type->has_callback))
        return NULL;
    bool is_kept =
        slot->queued || slot->in_graph || slot->in_node || slot->until || slot->is_called_once;
    if (is_kept == has_word(slot->rule, WORD_DURING_CALL))
        return "its rule must say for how long CUDA may call back";
    if (slot->shape == SHAPE_CALLBACK && has_context(slot->type) != (slot->partner != NULL))
        return "a context must be named both here and in the rules of the callback's type";
    if (slot->shape == SHAPE_CALLBACK && !slot->partner && is_kept)
        return "a callback without a context can only be called 'during_call'";
    return NULL;
}

static const char *link_conditions(Plan *plan, BoundFunction *function, Slot *slot) {
    const char *name;
    for (size_t i = 0; (name = word_argument(slot->rule, WORD_NONNULL, i)); i++) {
        Slot *size = find_slot(function, name);
        if (!size || size->shape != SHAPE_VALUE || !is_count(size->type))
            return format("there is no integer parameter '%s'", name);
        list_add(&slot->nonzero, size);
    }
    slot->moved_flag = word_argument(slot->rule, WORD_MOVES, 1);
    if ((name = word_argument(slot->rule, WORD_MOVES, 0)) &&
        (!(slot->moved_if = find_slot(function, name)) || slot->moved_if->shape != SHAPE_VALUE ||
         !is_count(slot->moved_if->type) || !map_get(&plan->enumerators, slot->moved_flag)))
        return format("there is no parameter '%s' with that flag", name);
    if ((name = word_argument(slot->rule, WORD_MOVES, 2)) &&
        (!(slot->moved_count = find_slot(function, name)) ||
         slot->moved_count->shape != SHAPE_VALUE || !is_count(slot->moved_count->type)))
        return format("there is no integer parameter '%s'", name);
    for (size_t i = 0; (name = word_argument(slot->rule, WORD_PER_THREAD, i)); i++)
        if (!map_get(&plan->enumerators, name) || !is_count(slot->type))
            return format("%s is no flag for it", name);
    slot->per_thread_flag = word_argument(slot->rule, WORD_PER_THREAD, 0);
    slot->legacy_flag = word_argument(slot->rule, WORD_PER_THREAD, 1);
    return NULL;
}

const char *link_slot(Plan *plan, BoundFunction *function, Slot *slot) {
    const char *misfit;
    (void)((misfit = link_extent(plan, function, slot)) ||
           (slot->shape == SHAPE_BUFFERS && (misfit = link_sizes(plan, function, slot))) ||
           (misfit = link_questions(plan, function, slot)) ||
           (misfit = link_failure(plan, function, slot)) ||
           (misfit = link_selector(plan, function, slot)) ||
           (misfit = link_partner(function, slot)) || (misfit = link_lifetime(function, slot)) ||
           (misfit = link_conditions(plan, function, slot)));
    return misfit ? misfit : link_ownership(plan, function, slot);
}
