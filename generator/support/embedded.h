/* The templates and rules that the build packs into the program. */
#pragma once

typedef struct {
    const char *path; /* from the repository's root: "templates/wrapper.m4" */
    const char *text;
} EmbeddedFile;

/* Sorted by path, and ended by a null path. */
extern const EmbeddedFile embedded_files[];
