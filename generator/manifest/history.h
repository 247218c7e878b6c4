/* The manifests of all supported releases, which are compiled into the generator. */
#pragma once

#include "model/api.h"

/* The releases' names, such as "12.0", oldest first. */
List carried_releases(void);

/* Null if `release` is none of those names. */
Api *carried_api(const char *release);

/* The headers of the newest carried release that is not after this one. Empty if there is none. */
List carried_headers(int major, int minor);

/* The name of the first release that has the symbol, or null. */
const char *first_release_with(const char *symbol);
