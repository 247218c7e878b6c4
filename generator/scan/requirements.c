#include "scan/requirements.h"

#include "scan/arity.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

typedef struct {
    Usage *usage;
    const Lexicon *lexicon;
    Arities arities;
    List requirements;
    Map last_by_name; /* Requirement */
    Map forms;        /* by file and function: the Releases that all of its calls there fit */
} Finder;

static const char *owner_name(const Lexicon *lexicon, const Record **structs, const char **header) {
    size_t newest = lexicon->catalogs.count - 1;
    while (!structs[newest])
        newest--;
    *header = structs[newest]->declared.header;
    return public_name(lexicon->catalogs.items[newest], structs[newest]);
}

/* Gives the member's header, or null if the word is no member or every release has it. */
static const char *resolve_member(Finder *finder, Requirement *requirement, const Use *use) {
    const Lexicon *lexicon = finder->lexicon;
    const MemberName *member = map_get(&lexicon->members, use->name);
    const char *header = member->header;
    Owner owner = owner_of_member(finder->usage, use);
    requirement->is_likely |= owner.evidence <= BY_GUESS;
    if (!owner.structs) {
        requirement->having = member->releases;
        return is_distinctive(use->name) && !is_like_python(use->file->language) ? header : NULL;
    }
    const char *name = owner_name(lexicon, owner.structs, &header);
    /* A release may have the member although it lacks the function that led us to its struct. */
    EACH(Catalog, catalog, lexicon->catalogs) {
        const Entry *entry = owner.structs[catalog_index] ? NULL : find_entry(catalog, name);
        if (owner.structs[catalog_index] ||
            (entry && entry->type && follow_members(entry->type, use->name)))
            requirement->having |= only_release(catalog_index);
    }
    requirement->name = format("%s.%s", name, use->name);
    return requirement->having == lexicon->all ? NULL : header;
}

static const char *form_key(const Use *use) {
    return format("%p %s", (void *)use->file, use->name);
}

/* Whether the file calls the function in both an old and a new way, and so seems to choose. */
static bool has_other_form(const Finder *finder, const Use *use) {
    const Releases *common = map_get(&finder->forms, form_key(use));
    return common && !*common;
}

static void note_form(Finder *finder, const Use *use) {
    if (!use->call || !(use->is_conditional || is_like_python(use->file->language)))
        return;
    Releases taking = releases_taking(&finder->arities, finder->lexicon, use);
    if (!taking || taking == finder->lexicon->all)
        return;
    Releases *common = map_get(&finder->forms, form_key(use));
    if (!common)
        map_put(&finder->forms, form_key(use),
                memcpy(common = NEW(Releases), &taking, sizeof taking));
    *common &= taking;
}

static const char *resolve_name(Finder *finder, Requirement *requirement, const Use *use) {
    const Lexicon *lexicon = finder->lexicon;
    const Entry *entry = map_get(&lexicon->entries, use->name);
    Releases having = releases_with(lexicon, use->name, use->file->language);
    Releases taking = having & releases_taking(&finder->arities, lexicon, use);
    if (taking && taking != having && !has_other_form(finder, use)) {
        requirement->arguments = use->call->argument_count;
        having = taking;
    }
    requirement->having = having | releases_at(&finder->usage->stand_ins, use->name);
    /* A change matters if the line is compiled both before and after it. */
    Releases reached = having & use->compiled;
    if (signature_of(entry))
        requirement->changes =
            signature_changes(&finder->arities, lexicon, use->name) & reached & reached << 1;
    return entry->header;
}

/* A line that #if leaves out of the oldest releases, but not out of all that lack its name, still
 * needs the release that added the name. */
static Releases working_releases(Releases having, Releases compiled, Releases all) {
    Releases before = (having & -having) - 1, left_out = all & ~compiled;
    return having | (compiled & before ? left_out & ~before : left_out);
}

static void add_requirement(Finder *finder, const Use *use) {
    Requirement found = {use->location, use->name, .arguments = -1, .is_likely = use->is_likely};
    const char *header = (use->member ? resolve_member : resolve_name)(finder, &found, use);
    found.library = header ? map_get(&finder->lexicon->library_of_header, header) : NULL;
    if (!found.library || !found.having)
        return;
    found.working = working_releases(found.having, use->compiled, finder->lexicon->all);
    Requirement *last = map_get(&finder->last_by_name, found.name);
    if (last && is_same_line(last->location, found.location) && last->working == found.working) {
        last->is_likely &= found.is_likely;
        return;
    }
    Requirement *requirement = NEW(Requirement);
    *requirement = found;
    map_put(&finder->last_by_name, found.name, requirement);
    list_add(&finder->requirements, requirement);
}

List find_requirements(Usage *usage) {
    Finder finder = {usage, .lexicon = usage->lexicon};
    EACH(Use, use, usage->uses)
        note_form(&finder, use);
    EACH(Use, use, usage->uses)
        add_requirement(&finder, use);
    return finder.requirements;
}
