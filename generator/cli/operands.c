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

/* Whether it has every header of the built-in libraries that its release has. */
static bool is_whole_release(const Api *api) {
    List expected = carried_headers(api->major, api->minor);
    EACH(char, header, expected) {
        if (!has_string(&api->headers, header))
            return false;
    }
    return expected.count;
}

/* The headers to read from a folder: those of --header, or else those of `other`, a manifest. If
 * that is a plain release, the list is empty, which stands for all that the folder has. */
static List headers_to_read(const Options *options, const Api *other) {
    if (!other || options->headers.count)
        return options->headers;
    bool is_default = is_whole_release(other) &&
                      other->headers.count == carried_headers(other->major, other->minor).count;
    return is_default ? (List){0} : other->headers;
}

/* The headers of `own` to compare. If `other` is only part of a release, a library's header that it
 * lacks is left out, since it would show as added or removed. */
static List comparable_headers(const Api *own, const Api *other, const char *other_name) {
    List built_in = carried_headers(own->major, own->minor), kept = {0}, dropped = {0};
    bool is_whole = is_whole_release(other);
    EACH(char, header, own->headers) {
        bool is_missing =
            !is_whole && has_string(&built_in, header) && !has_string(&other->headers, header);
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
           !api->enums.count && !api->constants.count;
}

List read_operands(const Options *options) {
    const char *old_name = options->operands.items[0], *new_name = options->operands.items[1];
    Api *old = read_manifest(old_name, &options->headers);
    Api *new = read_manifest(new_name, &options->headers);
    List headers = headers_to_read(options, old ? old : new), both = {0};
    old = old ? old : read_folder(old_name, &headers);
    new = new ? new : read_folder(new_name, &headers);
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
