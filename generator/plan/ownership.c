/* Who destroys what. Every handle that a function gives out must be stated as owned or borrowed. */
#include "plan/planner.h"

#include "plan/matching.h"
#include "plan/safe.h"
#include "support/memory.h"
#include "support/terms.h"
#include "support/text.h"

bool can_destroy(const BoundFunction *function) {
    /* The core's CB_MOST_DESTROY_ARGUMENTS. */
    enum {
        MOST_ARGUMENTS = 3
    };
    List parameters = parameter_slots(function);
    bool is_plain = parameters.count <= MOST_ARGUMENTS;
    EACH(Slot, slot, parameters) {
        is_plain &= slot->shape == SHAPE_CLEARED || slot->shape == SHAPE_IN_PLACE ||
                    (slot->shape == SHAPE_BUFFER &&
                     !has_any_word(slot->rule, WORDS(WORD_BYTES, WORD_SIZE_FROM))) ||
                    (slot->shape == SHAPE_VALUE && slot->type->kind != KIND_STRUCT &&
                     slot->type->kind != KIND_FLOAT);
    }
    return is_plain && function->ended;
}

static const char *link_relative(BoundFunction *function, const Slot *slot, WordId word,
                                 Slot **relative) {
    const char *name = word_argument(slot->rule, word, 0);
    if (name && (!(*relative = find_slot(function, name)) || (*relative)->shape >= SHAPE_UPDATED))
        return format("there is no input '%s'", name);
    return NULL;
}

static bool can_pass(const Slot *ours, const Slot *theirs) {
    bool is_one_value = ours->shape == SHAPE_VALUE || ours->shape == SHAPE_OUT_VALUE ||
                        ours->shape == SHAPE_BUFFER || ours->shape == SHAPE_OUT_STRUCT;
    return is_one_value && theirs->shape <= SHAPE_CLEARED &&
           ours->resource_type == theirs->resource_type;
}

static const char *link_destroy(Plan *plan, BoundFunction *function, Slot *slot) {
    Ownership *ownership = slot->ownership;
    const char *name = word_argument(slot->rule, WORD_OWNED, 0), *argument;
    BoundFunction *destroy = ownership->destroy = map_get(&plan->functions, name);
    if (!destroy || destroy->is_left_out || !can_use(function->library, destroy->library))
        return format("%s is missing or left out", name);
    if (!destroy->is_destroyer)
        return format(
            "no parameter of %s 'destroys' or 'releases', or it takes more than plain values",
            name);
    for (size_t i = 1; (argument = word_argument(slot->rule, WORD_OWNED, i)); i++) {
        if (!find_slot(function, argument))
            return format("there is no parameter '%s'", argument);
        list_add(&ownership->arguments, find_slot(function, argument));
    }
    if (!ownership->arguments.count)
        list_add(&ownership->arguments, slot);
    List theirs = parameter_slots(destroy);
    bool fits = ownership->arguments.count == theirs.count;
    for (size_t i = 0; fits && i < theirs.count; i++) {
        const Slot *ours = ownership->arguments.items[i];
        fits = can_pass(ours, theirs.items[i]) && (ours == slot || ours->shape == SHAPE_VALUE);
    }
    return fits ? NULL : format("%s takes other arguments", name);
}

static const char *link_number(BoundFunction *function, const char *name, Slot **number) {
    if (name && (!(*number = find_slot(function, name)) || (*number)->shape != SHAPE_VALUE ||
                 (*number)->type->kind == KIND_STRUCT || (*number)->type->kind == KIND_FLOAT))
        return format("there is no integer or handle '%s' among the inputs", name);
    return NULL;
}

static const char *link_numbers(BoundFunction *function, Slot *slot) {
    const Rule *rule = slot->rule;
    if ((slot->replaces = has_word(rule, WORD_REPLACES)) && !slot->held_by)
        return "'replaces' goes with 'held_by'";
    if (has_any_word(rule, WORDS(WORD_SPANS, WORD_REFERENCES)) && !ends_resource(slot))
        return "'spans' and 'references' go with 'releases'";
    const char *misfit;
    (void)((misfit =
                link_number(function, word_argument(rule, WORD_HELD_BY, 1), &slot->held_under)) ||
           (misfit = link_number(function, word_argument(rule, WORD_SPANS, 0), &slot->span)) ||
           (misfit =
                link_number(function, word_argument(rule, WORD_REFERENCES, 0), &slot->references)));
    return misfit;
}

