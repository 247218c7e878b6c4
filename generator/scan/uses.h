/* Where source code uses the names of a lexicon. */
#pragma once

#include "scan/lexicon.h"

/* The distinct C names that a file or a whole tree uses. */
typedef struct {
    List list; /* char */
    Map seen;
    bool is_python; /* of a file */
    Map searches;   /* what members.c has found through these names */
} NameSet;

typedef struct {
    Location location;
    const char *name; /* in C */
    NameSet *in_file;
    /* For a member: */
    bool is_member;
    const char *holder;    /* the word before its dot, or "" */
    const char *base_type; /* of the expression's first variable, or the function that gave it */
    const char *path;      /* the members from that variable on: "sm.flags" */
} Use;

typedef struct {
    const Lexicon *lexicon;
    List uses; /* Use, by file and line */
    NameSet in_tree;
} Usage;

/* `paths` are files or folders, and `excluded` glob patterns. */
Usage *find_uses(const Lexicon *lexicon, const List *paths, const List *excluded);

/* members.c */

/* Whether a member's name is made of several words, and so unlikely to be another object's. */
bool is_distinctive(const char *member);

/* The struct that a member's use refers to in each of the lexicon's releases, null where it has no
 * such member. The whole is null if the word is taken to be some other object's attribute. */
const Record **structs_of_member(Usage *usage, const Use *use);
