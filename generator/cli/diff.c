#include "cli/commands.h"

#include "cli/libraries.h"
#include "diff/compare.h"
#include "diff/report.h"
#include "manifest/manifest.h"
#include "model/limits.h"
#include "support/files.h"
#include "support/map.h"
#include "support/text.h"

#include <stdio.h>

/* Null for a folder. */
static Api *read_manifest(const char *path, const Options *options) {
    if (is_folder(path))
        return NULL;
    if (ends_with(path, ".h"))
        fail(IN_FILE(path), "name this header's folder, and give its name to --header");
    Api *api = parse_manifest(path, read_text_file(path, MAX_MANIFEST_BYTES));
    if (!options->headers.count)
        return api;
    Map listed = {0};
    EACH(char, header, api->headers)
        map_put(&listed, header, header);
    EACH(char, header, options->headers)
        if (!map_get(&listed, header))
            fail(IN_FILE(path), "the manifest was not made from %s", header);
    api->headers = options->headers;
    return api;
}

/* Headers go through a manifest's facts too, so both kinds of operand give the same findings. */
static Api *read_headers(const char *folder, const List *headers) {
    List folders = {0};
    list_add(&folders, folder);
    List facts = manifest_facts(read_api(&folders, headers));
    return api_from_facts(&facts, folder);
}

static const char *release_name(const Api *api, const char *operand) {
    return api->major ? format("CUDA %d.%d", api->major, api->minor) : operand;
}

static Report compare_operands(const Options *options) {
    const char *old_path = options->operands.items[0];
    const char *new_path = options->operands.items[1];
    const Api *old = read_manifest(old_path, options);
    const Api *new = read_manifest(new_path, options);
    if (!old)
        old = read_headers(old_path, new ? &new->headers : &options->headers);
    if (!new)
        new = read_headers(new_path, &old->headers);
    return (Report){.old_name = release_name(old, old_path),
                    .new_name = release_name(new, new_path),
                    .findings = compare_apis(old, new)};
}

int diff_command(const Options *options) {
    List acceptances = {0};
    if (options->accept)
        acceptances =
            parse_accept_file(options->accept, read_text_file(options->accept, MAX_ACCEPT_BYTES));
    Report result = compare_operands(options);
    result.stale = apply_acceptances(&acceptances, &result.findings);

    if (equal(options->format, "json"))
        fputs(json_report(&result), stdout);
    else if (equal(options->format, "markdown"))
        fputs(markdown_report(&result), stdout);
    else
        fputs(text_report(&result), stdout);
    EACH(Acceptance, entry, result.stale)
        report(entry->location, "error", "stale entry: there is no finding '%s %s'", entry->rule,
               entry->path);

    size_t failures = result.stale.count;
    if (!equal(options->fail_on, "never"))
        failures += count_findings(&result, LEVEL_BREAK);
    if (equal(options->fail_on, "review"))
        failures += count_findings(&result, LEVEL_REVIEW);
    return failures ? EXIT_FINDINGS : EXIT_FINE;
}
