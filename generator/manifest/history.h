/* The manifests of all supported releases, which the program carries. */
#pragma once

#include "model/api.h"

/* Their names, oldest first: "12.0". */
List carried_releases(void);

/* Null if `release` is none of those names. */
Api *carried_api(const char *release);

/* The headers of the newest carried release that is not after this one. Empty if there is none. */
List carried_headers(int major, int minor);

/* The name of the first release that has the symbol, or null. */
const char *first_release_with(const char *symbol);
