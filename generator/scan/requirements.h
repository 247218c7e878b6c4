/* Which releases each use of a name works in. */
#pragma once

#include "scan/uses.h"

typedef struct {
    Location location;
    const char *name, *library;
    int arguments;    /* as in Reason */
    Releases having;  /* those that have the name, and take that many arguments */
    Releases working; /* those, and the ones for which #if leaves the line out */
    Releases changes; /* those that changed the types of parameters that it may pass */
    bool is_likely;   /* but not certain */
} Requirement;

/* A list of Requirement, with each name once for each line. */
List find_requirements(Usage *usage);
