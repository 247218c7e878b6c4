/* Plans each function, or leaves it out: first the shapes of all parameters, then their links. */
#include "plan/planner.h"

#include "manifest/history.h"
#include "plan/function_rules.h"
#include "plan/names.h"
#include "plan/safe.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

/* The core's CB_MOST_PARAMETERS and CB_MOST_OUTPUTS. */
enum {
    MOST_PARAMETERS = 64
};

static void add_keyword(Slot *slot, const char *keyword) {
    if (keyword && !has_string(&slot->keywords, keyword))
        list_add(&slot->keywords, keyword);
}

static Slot *new_slot(const Parameter *parameter, size_t index) {
    Slot *slot = NEW(Slot);
    slot->parameter = parameter;
    slot->name = parameter_name(parameter, index);
    slot->local = local_name(slot->name);
    return slot;
}

static void add_keywords(const Plan *plan, const BoundFunction *function, Slot *slot) {
    add_keyword(slot, word_argument(slot->rule, WORD_KEYWORD, 0));
    add_keyword(slot, word_argument(find_rule(plan->rules, plan->release, "*", slot->name),
                                    WORD_KEYWORD, 0));
    add_keyword(slot, python_parameter_name(function->library, slot->name));
    for (size_t i = 0; slot->rule && i < slot->rule->parts.count; i++)
        add_keyword(slot, python_parameter_name(function->library, slot->rule->parts.items[i]));
}

/* The result is planned as if it were written through a pointer. */
static Slot *new_result_slot(const BoundFunction *function) {
    const Function *source = function->function;
    Parameter *parameter = NEW(Parameter);
    *parameter = (Parameter){
        .name = "return",
        .type = new_type((Type){.kind = TYPE_POINTER, .target = source->signature->result}),
        .location = source->declared.location};
    Slot *slot = NEW(Slot);
    *slot = (Slot){
        .parameter = parameter, .name = parameter->name, .local = "reply", .is_result = true};
    list_add(&slot->keywords, "result");
    return slot;
}

static Problem *leave_out(Plan *plan, BoundFunction *function, Location where, const char *reason) {
    const char *name = function->function->declared.name;
    plan->left_out_count += !function->is_left_out;
    function->is_left_out = true;
    Problem *problem = add_problem(plan, where, name, "%s is left out: %s", name, reason);
    problem->kind = PROBLEM_FUNCTION;
    return problem;
}

static void leave_out_for(Plan *plan, BoundFunction *function, const Slot *slot,
                          const char *misfit) {
    if (!misfit)
        return;
    const char *origin =
        rule_origin(plan, slot->rule, function->function->declared.name, slot->name);
    Problem *problem = leave_out(
        plan, function, slot->parameter->location,
        format("%s%s: %s", slot->is_result ? "its result" : format("parameter '%s'", slot->name),
               origin, misfit));
    problem->kind = PROBLEM_PARAMETER;
    problem->part = slot->name;
}

static bool has_result(const BoundFunction *function) {
    return !function->returns_status &&
           type_resolve(function->function->signature->result)->kind != TYPE_VOID;
}

static bool takes_any_number(const Signature *signature) {
    bool has_va_list = false;
    EACH(Parameter, parameter, signature->parameters) {
        has_va_list |= strstr(type_declare(parameter->type, ""), "va_list") != NULL;
    }
    return signature->variadic || has_va_list;
}

static const char *signature_misfit(Plan *plan, BoundFunction *function) {
    const Signature *signature = function->function->signature;
    const char *answer = function->answer = word_argument(function->rule, WORD_ANSWERS, 0);
    const char *yes = function->yes = word_argument(function->rule, WORD_ANSWERS, 1);
    function->is_bare = function->library->has_bare_results;
    if (!is_identifier(function->name))
        return "Python has no such names";
    if (takes_any_number(signature))
        return "it takes any number of arguments";
    if (has_word(function->rule, WORD_BY_HAND) && !function->library->by_hand.count)
        return "'by_hand' needs the same word on its library";
    if (answer && !function->returns_status)
        return "'answers' is for a function that returns a status";
    if (answer && !is_constant(plan, answer))
        return format("there is no enumerator %s", answer);
    if (yes && !is_constant(plan, yes))
        return format("there is no enumerator %s", yes);
    return word_misfit(function->rule,
                       WORDS(WORD_KEEP, WORD_ANSWERS, WORD_DESTROYS_NOTHING, WORD_LIKE,
                             WORD_RELAXED, WORD_HOOK, WORD_CHANGES, WORD_QUEUES,
                             WORD_QUEUES_NOTHING, WORD_WAITS, WORD_OUTLIVES_RESET, WORD_KEYWORD,
                             WORD_BY_HAND, WORD_ALIAS));
}

