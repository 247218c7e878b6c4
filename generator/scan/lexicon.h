/* Every C name that is looked for in source code: those of several releases. */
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
    Map entries;           /* by C name, from the newest release that has it */
    Map members;           /* MemberName */
    Map by_ending;         /* List of names: cuFooBar is under "FooBar" and "Bar" */
    Map library_of_header; /* char */
    List libraries;        /* char */
} Lexicon;

/* `apis` come from manifests, oldest first. */
Lexicon *make_lexicon(const List *apis, const Rules *rules);

/* Those in which a program in that language can write the name. */
Releases releases_with(const Lexicon *lexicon, const char *name, Language language);
