/* The manifest: an API as sorted lines of `KIND NAME ATTRIBUTE... [: C declaration]`.
 *
 * It holds what a comparison needs and nothing that churns: no line numbers, no order of
 * declaration, no per-release suffix. Types of other headers are there if the API uses them.
 * Members of anonymous structs and unions count as their parent's. */
#pragma once

#include "model/api.h"
#include "support/lines.h"

enum {
    MANIFEST_FORMAT = 2
};

/* A sorted list of Line, each located at the declaration that it comes from. This gives the
 * untagged types of `api` their names in the manifest: "{CUfoo_st.member}". */
List manifest_facts(Api *api);

const char *manifest_text(const List *facts);

/* In the result, each list is sorted by name, and members are sorted by offset. */
Api *api_from_facts(List *facts, const char *path);

Api *parse_manifest(const char *path, const char *text);

/* Takes out of `api` what `stored`, a manifest of format 1, could not have recorded. */
void keep_to_format_1(Api *api, const Api *stored);

bool is_untagged(const Declaration *declared);

void sort_facts(List *facts);
