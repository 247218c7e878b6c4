/* Every spelling that is looked for in source code: those of several releases, in C and Python. */
#pragma once

#include "rules/rules.h"
#include "scan/catalog.h"

typedef struct {
    List catalogs; /* Catalog, oldest first */
    Map entries;   /* by C name, from the newest release that has it */
    Map members;   /* the set of the names of all structs' members */
    /* Where Python has other names than C: "@module.name" and "CEnum.NAME" give the C name. */
    Map python_names;
    List renaming_modules; /* char: "@module" */
    Map library_of_header; /* char */
    List libraries;        /* char */
} Lexicon;

/* `apis` come from manifests, oldest first. */
Lexicon *make_lexicon(const List *apis, const Rules *rules);
