/* What the generator accepts. docs/limits.md lists these. */
#pragma once

#include "model/api.h"

enum {
    MAX_HEADER_BYTES = 32 << 20,
    MAX_MANIFEST_BYTES = 64 << 20,
    MAX_TYPE_DEPTH = 64,       /* pointers, arrays, callbacks and typedefs within one type */
    MAX_TYPE_PARTS = 4096,     /* the same, counted over all of a callback's parameters */
    MAX_RECORD_DEPTH = 64,     /* structs within structs */
    MAX_RECORD_MEMBERS = 2048, /* with those of the structs inside it */
    MAX_RECORD_BYTES = 1 << 30,
    MAX_MACRO_DEPTH = 256,
    MAX_MACRO_TOKENS = 1 << 16, /* once expanded */
    /* Processor time and memory for each started MiB of the named headers. */
    CLANG_SECONDS_PER_MEGABYTE = 5,
    CLANG_MEGABYTES_PER_MEGABYTE = 512,
};

void check_type_depth(int depth, Location where);

/* These fail beyond the limits, and so on a type that contains itself. Once they have passed, code
 * may recurse over the type or the record's members. */
void check_type_limits(const Type *type, Location where);
void check_record_limits(const Record *record);
