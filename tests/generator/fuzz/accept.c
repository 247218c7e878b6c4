/* Reads an accept file, and reports one finding with it. */
#include "harness.h"

#include "diff/report.h"

static void exercise(char *text) {
    Finding finding = {.rule = CONST_LOST, .subject = {.name = "f", .part = "p"}, .detail = ""};
    Report result = {.old_name = "old", .new_name = "new", .mildest_shown = LEVEL_OK};
    list_add(&result.findings, &finding);
    List entries = parse_accept_file("input", text);
    result.stale = apply_acceptances(&entries, &result.findings);
    text_report(&result);
    json_report(&result);
    markdown_report(&result);
    github_report(&result);
}
