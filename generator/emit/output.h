#pragma once

#include "support/list.h"

/* Makes `files`, a list of OutputFile, the generated files in `folder`. If that fails, the folder
 * is as it was. Files that cubind-gen did not write are never replaced or removed. */
void replace_output(const char *folder, const List *files);
