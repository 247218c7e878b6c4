#include "manifest/history.h"

#include "manifest/manifest.h"
#include "model/release.h"
#include "support/map.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

/* From scripts/embed.py: a line of release names, and then each fact after a '+' or '-' for each
 * release. */
extern const char *const merged_manifests;

List carried_releases(void) {
    List names = {0};
    for (const char *at = merged_manifests; *at != '\n'; at += *at == ' ') {
        size_t length = strcspn(at, " \n");
        list_add(&names, copy_bytes(at, length));
        at += length;
    }
    return names;
}

static const char *next_line(const char *line) {
    return strchr(line, '\n') + 1;
}

#define EACH_LINE(line)                                                                            \
    for (const char *line = next_line(merged_manifests); *line; line = next_line(line))

/* A list of Line, located as in the release's own manifest. */
static List facts_of(const List *releases, size_t index, const char *start) {
    List facts = {0};
    Location location = {format("generated/api/%s.txt", (char *)releases->items[index]), 1, 1};
    EACH_LINE(line) {
        const char *text = line + releases->count;
        location.line += line[index] == '+';
        if (line[index] != '+' || !starts_with(text, start))
            continue;
        Line *fact = NEW(Line);
        *fact = (Line){copy_bytes(text, strcspn(text, "\n")), location};
        list_add(&facts, fact);
    }
    return facts;
}

Api *carried_api(const char *release) {
    List releases = carried_releases();
    EACH(char, name, releases) {
        if (equal(name, release)) {
            List facts = facts_of(&releases, name_index, "");
            return api_from_facts(&facts, release);
        }
    }
    return NULL;
}

List carried_headers(int major, int minor) {
    List releases = carried_releases(), headers = {0};
    size_t count = releases.count;
    while (count && parse_release(releases.items[count - 1]) > release_number(major, minor))
        count--;
    List facts = count ? facts_of(&releases, count - 1, "header ") : (List){0};
    EACH(Line, fact, facts) {
        list_add(&headers, fact->text + strlen("header "));
    }
    return headers;
}

static Map first_releases(void) {
    List releases = carried_releases();
    Map first = {0};
    if (!releases.count)
        return first;
    EACH_LINE(line) {
        if (!starts_with(line + releases.count, "function "))
            continue;
        const char *start = strstr(line, " symbol=") + strlen(" symbol=");
        const char *symbol = copy_bytes(start, identifier_length(start));
        const char *release = releases.items[strspn(line, "-")], *known = map_get(&first, symbol);
        if (!known || parse_release(release) < parse_release(known))
            map_put(&first, symbol, release);
    }
    return first;
}

const char *first_release_with(const char *symbol) {
    static Map first;
    if (!first.count)
        first = first_releases();
    return map_get(&first, symbol);
}
