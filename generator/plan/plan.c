/* The planner's passes, in order: libraries, types, functions. */
#include "plan/planner.h"

#include "plan/matching.h"
#include "rules/descriptions.h"
#include "support/memory.h"
#include "support/text.h"

List quote_rules(const BoundFunction *function) {
    const char *name = function->function->declared.name;
    List lines = {0};
    if (function->rule)
        list_add(&lines, quote_rule(name, function->rule));
    EACH(Slot, slot, function->slots) {
        if (slot->rule)
            list_add(&lines, quote_rule(name, slot->rule));
    }
    return lines;
}

static List bound_among(const Plan *plan, const List *declarations) {
    List bound = {0};
    /* Each kind of declaration starts with its Declaration. */
    EACH(Declaration, declared, *declarations) {
        if (library_of(plan, declared))
            list_add(&bound, declared);
    }
    return bound;
}

/* A header may have been parsed for a library that this release does not have. */
static const Api *bound_part(const Plan *plan, const Api *whole) {
    Api *api = NEW(Api);
    *api = *whole;
    api->functions = bound_among(plan, &whole->functions);
    api->typedefs = bound_among(plan, &whole->typedefs);
    api->records = bound_among(plan, &whole->records);
    api->enums = bound_among(plan, &whole->enums);
    api->constants = bound_among(plan, &whole->constants);
    return api;
}

static Plan *plan_libraries(Plan *plan) {
    plan->api = bound_part(plan, plan->api);
    EACH(Constant, constant, plan->api->constants) {
        map_put(&plan->constants, constant->declared.name, constant);
    }
    plan_types(plan);
    EACH(Library, library, plan->libraries) {
        find_status(plan, library);
        add_reexports(plan, library);
    }
    EACH(Constant, constant, plan->api->constants) {
        list_add(&library_of(plan, &constant->declared)->constants, constant);
    }
    plan_functions(plan);
    check_destroy_functions(plan);
    EACH(Library, library, plan->libraries) {
        find_named_functions(plan, library);
        find_used_types(plan, library);
    }
    return plan;
}

Plan *make_plan(const Api *api, const Rules *rules) {
    Plan *plan = NEW(Plan);
    *plan = (Plan){.api = api,
                   .rules = rules,
                   .package = "cubind",
                   .release = release_number(api->major, api->minor)};
    List names = library_names(rules);
    EACH(char, name, names) {
        add_library(plan, name);
    }
    return plan_libraries(plan);
}

Plan *make_own_plan(const Api *api, const Rules *rules, const Rules *built_in,
                    const char *library) {
    Plan *plan = NEW(Plan);
    *plan = (Plan){.api = api,
                   .rules = rules,
                   .built_in = built_in,
                   .package = library,
                   .is_standalone = true};
    plan->release = described_release(plan, library);
    add_library(plan, library);
    if (!plan->libraries.count)
        fail(NOWHERE, "@%s names no header for version %d.%d", library, plan->release / 1000,
             plan->release % 1000);
    return plan_libraries(plan);
}
