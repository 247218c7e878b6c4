/* Every spelling that is looked for in source code: those of several releases, in C and Python. */
#pragma once

#include "rules/rules.h"
#include "scan/catalog.h"

/* A set of a lexicon's releases, with a bit for each. */
typedef uint64_t Releases;

static inline Releases only_release(size_t index) {
    return (Releases)1 << index;
}

/* These take a set that is not empty. */
static inline size_t oldest_of(Releases releases) {
    return (size_t)__builtin_ctzll(releases);
}

static inline size_t newest_of(Releases releases) {
    return (size_t)(63 - __builtin_clzll(releases));
}

typedef struct {
    const char *name, *header;
    Releases releases; /* in which some struct has a member of this name */
} MemberName;

typedef struct {
    const Rules *rules;
    List catalogs; /* Catalog, oldest first */
    Releases all;
    Map entries;   /* by C name, from the newest release that has it */
    Map members;   /* MemberName */
    Map by_ending; /* List of names: cuFooBar is under "FooBar" and "Bar" */
    /* Where Python has other names than C: "@module.name" and "CEnum.NAME" give the C name. */
    Map python_names;
    List renaming_modules; /* char: "@module" */
    Map library_of_header; /* char */
    List libraries;        /* char */
} Lexicon;

/* `apis` come from manifests, oldest first. */
Lexicon *make_lexicon(const List *apis, const Rules *rules);

/* Those in which a program in that language can write the name. */
Releases releases_with(const Lexicon *lexicon, const char *name, Language language);

/* For Python's `word` in `scope`, which is "@module" or an enum. Null if there is none. */
const char *c_name_of(const Lexicon *lexicon, const char *scope, const char *word);

/* Bindings often drop a constant's prefix: foo.BAR is FOO_BAR. Null if there is no such name. */
const char *prefixed_name(const Lexicon *lexicon, const char *module, const char *word);
