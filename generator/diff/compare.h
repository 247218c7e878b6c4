#pragma once

#include "diff/finding.h"
#include "model/api.h"

/* A sorted list of Finding. Both models come from api_from_facts. What other headers than those in
 * `headers` declare counts only where it is used. */
List compare_apis(const Api *old, const Api *new);
