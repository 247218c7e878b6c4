/* Python's spellings, for the libraries whose modules do not keep the names of C. */
#pragma once

#include "scan/lexicon.h"

typedef struct {
    const Lexicon *lexicon;
    List modules; /* char: "@module" */
    /* "@module.name" and "CEnum.NAME" give a C name. An enum that C has as macros gives a scope. */
    Map names;
    Map members; /* the name in C */
} PythonNames;

PythonNames *find_python_names(const Lexicon *lexicon);

/* For `word` in `scope`, which is a module or an enum. Null if there is none. */
const char *c_name_of(const PythonNames *python, const char *scope, const char *word);

/* Bindings often drop a constant's prefix: foo.BAR is FOO_BAR. Null if there is no such name. */
const char *prefixed_name(const Lexicon *lexicon, const char *module, const char *word);