static const char *link_size(BoundFunction *function, Slot *slot) {
    List *size = &slot->ownership->size;
    const char *name;
    for (size_t i = 0; (name = word_argument(slot->rule, WORD_SIZED, i)); i++) {
        Slot *term = find_slot(function, name);
        if (!term || (term->shape != SHAPE_VALUE && term->shape != SHAPE_OUT_VALUE) ||
            !is_count(term->type))
            return format("there is no integer parameter '%s'", name);
        list_add(size, term);
    }
    Slot *implied = slot->nonzero.count == 1 ? slot->nonzero.items[0] : slot->extent.slot;
    bool is_memory =
        !slot->resource_type->library || slot->resource_type->protocol == PROTOCOL_ARRAY;
    if (!size->count && implied && is_memory && !gives_list(slot))
        list_add(size, implied);
    return NULL;
}

const char *ownership_misfit(const Slot *slot) {
    if (slot->is_copied)
        return NULL;
    if (!has_any_word(slot->rule, WORDS(WORD_OWNED, WORD_BORROWED))) {
        if (has_word(slot->rule, WORD_HOLDS_ARGUMENTS) || has_word(slot->rule, WORD_SHARED))
            return "its rule says neither 'owned' nor 'borrowed'";
        bool gives_out = slot->shape == SHAPE_OUT_VALUE || gives_list(slot);
        return gives_out && is_resource(slot->type)
                   ? "it gives out a handle, and its rule says neither 'owned' nor 'borrowed'"
                   : NULL;
    }
    if (!is_resource(slot->resource_type) && slot->type->kind != KIND_SCALAR)
        return "only a handle or an address is owned or borrowed";
    return NULL;
}

const char *link_ownership(Plan *plan, BoundFunction *function, Slot *slot) {
    const char *misfit = link_numbers(function, slot);
    if (misfit || (misfit = ownership_misfit(slot)))
        return misfit;
    bool is_owned = has_word(slot->rule, WORD_OWNED);
    if (slot->is_copied || (!is_owned && !has_word(slot->rule, WORD_BORROWED)))
        return NULL;
    Ownership *ownership = slot->ownership = NEW(Ownership);
    *ownership = (Ownership){.is_shared = has_word(slot->rule, WORD_SHARED),
                             .holds_arguments = has_word(slot->rule, WORD_HOLDS_ARGUMENTS),
                             .unless_lent = has_word(slot->rule, WORD_UNLESS_LENT)};
    misfit =
        link_relative(function, slot, is_owned ? WORD_PARENT : WORD_BORROWED, &ownership->parent);
    if (misfit || (misfit = link_relative(function, slot, WORD_HOLDS_LIKE, &ownership->holds_like)))
        return misfit;
    if (ownership->holds_arguments && !ownership->parent)
        return "'holds_arguments' needs a parent to hold them";
    if (ownership->is_shared && (!is_owned || word_argument(slot->rule, WORD_OWNED, 1)))
        return "what is 'shared' must be owned, and destroyed by its value alone";
    slot->resource_type->is_owned |= makes_owner(slot) || is_owned;
    if ((misfit = link_size(function, slot)))
        return misfit;
    return is_owned ? link_destroy(plan, function, slot) : NULL;
}

static BoundFunction *function_for_type(Plan *plan, const BoundType *type, WordId word,
                                        size_t index, size_t arity) {
    const char *name = word_argument(type->rule, word, index);
    BoundFunction *function = name ? map_get(&plan->functions, name) : NULL;
    if (!name)
        return NULL;
    List slots = function && !function->is_left_out ? parameter_slots(function) : (List){0};
    if (slots.count == arity && ((Slot *)slots.items[0])->type == type)
        return function;
    add_problem(plan, type->rule->location, type->c_name,
                "'%s' is ignored: %s is missing, is left out or takes no %s", word_name(word), name,
                type->c_name);
    return NULL;
}

