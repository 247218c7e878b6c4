#include "diff/comparison.h"

static Excerpt variable_excerpt(const Variable *variable) {
    return (Excerpt){type_declare(variable->type, variable->declared.name),
                     variable->declared.location};
}

static void compare_variable(Comparison *comparison, const Variable *old, const Variable *new) {
    Subject subject = {old->declared.name, NULL, variable_excerpt(old), variable_excerpt(new)};
    compare_deprecation(comparison, subject, old->declared.deprecated, new->declared.deprecated);
    /* Code may assign to a variable, so for it a new const is no harmless change. */
    if ((type_is_const(new->type) && !type_is_const(old->type)) ||
        !compare_types(comparison, subject, old->type, new->type))
        add_finding(comparison, TYPE_CHANGED, subject, type_change(old->type, new->type));
}

void compare_variables(Comparison *comparison) {
    const Side *old = &comparison->old, *new = &comparison->new;
    Map before = in_scope(old, &old->api->variables), after = in_scope(new, &new->api->variables);
    EACH(Variable, variable, old->api->variables) {
        const char *name = variable->declared.name;
        if (map_get(&before, name) && map_get(&after, name))
            compare_variable(comparison, variable, map_get(&after, name));
        else if (map_get(&before, name))
            add_finding(comparison, VARIABLE_REMOVED,
                        (Subject){name, .old = variable_excerpt(variable)}, "removed");
    }
    EACH(Variable, variable, new->api->variables) {
        const char *name = variable->declared.name;
        if (map_get(&after, name) && !map_get(&before, name))
            add_finding(comparison, VARIABLE_ADDED,
                        (Subject){name, .new = variable_excerpt(variable)}, "added");
    }
}
