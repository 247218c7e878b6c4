#include "cli/commands.h"

#include "manifest/history.h"
#include "scan/needs.h"
#include "support/text.h"

#include <limits.h>
#include <stdio.h>

static int highest_allowed(const char *at_most, const List *releases) {
    if (!at_most)
        return INT_MAX;
    if (parse_release(at_most) < 0)
        fail(NOWHERE, "--at-most takes a release such as 12.4, not '%s'", at_most);
    if (releases->count && parse_release(at_most) < parse_release(releases->items[0]))
        fail(NOWHERE, "nothing is known about %s: the oldest release is %s", at_most,
             (char *)releases->items[0]);
    return parse_release(at_most);
}

int needs_command(const Options *options) {
    List releases = carried_releases(), apis = {0};
    int at_most = highest_allowed(options->at_most, &releases);
    EACH(char, release, releases) {
        list_add(&apis, carried_api(release));
    }
    const Lexicon *lexicon = make_lexicon(&apis, load_rules(&(List){0}));
    Needs needs = find_needs(find_uses(lexicon, &options->operands, &options->excluded), at_most);
    fputs(needs_report(&needs, options->at_most, options->format), stdout);
    EACH(Need, need, needs.libraries) {
        if (need->is_too_new || (options->at_most && need->has_conflict))
            return EXIT_FINDINGS;
    }
    return EXIT_FINE;
}
