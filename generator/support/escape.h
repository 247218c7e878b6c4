/* Any text, in the syntax of a report's format. In all of them, control characters and bytes that
 * are not UTF-8 are written as \uXXXX. */
#pragma once

#include "support/diagnostic.h"

/* For one line of a terminal or of a CI job's log. */
const char *plain_text(const char *string);

/* With its quotes, or `null`. */
const char *json_string(const char *string);

const char *markdown_text(const char *string);
const char *markdown_code(const char *string);

/* A line that GitHub Actions shows at `where`. `level` is "error", "warning" or "notice". */
const char *github_annotation(const char *level, Location where, const char *title,
                              const char *message);
