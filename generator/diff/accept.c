#include "diff/accept.h"

#include "model/api.h"
#include "support/lines.h"
#include "support/map.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

static bool is_rule(const char *name) {
    for (DiffRule rule = 0; rule < DIFF_RULE_COUNT; rule++)
        if (equal(diff_rule_name(rule), name))
            return true;
    return false;
}

static const char *key_of(const char *rule, const char *path) {
    return format("%s %s", rule, path);
}

static Acceptance *parse_entry(const Line *line) {
    Acceptance *entry = NEW(Acceptance);
    const char *rest = line->text;
    entry->location = line->location;
    entry->rule = take_word(&rest);
    entry->path = take_word(&rest);
    if (!is_rule(entry->rule))
        fail(line->location, "no rule is called '%s'", entry->rule);
    if (!*entry->path || *rest != ':' || !rest[1])
        fail(line->location, "expected a name, a colon and a reason: '%s NAME: why it is accepted'",
             entry->rule);
    entry->reason = rest + 1 + strspn(rest + 1, " \t");
    return entry;
}

List parse_accept_file(const char *path, const char *text) {
    List entries = {0};
    Map by_key = {0};
    List lines = entry_lines(path, text, "an accept file", &(int){1});
    EACH(Line, line, lines) {
        Acceptance *entry = parse_entry(line);
        const char *key = key_of(entry->rule, entry->path);
        const Acceptance *earlier = map_get(&by_key, key);
        if (earlier)
            fail(line->location, "'%s' is also on line %d", key, earlier->location.line);
        map_put(&by_key, key, entry);
        list_add(&entries, entry);
    }
    return entries;
}

/* cubind-gen 0.1.0 reported such macros, so a stored file may have an entry for one. */
static bool is_about_version(const Acceptance *entry) {
    return equal(entry->rule, diff_rule_name(VALUE_CHANGED)) && is_version_macro(entry->path);
}

List apply_acceptances(const List *acceptances, const List *findings) {
    Map by_key = {0}, removals = {0};
    EACH(Acceptance, entry, *acceptances)
        map_put(&by_key, key_of(entry->rule, entry->path), entry);
    EACH(Finding, finding, *findings) {
        const char *rule = diff_rule_name(finding->rule);
        Acceptance *entry = map_get(&by_key, key_of(rule, subject_path(&finding->subject)));
        if (!entry)
            entry = map_get(&by_key, key_of(rule, finding->subject.name));
        /* cubind-gen 0.1.0 reported a macro such as FOO_MAX under the other rule. */
        if (!entry && finding->rule == SENTINEL_MOVED)
            entry = map_get(&by_key, key_of(diff_rule_name(VALUE_CHANGED), finding->subject.name));
        /* There, the removal of a member stood for the change of layout too. */
        if (!entry && finding->follows_removal)
            entry = map_get(&removals, finding->subject.name);
        if (entry && finding->rule == MEMBER_REMOVED)
            map_put(&removals, finding->subject.name, entry);
        if (entry) {
            entry->is_used = true;
            finding->accepted = entry->reason;
        }
    }
    List stale = {0};
    EACH(Acceptance, entry, *acceptances)
        if (!entry->is_used && !is_about_version(entry))
            list_add(&stale, entry);
    return stale;
}
