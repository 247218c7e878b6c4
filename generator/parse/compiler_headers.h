/* Stand-ins for the few headers that come with a compiler and not with the C library. libclang
 * often cannot find its own copies, and those differ between its versions. A header in the
 * user's folders wins over these. */
#pragma once

#include "support/embedded.h"

#define COMPILER_HEADERS_FOLDER "/cubind-gen/include"

/* Ended by a null path. */
extern const EmbeddedFile compiler_headers[];
