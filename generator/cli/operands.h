/* OLD and NEW of `diff`: each a release's name, a manifest or a folder of headers. */
#pragma once

#include "cli/commands.h"
#include "model/api.h"

/* A carried release by its name, or a manifest. */
Api *read_release_or_file(const char *operand);

/* The two Api. Their `headers` are those to compare. */
List read_operands(const Options *options);

/* OLD, the releases after it that the program carries, and NEW. */
List with_releases_between(const List *operands);
