/* Files of one entry a line that start with a line such as `format 1`. */
#pragma once

#include "support/diagnostic.h"
#include "support/list.h"

typedef struct {
    const char *text; /* without white space at either end */
    Location location;
} Line;

/* The lines after the format line, less blank ones and `#` comments. `kind` is for messages:
 * "a manifest". `version` comes in as the newest format, and goes out as the file's. */
List entry_lines(const char *path, const char *text, const char *kind, int *version);

/* The next run of bytes up to a blank or a colon, with the blanks around it skipped. */
const char *take_word(const char **cursor);