/* If a rule names a missing parameter, it may have been renamed, so binding would be unsafe. */
static void check_rules_have_parameters(Plan *plan, BoundFunction *function) {
    const Declaration *declared = &function->function->declared;
    List rules = rules_of_parameters(plan, function->function);
    EACH(Rule, rule, rules) {
        bool is_used = false;
        EACH(Slot, slot, function->slots) {
            is_used |= has_string(&rule->parts, slot->name);
        }
        if (is_used)
            continue;
        const char *lost = rule->parts.items[0];
        Problem *problem =
            leave_out(plan, function, declared->location,
                      format("it has no parameter '%s' (rule at %s:%d); list the new name beside "
                             "the old, as in %s.NEW|%s, or end the rule with before(%d.%d)",
                             lost, rule->location.file, rule->location.line, declared->name, lost,
                             function->library->major, function->library->minor));
        problem->kind = PROBLEM_MISSING_PARAMETER;
        problem->part = lost;
    }
}

static bool is_member_of(const Slot *member, const Slot *request) {
    return is_member_slot(member) && member->partner == request;
}

static bool needs_own_name(const Slot *slot) {
    return !slot->is_result && !is_further_output(slot);
}

/* The name must be valid in Python, and no other parameter may end up with it. */
static const char *name_misfit(const BoundFunction *function, const Slot *slot) {
    EACH(Slot, other, function->slots) {
        EACH(char, keyword, slot->keywords) {
            if (other != slot && needs_own_name(other) && needs_own_name(slot) &&
                !is_member_of(slot, other) && !is_member_of(other, slot) &&
                (has_string(&other->keywords, keyword) || equal(other->local, slot->local)))
                return format(
                    "it would have the same name as '%s'%s", other->name,
                    slot->rule && slot->rule == other->rule
                        ? "; outside a pattern, a | after the dot lists the names of one parameter"
                        : "");
        }
    }
    return is_identifier(slot->name) ? NULL : "Python has no such names";
}

static const char *first_release(const Plan *plan, const char *symbol) {
    const char *stated = map_get(&plan->rules->added, symbol);
    return stated || plan->is_standalone ? stated : first_release_with(symbol);
}

/* It comes after the parameters, and is false by default. */
static void add_flag(Plan *plan, BoundFunction *function, Slot *list) {
    const char *name = word_argument(list->rule, WORD_SKIPPED_BY, 0);
    if (!name)
        return;
    Slot *flag = list->skipped_by = NEW(Slot);
    *flag = (Slot){.parameter = list->parameter,
                   .name = name,
                   .local = local_name(name),
                   .type = named_type(plan, "bool"),
                   .is_flag = true,
                   .is_optional = true};
    flag->resource_type = flag->type;
    add_keyword(flag, python_identifier(name));
    list_add(&function->slots, flag);
}

/* They follow their struct, and a rule can give them a keyword. */
static void add_member_slots(Plan *plan, BoundFunction *function) {
    List slots = {0};
    EACH(Slot, slot, function->slots) {
        list_add(&slots, slot);
        List members = member_slots(slot);
        EACH(Slot, member, members) {
            member->rule = find_rule(plan->rules, plan->release, function->function->declared.name,
                                     member->name);
            add_keywords(plan, function, member);
            member->usage = usage_of(member->rule);
            leave_out_for(plan, function, member,
                          word_misfit(member->rule, WORDS(WORD_KEYWORD, WORD_NULLABLE)));
            list_add(&slots, member);
        }
    }
    function->slots = slots;
}

