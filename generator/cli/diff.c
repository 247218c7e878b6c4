#include "cli/commands.h"

#include "cli/operands.h"
#include "diff/compare.h"
#include "diff/report.h"
#include "scan/impact.h"
#include "support/files.h"
#include "support/text.h"

#include <stdio.h>

static const char *release_name(const Api *api, const char *operand) {
    return api->major ? format("CUDA %d.%d", api->major, api->minor) : operand;
}

/* LEVEL_COUNT for "never". */
static Level level_called(const char *name) {
    Level level = 0;
    while (level < LEVEL_COUNT && !equal(level_name(level), name))
        level++;
    return level;
}

static const char *report_text(const Report *result, const char *form) {
    if (equal(form, "json"))
        return json_report(result);
    if (equal(form, "markdown"))
        return markdown_report(result);
    return equal(form, "github") ? github_report(result) : text_report(result);
}

static size_t count_failures(const Report *result, Level mildest) {
    size_t failures = result->stale.count;
    for (Level level = 0; mildest != LEVEL_COUNT && level <= mildest; level++)
        failures += count_findings(result, level);
    return failures;
}

static List findings_in_use(const List *findings) {
    List kept = {0};
    EACH(Finding, finding, *findings)
        if (finding->lines.count)
            list_add(&kept, finding);
    return distinct_findings(&kept);
}

int diff_command(const Options *options) {
    if (options->excluded.count && !options->used_in.count)
        fail(NOWHERE, "--exclude goes with --used-in");
    List acceptances = {0};
    if (options->accept)
        acceptances =
            parse_accept_file(options->accept, read_text_file(options->accept, MAX_ACCEPT_BYTES));
    List apis = read_operands(options);
    Report result = {.old_name = release_name(apis.items[0], options->operands.items[0]),
                     .new_name = release_name(apis.items[1], options->operands.items[1]),
                     .findings = compare_apis(apis.items[0], apis.items[1]),
                     .mildest_shown = level_called(options->show)};
    if (options->used_in.count) {
        apis = with_releases_between(&apis);
        Usage *usage = find_uses(make_lexicon(&apis, load_rules(&(List){0})), &options->used_in,
                                 &options->excluded);
        find_touched_lines(&result.findings, usage);
        result.searched = &usage->searched;
    }
    /* Before the filter, so that one accept file serves with and without it. */
    result.stale = apply_acceptances(&acceptances, &result.findings);
    if (options->used_in.count)
        result.findings = findings_in_use(&result.findings);
    fputs(report_text(&result, options->format), stdout);
    EACH(Acceptance, entry, result.stale)
        report(entry->location, "error", "stale entry: there is no finding '%s %s'", entry->rule,
               entry->path);
    return count_failures(&result, level_called(options->fail_on)) ? EXIT_FINDINGS : EXIT_FINE;
}
