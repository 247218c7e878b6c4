/* Reads a manifest, or two with a form feed between them, and reports on their differences. */
#include "harness.h"

#include "diff/compare.h"
#include "diff/report.h"
#include "manifest/manifest.h"

#include <string.h>

static void exercise(char *text) {
    char *second = strchr(text, '\f');
    if (second)
        *second++ = '\0';
    const Api *old = parse_manifest("old", text);
    const Api *new = parse_manifest("new", second ? second : text);
    Report result = {.old_name = "old",
                     .new_name = "new",
                     .mildest_shown = LEVEL_OK,
                     .findings = compare_apis(old, new)};
    text_report(&result);
    json_report(&result);
    markdown_report(&result);
    github_report(&result);
}