static const char *try_on_function(Plan *plan, const Rule *rule, void *function) {
    BoundFunction copy = *(BoundFunction *)function;
    copy.rule = rule;
    return has_word(rule, WORD_OMIT) ? NULL : signature_misfit(plan, &copy);
}

static BoundFunction *shape_function(Plan *plan, const Function *source) {
    BoundFunction *function = NEW(BoundFunction);
    const char *name = source->declared.name;
    const char *added = first_release(plan, symbol_without_release(source->symbol));
    function->function = source;
    function->symbol = source->symbol;
    function->library = library_of(plan, &source->declared);
    function->name = python_function_name(function->library, name);
    function->returns_status = returns_status(plan, function) && !has_result_rule(plan, function);
    function->rule = choose_function_rule(plan, function, try_on_function);
    if (!plan->is_standalone)
        function->added = added ? format("CUDA %s", added)
                                : format("CUDA %d.%d", plan->api->major, plan->api->minor);
    if (has_word(function->rule, WORD_OMIT)) {
        function->is_left_out = true;
        plan->left_out_count++;
        return function;
    }
    const char *misfit = signature_misfit(plan, function);
    if (misfit) {
        leave_out(plan, function, source->declared.location, misfit);
        return function;
    }
    if (has_result(function))
        list_add(&function->slots, new_result_slot(function));
    EACH(Parameter, parameter, source->signature->parameters) {
        list_add(&function->slots, new_slot(parameter, parameter_index));
    }
    choose_slot_rules(plan, function);
    List shaped = {0};
    EACH(Slot, slot, function->slots) {
        if (!slot->is_result)
            add_keywords(plan, function, slot);
    }
    EACH(Slot, slot, function->slots) {
        misfit = choose_shape(plan, function, slot);
        misfit = misfit ? misfit : length_misfit(slot);
        leave_out_for(plan, function, slot, misfit);
        if (!misfit)
            list_add(&shaped, slot);
        if (!function->ended && ends_resource(slot))
            function->ended = slot;
    }
    EACH(Slot, slot, shaped) {
        leave_out_for(plan, function, slot, string_misfit(plan, function, slot));
    }
    /* The names in its rules will not be linked, so a typo would go unnoticed. */
    for (size_t i = 0; function->is_left_out && i < shaped.count; i++)
        leave_out_for(plan, function, shaped.items[i],
                      extent_typo(plan, function, shaped.items[i]));
    add_member_slots(plan, function);
    EACH(Slot, slot, function->slots) {
        leave_out_for(plan, function, slot, name_misfit(function, slot));
    }
    for (size_t i = 0, count = function->slots.count; i < count; i++)
        add_flag(plan, function, function->slots.items[i]);
    function->is_destroyer = !function->is_left_out && can_destroy(function);
    check_rules_have_parameters(plan, function);
    return function;
}

static void number_slots(Plan *plan, BoundFunction *function) {
    Slot *last = NULL;
    EACH(Slot, slot, function->slots) {
        bool is_output = slot->shape >= SHAPE_UPDATED && slot->shape < SHAPE_SIZE_OF;
        slot->index = slot->shape <= SHAPE_UPDATED ? function->argument_count++ : -1;
        slot->position = is_output ? function->output_count++ : -1;
        last = slot->index >= 0 ? slot : last;
    }
    if (last)
        last->is_optional |= last->is_total;
    for (size_t i = function->slots.count; i > 0; i--) {
        Slot *slot = function->slots.items[i - 1];
        if (slot->index >= 0 && !may_be_absent(slot))
            break;
        slot->is_optional |= slot->index >= 0;
    }
    EACH(Slot, slot, function->slots) {
        if (slot->ownership && slot->position < 0 && function->output_count)
            leave_out_for(plan, function, slot, "an input can be owned only if there is no output");
    }
    if (function->argument_count > MOST_PARAMETERS || function->output_count > MOST_PARAMETERS)
        leave_out(plan, function, function->function->declared.location,
                  format("it has more than %d arguments or outputs", MOST_PARAMETERS));
}

