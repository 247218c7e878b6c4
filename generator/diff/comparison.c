#include "diff/comparison.h"

#include "support/memory.h"

Finding *add_finding(Comparison *comparison, DiffRule rule, Subject subject, const char *detail) {
    Finding *finding = NEW(Finding);
    *finding = (Finding){.rule = rule, .subject = subject, .detail = detail};
    list_add(&comparison->findings, finding);
    return finding;
}

void compare_deprecation(Comparison *comparison, Subject subject, bool old, bool new) {
    if (old != new)
        add_finding(comparison, new ? DEPRECATED : DEPRECATION_LIFTED, subject,
                    new ? "now deprecated" : "no longer deprecated");
}

bool is_in_named_header(const Side *side, const Declaration *declared) {
    return map_get(&side->headers, declared->header) != NULL;
}

Map in_scope(const Side *side, const List *declarations) {
    Map by_name = {0};
    EACH(Declaration, declared, *declarations)
        if (is_in_named_header(side, declared))
            map_put(&by_name, declared->name, declared);
    return by_name;
}

void queue_typedef(Comparison *comparison, const Typedef *old) {
    if (!map_get(&comparison->queued_typedefs, old->declared.name))
        list_add(&comparison->typedef_queue, old);
    map_put(&comparison->queued_typedefs, old->declared.name, old);
}

void queue_tag(Comparison *comparison, Tag *old) {
    if (!old->is_queued)
        list_add(&comparison->tag_queue, old);
    old->is_queued = old->partner->is_queued = true;
}

void add_clause(Text *text, const char *clause) {
    text_format(text, "%s%s", text->length ? "; " : "", clause);
}
