/* The oldest release of each library that source code can run on. */
#pragma once

#include "scan/uses.h"

/* One name on one line. */
typedef struct {
    Location location;
    const char *name;    /* a member's starts with its struct's */
    int arguments;       /* their number, if it is the reason; otherwise negative */
    const char *verb;    /* "added", "removed" or "changed" */
    const char *release; /* in which that happened */
    bool is_too_new;     /* for --at-most */
} Reason;

typedef struct {
    const char *library, *release;
    bool is_oldest; /* no older release is known, and one might do */
    bool is_too_new;
    bool has_conflict; /* no release has all the names: `release` or an earlier one removed some */
    List added;        /* Reason: what needs `release`, and all else that is too new */
    List removed;      /* Reason: what the newest release lacks */
} Need;

typedef struct {
    List libraries; /* Need, for each that is used */
    List reviews;   /* Reason: what may need another release, but cannot be settled from the text */
    Searched searched;
} Needs;

/* `at_most` is a release_number, or INT_MAX. */
Needs find_needs(Usage *usage, int at_most);

/* needs_report.c. `at_most` is a release's name, or null. */
const char *needs_report(const Needs *needs, const char *at_most, const char *form);