static void share_contexts(Plan *plan, BoundFunction *function) {
    List callbacks = {0};
    EACH(Slot, slot, function->slots) {
        if (slot->shape == SHAPE_CALLBACK ||
            (slot->shape == SHAPE_STRUCT && slot->type->has_callback))
            list_add(&callbacks, slot);
    }
    if (callbacks.count < 2)
        return;
    EACH(Slot, slot, callbacks) {
        if (slot->shape == SHAPE_STRUCT)
            leave_out_for(plan, function, slot, "a struct must hold all of a call's callbacks");
        else
            slot->type = slot->resource_type = sibling_callback(
                plan, slot->type, function->function->declared.name, slot->name, (int)slot_index);
    }
}

static void link_function(Plan *plan, BoundFunction *function) {
    EACH(Slot, slot, function->slots) {
        leave_out_for(plan, function, slot, link_slot(plan, function, slot));
    }
    number_slots(plan, function);
    if (!plan_work(plan, function))
        leave_out(plan, function, function->function->declared.location,
                  "it takes a stream, so its rule must say either 'queues' or 'queues_nothing'")
            ->kind = PROBLEM_UNKNOWN_WORK;
    share_contexts(plan, function);
    const char *misfit = plan_hooks(plan, function);
    if (misfit)
        leave_out(plan, function, function->function->declared.location, misfit);
}

static bool loses_dependency(Plan *plan, BoundFunction *function) {
    EACH(Slot, slot, function->slots) {
        const BoundFunction *needs[] = {slot->counter, slot->extent.sizer.function,
                                        slot->locator.function, function->judge,
                                        slot->ownership ? slot->ownership->destroy : NULL};
        for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
            if (!function->is_left_out && needs[i] && needs[i]->is_left_out)
                return leave_out(plan, function, slot->parameter->location,
                                 format("it needs %s", needs[i]->function->declared.name));
    }
    return false;
}

static void finish_function(BoundFunction *function) {
    EACH(Slot, slot, function->slots) {
        slot->checks = plan_checks(slot);
        slot->type->is_destroyed |= ends_resource(slot) || slot->effect == EFFECT_EXCLUSIVE;
    }
    if (has_word(function->rule, WORD_KEYWORD))
        function->name = word_argument(function->rule, WORD_KEYWORD, 0);
    if (has_word(function->rule, WORD_BY_HAND)) {
        function->by_hand = function->name;
        function->name = format("_%s", function->name);
    }
    const char *alias;
    for (size_t i = 0; (alias = word_argument(function->rule, WORD_ALIAS, i)); i++)
        list_add(&function->aliases, python_identifier(alias));
    function->safe = plan_safe(function);
    function->only_describes = function->safe->holder;
    EACH(Slot, slot, function->slots) {
        function->only_describes |= slot->ownership != NULL;
        function->may_take_arrays |=
            slot->index >= 0 &&
            (slot->type->kind == KIND_ADDRESS || slot->type->kind == KIND_STRUCT ||
             slot->type->protocol == PROTOCOL_ARRAY || slot->type->protocol == PROTOCOL_EVENT ||
             slot->usage & USE_ON_DEVICE);
    }
    list_add(&function->library->functions, function);
}

void plan_functions(Plan *plan) {
    List all = {0};
    EACH(Function, source, plan->api->functions) {
        BoundFunction *function = shape_function(plan, source);
        map_put(&plan->functions, source->declared.name, function);
        list_add(&all, function);
    }
    EACH(BoundFunction, function, all) {
        function->is_destroyer &= !only_takes_over(plan, function);
    }
    EACH(BoundFunction, function, all) {
        if (!function->is_left_out)
            link_function(plan, function);
    }
    for (bool changed = true; changed;) {
        changed = false;
        EACH(BoundFunction, function, all) {
            changed |= loses_dependency(plan, function);
        }
    }
    EACH(BoundFunction, function, all) {
        if (!function->is_left_out)
            finish_function(function);
    }
    mark_freeing_functions(&all);
}
