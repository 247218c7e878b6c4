#include "cli/operands.h"

#include "cli/libraries.h"
#include "manifest/history.h"
#include "manifest/manifest.h"
#include "model/limits.h"
#include "model/release.h"
#include "support/files.h"
#include "support/text.h"

#include <unistd.h>

Api *read_release_or_file(const char *operand) {
    if (parse_release(operand) < 0 || access(operand, F_OK) == 0)
        return parse_manifest(operand, read_text_file(operand, MAX_MANIFEST_BYTES));
    Api *api = carried_api(operand);
    List releases = carried_releases();
    if (!api)
        fail(IN_FILE(operand),
             "no such file, and none of the releases that this cubind-gen knows: %s",
             joined(&releases, ", "));
    return api;
}

/* Reads a manifest or a release by its name. Null for a folder. */
static Api *read_manifest(const char *operand, const List *headers) {
    if (is_folder(operand))
        return NULL;
    if (ends_with(operand, ".h"))
        fail(IN_FILE(operand), "name this header's folder, and give its name to --header");
    Api *api = read_release_or_file(operand);
    EACH(char, header, *headers) {
        if (!has_string(&api->headers, header))
            fail(IN_FILE(operand), "the manifest was not made from %s", header);
    }
    if (headers->count)
        api->headers = *headers;
    return api;
}

/* Headers go through a manifest's facts too, so both kinds of operand give the same findings. */
static Api *read_folder(const char *folder, const List *headers) {
    List folders = {0};
    list_add(&folders, folder);
    List facts = manifest_facts(read_api(&folders, headers));
    return api_from_facts(&facts, folder);
}

/* The headers to read from a folder: those of --header, or else those of `other`, a manifest. If
 * that is a plain release, the list is empty, which stands for all that the folder has. */
static List headers_to_read(const Options *options, const Api *other) {
    if (!other || options->headers.count)
        return options->headers;
    List built_in = carried_headers(other->major, other->minor);
    bool is_plain = has_required_headers(&other->headers);
    EACH(char, header, other->headers)
        is_plain &= has_string(&built_in, header);
    return is_plain ? (List){0} : other->headers;
}

/* The headers of `own` to compare. A library's header that `other` lacks would show as added or
 * removed, so it is left out, unless `other` is a release that really has no such header. */
static List comparable_headers(const Api *own, const Api *other, const char *other_name) {
    List built_in = carried_headers(own->major, own->minor), kept = {0}, dropped = {0};
    List expected = carried_headers(other->major, other->minor);
    bool is_release = expected.count && has_required_headers(&other->headers);
    EACH(char, header, own->headers) {
        bool is_missing = has_string(&built_in, header) && !has_string(&other->headers, header) &&
                          (!is_release || has_string(&expected, header));
        list_add(is_missing ? &dropped : &kept, header);
    }
    if (!kept.count)
        fail(IN_FILE(other_name), "it has none of the other side's headers");
    if (dropped.count)
        report(IN_FILE(other_name), "note", "it lacks these headers, so they are not compared: %s",
               joined(&dropped, ", "));
    return kept;
}

static bool is_empty(const Api *api) {
    return !api->functions.count && !api->typedefs.count && !api->records.count &&
           !api->enums.count && !api->constants.count && !api->macros.count &&
           !api->overloads.count && !api->variables.count;
}

static void allow_for_format(const Api *stored, const char *name, Api *other) {
    if (!stored->is_format_1 || other->is_format_1)
        return;
    if (other->macros.count || other->overloads.count || other->variables.count)
        report(IN_FILE(name), "note",
               "it is of format 1, so of macros only integers are compared, and no variables "
               "and nothing of C++; `cubind-gen api` makes a fuller manifest");
    keep_to_format_1(other, stored);
}

List read_operands(const Options *options) {
    const char *old_name = options->operands.items[0], *new_name = options->operands.items[1];
    Api *old = read_manifest(old_name, &options->headers);
    Api *new = read_manifest(new_name, &options->headers);
    List headers = headers_to_read(options, old ? old : new), both = {0};
    old = old ? old : read_folder(old_name, &headers);
    new = new ? new : read_folder(new_name, &headers);
    allow_for_format(old, old_name, new);
    allow_for_format(new, new_name, old);
    if (is_empty(old) && is_empty(new))
        fail(IN_FILE(old->headers.items[0]),
             "it declares nothing that can be compared; name the headers that do");
    List old_headers = comparable_headers(old, new, new_name);
    new->headers = comparable_headers(new, old, old_name);
    old->headers = old_headers;
    list_add(&both, old);
    list_add(&both, new);
    return both;
}

List with_releases_between(const List *operands) {
    const Api *old = operands->items[0], *new = operands->items[1];
    List releases = carried_releases(), apis = {0};
    list_add(&apis, old);
    EACH(char, release, releases) {
        if (!old->major || parse_release(release) <= release_number(old->major, old->minor) ||
            parse_release(release) >= release_number(new->major, new->minor))
            continue;
        Api *api = carried_api(release);
        api->headers = new->headers;
        if (new->is_format_1 || old->is_format_1)
            keep_to_format_1(api, new);
        list_add(&apis, api);
    }
    list_add(&apis, new);
    return apis;
}
