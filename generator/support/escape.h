/* Any text, in the syntax of a report's format. */
#pragma once

#include "support/diagnostic.h"

/* With its quotes, or `null`. Bytes that are not UTF-8 become U+FFFD. */
const char *json_string(const char *string);

const char *markdown_text(const char *string);

/* A line that GitHub Actions shows at `where`. `level` is "error", "warning" or "notice". */
const char *github_annotation(const char *level, Location where, const char *title,
                              const char *message);
