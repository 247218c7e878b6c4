#include "diff/comparison.h"

#include "support/memory.h"

static Excerpt function_excerpt(const Function *function, const Signature *signature) {
    return (Excerpt){signature_declare(signature, function->declared.name),
                     function->declared.location};
}

static const Signature *as_called(const Function *function) {
    return function->inline_signature ? function->inline_signature : function->signature;
}

static const char *per_thread(const Function *function) {
    return function->per_thread_symbol ? function->per_thread_symbol : function->symbol;
}

/* A parameter that is renamed along with a new symbol is not a finding of its own. */
static void drop_renames(List *findings, size_t start) {
    size_t kept = start;
    for (size_t index = start; index < findings->count; index++)
        if (((const Finding *)findings->items[index])->rule != PARAMETER_RENAMED)
            findings->items[kept++] = findings->items[index];
    findings->count = kept;
}

static void compare_prototypes(Comparison *comparison, const Function *old, const Function *new,
                               const Signature *before, const Signature *after) {
    Subject subject = {old->declared.name, NULL, function_excerpt(old, before),
                       function_excerpt(new, after)};
    compare_deprecation(comparison, subject, old->declared.deprecated, new->declared.deprecated);
    size_t start = comparison->findings.count;
    Text differences = {0};
    bool is_same = compare_signatures(comparison, subject, before, after, &differences);
    if (!equal(old->symbol, new->symbol)) {
        drop_renames(&comparison->findings, start);
        add_finding(comparison, SYMBOL_CHANGED, subject,
                    format("moves from %s to %s, with %s signature%s%s", old->symbol, new->symbol,
                           is_same ? "the same" : "a new", is_same ? "" : ": ",
                           text_string(&differences)));
        return;
    }
    if (!is_same)
        add_finding(comparison, SIGNATURE_CHANGED, subject, text_string(&differences));
    if (!equal(per_thread(old), per_thread(new)))
        add_finding(comparison, SYMBOL_CHANGED, subject,
                    format("with the per-thread default stream, moves from %s to %s",
                           per_thread(old), per_thread(new)));
}

static void report_removal(Comparison *comparison, const Function *old, const Function *successor) {
    Subject subject = {old->declared.name, .old = function_excerpt(old, as_called(old))};
    add_finding(comparison, FUNCTION_REMOVED, subject,
                successor ? format("removed; its symbol is reached as %s", successor->declared.name)
                          : "removed");
}

static List functions_to_compare(const Side *side, Map *by_name) {
    List functions = {0};
    EACH(Function, function, side->api->functions) {
        if (is_in_named_header(side, &function->declared)) {
            list_add(&functions, function);
            map_put(by_name, function->declared.name, function);
        }
    }
    return functions;
}

/* A key that two names of one declaration share, so that it is compared only once. */
static const char *identity(const Function *function) {
    return format("%s %s %d %s", function->symbol, per_thread(function),
                  function->declared.deprecated, signature_declare(as_called(function), ""));
}

void compare_functions(Comparison *comparison) {
    Map old_names = {0}, new_names = {0}, new_symbols = {0}, compared = {0};
    List old_functions = functions_to_compare(&comparison->old, &old_names);
    List new_functions = functions_to_compare(&comparison->new, &new_names);
    EACH(Function, new, new_functions) {
        map_put(&new_symbols, new->symbol, new);
        if (!map_get(&old_names, new->declared.name))
            add_finding(comparison, FUNCTION_ADDED,
                        (Subject){new->declared.name, .new = function_excerpt(new, as_called(new))},
                        "added");
    }
    EACH(Function, old, old_functions) {
        const Function *new = map_get(&new_names, old->declared.name);
        if (!new) {
            report_removal(comparison, old, map_get(&new_symbols, old->symbol));
            continue;
        }
        const char *key = format("%s %s", identity(old), identity(new));
        const List *earlier = map_get(&compared, key);
        if (earlier) {
            EACH(Finding, finding, *earlier)
                list_add(&finding->other_names, old->declared.name);
            continue;
        }
        size_t start = comparison->findings.count;
        compare_prototypes(comparison, old, new, old->signature, new->signature);
        if (old->inline_signature || new->inline_signature)
            compare_prototypes(comparison, old, new, as_called(old), as_called(new));
        List *found = NEW(List);
        for (size_t index = start; index < comparison->findings.count; index++)
            list_add(found, comparison->findings.items[index]);
        map_put(&compared, key, found);
    }
}
