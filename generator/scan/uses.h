/* Where source code uses the names of a lexicon. */
#pragma once

#include "scan/python_names.h"
#include "scan/sources.h"

/* The distinct C names that a file or a whole tree uses. */
typedef struct {
    List list; /* char */
    Map seen;
    Map searches; /* what members.c has found through these names */
} NameSet;

typedef struct {
    Language language;
    bool imports_safe; /* cubind.safe, whose functions take other arguments */
    NameSet names;
} SourceFile;

typedef struct {
    int argument_count; /* negative if they cannot be counted */
    List numbers;       /* int64_t: the arguments that are plain numbers */
    bool has_directive, is_through_ctypes;
} Call;

/* What stands before a member's name. */
typedef struct {
    const char *holder;    /* the word before its dot, or "" */
    const char *base_type; /* of the expression's first variable, or the function that gave it */
    const char *path;      /* the members from that variable on: "sm.flags" */
    bool is_foreign;       /* the variable is declared with a type that is not in the lexicon */
} Access;

typedef struct {
    Location location;
    const char *name; /* in C */
    SourceFile *file;
    Releases compiled;   /* those in which its #if lines may let it through */
    bool is_conditional; /* it has such lines */
    bool is_likely;      /* but not certain: it is in a string, or a macro may paste it together */
    bool is_declarator;  /* it stands where the program would declare the name itself */
    /* Only while reading: the macro that may paste a prefix to `name`, its argument. */
    const char *macro;
    Call *call;     /* null unless it is called */
    Access *member; /* null unless it is a member's name */
} Use;

typedef struct {
    const Lexicon *lexicon;
    const PythonNames *python; /* null until a file needs them */
    List uses;                 /* Use, by file and line */
    NameSet in_tree;
    /* Both give Releases. */
    Map pastes;    /* `#define GET(name) PFN_##name` is under "PFN_" and "GET PFN_" */
    Map stand_ins; /* the names that the program defines itself */
    Searched searched;
} Usage;

/* `paths` are files or folders, and `excluded` glob patterns. */
Usage *find_uses(const Lexicon *lexicon, const List *paths, const List *excluded);

/* For a Map of Releases. */
void add_releases(Map *map, const char *key, Releases releases);
Releases releases_at(const Map *map, const char *key);

/* reader.c. Adds one file's uses. */
void read_source(Usage *usage, const char *path, const char *text, Language language);

/* members.c */

/* Whether a member's name is made of several words, and so unlikely to be another object's. */
bool is_distinctive(const char *member);

typedef enum {
    BY_NOTHING, /* no struct that the code uses has such a member */
    BY_GUESS,   /* one has, but the word may well be another object's */
    BY_NAMES,
    BY_VARIABLE,
} Evidence;

typedef struct {
    Evidence evidence;
    const Record **structs; /* for each of the lexicon's releases; null where it lacks the member */
} Owner;

Owner owner_of_member(Usage *usage, const Use *use);