static void link_type(Plan *plan, BoundType *type, Map *named) {
    type->destroy = function_for_type(plan, type, WORD_OWNED, 0, 1);
    if (type->destroy)
        map_put(named, type->destroy->function->declared.name, type);
    if (!word_argument(type->rule, WORD_LOG, 1)) {
        type->log = function_for_type(plan, type, WORD_LOG, 0, 1);
        return;
    }
    type->log_size = function_for_type(plan, type, WORD_LOG, 0, 2);
    type->log = type->log_size ? function_for_type(plan, type, WORD_LOG, 1, 2) : NULL;
}

bool sounds_like_destroy(const char *name) {
    return mentions(name, "destroy free release unload unregister deregister unmap close detach");
}

/* Also by the rule of a function that is left out. */
static bool is_named_in_a_rule(Plan *plan, const BoundFunction *function) {
    List names = names_of_function(plan, function->function);
    EACH(AppliedRule, applied, plan->applied_rules) {
        const char *name = word_argument(applied->rule, WORD_OWNED, 0);
        if (name && has_string(&names, name))
            return true;
    }
    return false;
}

bool only_takes_over(Plan *plan, const BoundFunction *function) {
    return function->ended && parameter_slots(function).count > 1 &&
           !sounds_like_destroy(function->function->declared.name) &&
           !has_word(function->rule, WORD_LIKE) && !is_named_in_a_rule(plan, function);
}

static void check_is_named(Plan *plan, const BoundFunction *function, const Map *named) {
    const Declaration *declared = &function->function->declared;
    if (map_get(named, declared->name) || function->like || only_takes_over(plan, function) ||
        (function->is_destroyer && is_named_in_a_rule(plan, function)) ||
        has_word(function->rule, WORD_DESTROYS_NOTHING) ||
        (!function->ended && !sounds_like_destroy(declared->name)))
        return;
    Problem *problem = add_problem(plan, declared->location, declared->name,
                                   "%s seems to destroy something, but no rule is 'owned(%s)'",
                                   declared->name, declared->name);
    problem->kind = PROBLEM_UNUSED_DESTROY;
}

/* Of two names for one destroy function, `owned` needs to name only one. */
static const char *named_twin(Plan *plan, const BoundFunction *function, const Map *named) {
    if (!function->is_destroyer || map_get(named, function->function->declared.name))
        return NULL;
    List names = names_of_function(plan, function->function);
    EACH(char, name, names) {
        if (map_get(named, name))
            return name;
    }
    return NULL;
}

static void link_like(Plan *plan, BoundFunction *function, const Map *named) {
    const char *stated = word_argument(function->rule, WORD_LIKE, 0);
    const char *name = stated ? stated : named_twin(plan, function, named);
    BoundFunction *other = name ? map_get(&plan->functions, name) : NULL;
    if (other && !other->is_left_out && can_use(function->library, other->library) &&
        !has_word(other->rule, WORD_LIKE) && other->is_destroyer && function->is_destroyer &&
        other->ended->resource_type == function->ended->resource_type)
        function->like = other;
    else if (stated)
        add_problem(plan, function->rule->location, function->function->declared.name,
                    "'like' is ignored: %s does not end the same handles", name);
}

void check_destroy_functions(Plan *plan) {
    Map named = {0};
    EACH(Library, library, plan->libraries) {
        EACH(BoundType, type, library->types) {
            link_type(plan, type, &named);
        }
        EACH(BoundFunction, function, library->functions) {
            EACH(Slot, slot, function->slots) {
                if (slot->freer)
                    map_put(&named, word_argument(slot->rule, WORD_OWNED, 0), slot);
                if (slot->ownership && slot->ownership->destroy)
                    map_put(&named, slot->ownership->destroy->function->declared.name, slot);
            }
        }
        EACH(BoundFunction, function, library->functions) {
            link_like(plan, function, &named);
            check_is_named(plan, function, &named);
        }
    }
}
