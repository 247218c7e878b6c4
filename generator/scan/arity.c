#include "scan/arity.h"

#include "plan/safe.h"
#include "support/memory.h"

typedef struct {
    Releases changes;
    bool has_one_arity;
} History;

static const History *history_of(Arities *arities, const Lexicon *lexicon, const char *name) {
    History *history = map_get(&arities->histories, name);
    if (history)
        return history;
    history = NEW(History);
    history->has_one_arity = true;
    map_put(&arities->histories, name, history);
    const Entry *last = NULL;
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Entry *entry = find_entry(catalog, name);
        if (!signature_of(entry))
            continue;
        if (last && !passes_same_values(signature_of(last), signature_of(entry)))
            history->changes |= only_release(catalog_index);
        if (last)
            history->has_one_arity &=
                signature_of(last)->parameters.count == signature_of(entry)->parameters.count &&
                last->in_cxx.fewest == entry->in_cxx.fewest &&
                last->in_cxx.most == entry->in_cxx.most;
        last = entry;
    }
    return history;
}

Releases signature_changes(Arities *arities, const Lexicon *lexicon, const char *name) {
    return history_of(arities, lexicon, name)->changes;
}

/* The rules decide which parameters Python passes, so this asks the planner. */
static const BoundFunction *bound_function(Arities *arities, const Lexicon *lexicon,
                                           const Catalog *catalog, const char *name) {
    const char *key = address_key(catalog);
    if (!map_get(&arities->plans, key))
        map_put(&arities->plans, key, make_plan(catalog->api, lexicon->rules));
    const BoundFunction *function =
        map_get(&((Plan *)map_get(&arities->plans, key))->functions, name);
    return function && !function->is_left_out ? function : NULL;
}

static bool takes_in_python(const BoundFunction *function, int count, bool may_be_safe) {
    int required = 0;
    EACH(Slot, slot, function->slots)
        required += slot->index >= 0 && !slot->is_optional;
    if (required <= count && count <= function->argument_count)
        return true;
    if (!may_be_safe || !function->safe)
        return false;
    required = 0;
    EACH(SafeArgument, parameter, function->safe->parameters)
        required += !parameter->is_optional;
    return required <= count && (size_t)count <= function->safe->parameters.count;
}

Releases releases_taking(Arities *arities, const Lexicon *lexicon, const Use *use) {
    int count = use->call ? use->call->argument_count : -1;
    const History *history = count < 0 ? NULL : history_of(arities, lexicon, use->name);
    if (!history || history->has_one_arity)
        return lexicon->all;
    bool is_binding = use->file->language == LANGUAGE_PYTHON && !use->call->is_through_ctypes;
    const BoundFunction *function = NULL;
    Releases releases = 0;
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Entry *entry = find_entry(catalog, use->name);
        if (!entry || entry->kind == ENTRY_MACRO)
            continue;
        if (is_binding && (!function || history->changes & only_release(catalog_index)))
            function = bound_function(arities, lexicon, catalog, use->name);
        if (is_binding ? !function || takes_in_python(function, count, use->file->imports_safe)
                       : takes_arguments(entry, count, use->file->language))
            releases |= only_release(catalog_index);
    }
    return releases;
}
