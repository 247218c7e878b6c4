#include "scan/impact.h"

#include "diff/finding.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

/* What a finding is about, in the old release. */
typedef struct {
    const Finding *finding;
    const Catalog *old;
    const Entry *entry; /* null for an addition */
    const char *tag;    /* of the type, or of an enumerator's enum; may be null */
} Change;

static bool is_named(const Change *change, const char *name) {
    return equal(name, change->finding->subject.name) ||
           has_string(&change->finding->other_names, name);
}

static bool touches_name(const Change *change, const char *name) {
    Entry *used = find_entry(change->old, name);
    if (is_named(change, name) || (used && used->stands_for && is_named(change, used->stands_for)))
        return true;
    if (!used)
        return false;
    /* A type of a header that was not named has no entry. */
    if (!change->entry)
        return change->finding->subject.old.declaration &&
               map_get(contents_of(used), change->finding->subject.name);
    bool has_tag = change->tag && map_get(contents_of(used), change->tag);
    if (change->entry->kind == ENTRY_TYPE)
        return has_tag || map_get(contents_of(used), change->entry->name);
    /* A caller may pass an enumerator as a number, so one that goes or changes matters even where
     * it is not named. */
    return change->entry->kind == ENTRY_ENUMERATOR && has_tag &&
           used->type->kind == TYPE_FUNCTION &&
           diff_rule_level(change->finding->rule) == LEVEL_BREAK;
}

static bool touches_member(const Change *change, Usage *usage, const Use *use) {
    const char *part = change->finding->subject.part;
    if (!change->entry || change->entry->kind != ENTRY_TYPE || !part ||
        !equal(strrchr(part, '.') ? strrchr(part, '.') + 1 : part, use->name))
        return false;
    const Record **structs = structs_of_member(usage, use);
    const Record *changed = follow_members(change->entry->type, part);
    return structs && (changed ? structs[0] == changed : !structs[0]);
}

/* Lists each source line once, under the finding's own name if the line has it. */
static void add_line(Finding *finding, const Use *use) {
    SourceLine *last = finding->lines.count ? finding->lines.items[finding->lines.count - 1] : NULL;
    if (last && last->location.file == use->location.file &&
        last->location.line == use->location.line) {
        if (equal(use->name, finding->subject.name))
            last->name = use->name;
        return;
    }
    SourceLine *line = NEW(SourceLine);
    *line = (SourceLine){use->location, use->name};
    list_add(&finding->lines, line);
}

static void find_lines(Finding *finding, Usage *usage) {
    Change change = {.finding = finding, .old = usage->lexicon->catalogs.items[0]};
    change.entry = find_entry(change.old, finding->subject.name);
    change.tag = change.entry && change.entry->type ? tag_name(change.entry->type) : NULL;
    Map touched = {0};
    EACH(char, name, usage->in_tree.list) {
        if (touches_name(&change, name))
            map_put(&touched, name, name);
    }
    for (size_t i = 0; touched.count && i < usage->uses.count; i++) {
        const Use *use = usage->uses.items[i];
        if (use->is_member ? touches_member(&change, usage, use)
                           : map_get(&touched, use->name) != NULL)
            add_line(finding, use);
    }
}

List findings_in_use(const List *findings, Usage *usage) {
    List kept = {0};
    EACH(Finding, finding, *findings) {
        find_lines(finding, usage);
        if (finding->lines.count)
            list_add(&kept, finding);
    }
    return kept;
}
