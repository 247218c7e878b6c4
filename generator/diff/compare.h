#pragma once

#include "diff/finding.h"
#include "model/api.h"

/* A sorted list of Finding. Both models come from api_from_facts. A type from a header outside
 * their `headers` is compared only if something inside uses it. */
List compare_apis(const Api *old, const Api *new);
