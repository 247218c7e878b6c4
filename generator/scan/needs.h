/* The oldest release of each library that source code can run on. */
#pragma once

#include "scan/uses.h"

/* One name on one line. */
typedef struct {
    Location location;
    const char *name;    /* a member's starts with its struct's */
    const char *release; /* that added it, or that removed it */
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

/* A Need for each library that is used. `at_most` is a release_number, or INT_MAX. */
List find_needs(Usage *usage, int at_most);

/* needs_report.c. `at_most` is a release's name, or null. */
const char *needs_report(const List *needs, const char *at_most, const char *form);
