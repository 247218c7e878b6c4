#include "scan/needs.h"

#include "scan/requirements.h"
#include "support/memory.h"
#include "support/text.h"

#include <limits.h>

static Reason *reason_at(const Lexicon *lexicon, size_t index, const Requirement *requirement,
                         const char *verb, int at_most) {
    const Api *api = ((Catalog *)lexicon->catalogs.items[index])->api;
    Reason *reason = NEW(Reason);
    *reason = (Reason){requirement->location,
                       requirement->name,
                       requirement->arguments,
                       verb,
                       format("%d.%d", api->major, api->minor),
                       release_number(api->major, api->minor) > at_most};
    return reason;
}

static void add_removal(List *reasons, const Lexicon *lexicon, const Requirement *requirement) {
    size_t end = newest_of(requirement->having) + 1;
    if (end < lexicon->catalogs.count && !(requirement->working >> (lexicon->catalogs.count - 1)))
        list_add(reasons, reason_at(lexicon, end, requirement, "removed", INT_MAX));
}

static void add_reasons(Need *need, const Lexicon *lexicon, size_t needed,
                        const Requirement *requirement, int at_most) {
    Releases working = requirement->working;
    size_t start = needed;
    while (start && (working & only_release(start - 1) || !(working & only_release(start))))
        start--;
    Reason *added = start ? reason_at(lexicon, start, requirement, "added", at_most) : NULL;
    if (added && (start == needed || added->is_too_new))
        list_add(&need->added, added);
    add_removal(&need->removed, lexicon, requirement);
}

/* Gives the index of the oldest release that has everything. If none has, it is the one that
 * brought the newest name. */
static size_t add_need(Needs *needs, const Lexicon *lexicon, const List *certain, int at_most) {
    Releases common = lexicon->all;
    size_t needed = 0;
    EACH(Requirement, requirement, *certain) {
        common &= requirement->working;
        needed =
            oldest_of(requirement->working) > needed ? oldest_of(requirement->working) : needed;
    }
    needed = common ? oldest_of(common) : needed;
    const Requirement *first = certain->items[0];
    const Reason *overall = reason_at(lexicon, needed, first, NULL, at_most);
    Need *need = NEW(Need);
    *need = (Need){first->library, overall->release, .is_oldest = !needed,
                   .is_too_new = overall->is_too_new, .has_conflict = !common};
    EACH(Requirement, requirement, *certain)
        add_reasons(need, lexicon, needed, requirement, at_most);
    list_add(&needs->libraries, need);
    return needed;
}

static void add_reviews(List *reviews, const Lexicon *lexicon, size_t needed,
                        const Requirement *requirement, int at_most) {
    size_t oldest = oldest_of(requirement->working);
    if (requirement->is_likely && oldest > needed) {
        Reason *added = reason_at(lexicon, oldest, requirement, "added", at_most);
        if (at_most == INT_MAX || added->is_too_new)
            list_add(reviews, added);
    }
    if (requirement->is_likely)
        add_removal(reviews, lexicon, requirement);
    if (requirement->changes && newest_of(requirement->changes) > needed)
        list_add(reviews, reason_at(lexicon, newest_of(requirement->changes), requirement,
                                    "changed", INT_MAX));
}

Needs find_needs(Usage *usage, int at_most) {
    const Lexicon *lexicon = usage->lexicon;
    List requirements = find_requirements(usage);
    Needs needs = {.searched = usage->searched};
    EACH(char, library, lexicon->libraries) {
        List certain = {0};
        EACH(Requirement, requirement, requirements)
            if (requirement->library == library && !requirement->is_likely)
                list_add(&certain, requirement);
        size_t needed = certain.count ? add_need(&needs, lexicon, &certain, at_most) : 0;
        EACH(Requirement, requirement, requirements)
            if (requirement->library == library)
                add_reviews(&needs.reviews, lexicon, needed, requirement, at_most);
    }
    return needs;
}
