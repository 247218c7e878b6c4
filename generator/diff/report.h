/* The forms of a comparison's report. They say the same. */
#pragma once

#include "diff/accept.h"
#include "diff/searched.h"

typedef struct {
    const char *old_name, *new_name; /* "CUDA 12.9", or the operand */
    List findings;                   /* Finding */
    List stale;                      /* Acceptance */
    Level mildest_shown;
    const Searched *searched; /* null without --used-in */
} Report;

const char *text_report(const Report *report);
const char *json_report(const Report *report);
const char *markdown_report(const Report *report);
const char *github_report(const Report *report);

/* Counts hidden findings too, but not accepted ones. */
size_t count_findings(const Report *report, Level level);
