/* Headers to API model. */
#pragma once

#include "model/api.h"

typedef enum {
    FOR_BINDINGS,
    FOR_MANIFEST, /* also what cannot be bound: other macros, and overloads */
} Purpose;

/* `folders` are what the user named: include folders or toolkit roots. Fails with a located
 * message on a missing or truncated header and on any clang error. A define is NAME or NAME=VALUE.
 * With `others`, which may be null, headers that only include others are followed: see facade.h. */
Api *parse_headers(const List *folders, const List *headers, const List *defines, Purpose purpose,
                   const List *others);
