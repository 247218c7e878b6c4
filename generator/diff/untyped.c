/* Compares what has no C type: other macros than constants, and the calls that only C++ allows. */
#include "diff/comparison.h"

#include "support/memory.h"

/* A macro may stand in for any of these, or give way to one. */
static Map all_names(const Api *api) {
    const List *lists[] = {&api->functions, &api->typedefs,  &api->constants,
                           &api->macros,    &api->overloads, &api->variables};
    Map names = {0};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        EACH(Declaration, declared, *lists[i])
            map_put(&names, declared->name, declared);
    EACH(Enum, enumeration, api->enums)
        EACH(Enumerator, enumerator, enumeration->enumerators)
            map_put(&names, enumerator->name, enumerator);
    return names;
}

static Excerpt macro_excerpt(const Macro *macro) {
    const char *gap = macro->is_called || !*macro->text ? "" : " ";
    return (Excerpt){format("#define %s%s%s", macro->declared.name, gap, macro->text),
                     macro->declared.location};
}

static bool is_narrower(Arity old, Arity new) {
    return new.fewest > old.fewest || new.most < old.most;
}

static const char *arity_change(Arity old, Arity new) {
    return format("takes %s instead of %s", arity_text(new), arity_text(old));
}

static void compare_macro(Comparison *comparison, const Macro *old, const Macro *new) {
    Subject subject = {old->declared.name, NULL, macro_excerpt(old), macro_excerpt(new)};
    if (old->is_called != new->is_called)
        add_finding(comparison, SIGNATURE_CHANGED, subject,
                    new->is_called ? "now takes arguments" : "no longer takes arguments");
    else if (is_narrower(old->arity, new->arity))
        add_finding(comparison, SIGNATURE_CHANGED, subject, arity_change(old->arity, new->arity));
    else if (!equal(old->text, new->text) && !is_version_macro(old->declared.name))
        add_finding(comparison, MACRO_CHANGED, subject, "stands for other text");
}

static void compare_macros(Comparison *comparison, const Map *old_names, const Map *new_names) {
    const Side *old = &comparison->old, *new = &comparison->new;
    Map successors = in_scope(new, &new->api->macros);
    EACH(Macro, macro, old->api->macros) {
        Subject subject = {macro->declared.name, .old = macro_excerpt(macro)};
        if (!is_in_named_header(old, &macro->declared))
            continue;
        if (map_get(&successors, subject.name))
            compare_macro(comparison, macro, map_get(&successors, subject.name));
        else if (!map_get(new_names, subject.name))
            add_finding(comparison, MACRO_REMOVED, subject, "removed");
    }
    EACH(Macro, macro, new->api->macros)
        if (is_in_named_header(new, &macro->declared) && !map_get(old_names, macro->declared.name))
            add_finding(comparison, MACRO_ADDED,
                        (Subject){macro->declared.name, .new = macro_excerpt(macro)}, "added");
}

/* One CxxCalls for each name, which covers its C function too. */
static Map calls_in_cxx(const Side *side) {
    Map by_name = {0};
    EACH(Function, function, side->api->functions) {
        CxxCalls *call = NEW(CxxCalls);
        *call = (CxxCalls){function->declared, signature_arity(function->signature)};
        if (is_in_named_header(side, &function->declared))
            map_put(&by_name, function->declared.name, call);
    }
    EACH(CxxCalls, overload, side->api->overloads) {
        const CxxCalls *other = map_get(&by_name, overload->declared.name);
        CxxCalls *call = NEW(CxxCalls);
        *call = (CxxCalls){overload->declared,
                           wider_arity(overload->arity, (other ? other : overload)->arity)};
        if (is_in_named_header(side, &overload->declared))
            map_put(&by_name, overload->declared.name, call);
    }
    return by_name;
}

static Excerpt call_excerpt(const CxxCalls *call) {
    return (Excerpt){format("%s(/* %s */)", call->declared.name, arity_text(call->arity)),
                     call->declared.location};
}

static bool changes_in_c(const Function *old, const Function *new) {
    return old && (!new || old->signature->parameters.count != new->signature->parameters.count);
}

static void compare_overloads(Comparison *comparison, const Map *old_names, const Map *new_names) {
    const Side *old = &comparison->old, *new = &comparison->new;
    Map old_calls = calls_in_cxx(old), old_functions = in_scope(old, &old->api->functions);
    Map new_calls = calls_in_cxx(new), new_functions = in_scope(new, &new->api->functions);
    EACH(CxxCalls, overload, old->api->overloads) {
        const char *name = overload->declared.name;
        const CxxCalls *before = map_get(&old_calls, name), *after = map_get(&new_calls, name);
        if (!before || changes_in_c(map_get(&old_functions, name), map_get(&new_functions, name)))
            continue;
        if (!map_get(new_names, name))
            add_finding(comparison, FUNCTION_REMOVED, (Subject){name, .old = call_excerpt(before)},
                        "removed");
        else if (after && is_narrower(before->arity, after->arity))
            add_finding(comparison, SIGNATURE_CHANGED,
                        (Subject){name, NULL, call_excerpt(before), call_excerpt(after)},
                        format("in C++, %s", arity_change(before->arity, after->arity)));
    }
    EACH(CxxCalls, overload, new->api->overloads) {
        const char *name = overload->declared.name;
        const CxxCalls *after = map_get(&new_calls, name);
        if (after && !map_get(old_names, name))
            add_finding(comparison, FUNCTION_ADDED, (Subject){name, .new = call_excerpt(after)},
                        "added");
    }
}

void compare_untyped(Comparison *comparison) {
    Map old_names = all_names(comparison->old.api), new_names = all_names(comparison->new.api);
    compare_macros(comparison, &old_names, &new_names);
    compare_overloads(comparison, &old_names, &new_names);
}
