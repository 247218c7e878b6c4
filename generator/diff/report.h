/* The three forms of a comparison's report. They say the same. */
#pragma once

#include "diff/accept.h"

typedef struct {
    const char *old_name, *new_name; /* "CUDA 12.9", or the operand */
    List findings;                   /* Finding */
    List stale;                      /* Acceptance */
} Report;

const char *text_report(const Report *report);
const char *json_report(const Report *report);
const char *markdown_report(const Report *report);

/* Of those that are not accepted. */
size_t count_findings(const Report *report, Level level);
