/* What is known of a file while its tokens are read. */
#pragma once

#include "scan/calls.h"
#include "scan/conditions.h"

enum {
    LONGEST_PATH = 255,
    DEEPEST_BRACKETS = 16
};

/* A dotted expression, as far as it has been read. */
typedef struct {
    char last[LONGEST_WORD + 1];
    const char *meaning;   /* of the whole: a C name or "@module". Null if unknown */
    const char *base_type; /* of the variable that `path` starts from. Null if unknown */
    char path[LONGEST_PATH + 1];
} Chain;

typedef struct {
    Usage *usage;
    const Lexicon *lexicon;
    const char *path;
    SourceFile *file;
    bool is_python;
    bool is_in_string; /* it reads code that a string holds */
    bool has_names;    /* of the lexicon, so far */
    size_t first_use;  /* of this file, in usage->uses */
    int line, previous_kind;
    Conditions conditions;
    Calls calls;
    Chain chain;
    Chain before_bracket[DEEPEST_BRACKETS];
    int depth;
    Use *named;         /* by the last token, or null */
    bool is_declarator; /* the last token is a variable that follows a FOREIGN type */
    bool is_argument;   /* the last token is a word that starts an argument */
    bool defines_macro; /* the next word is the name after #define */
    bool is_importing;
    int pastes;                      /* the number of `##` in the run that is being read */
    char pasted[LONGEST_WORD + 1];   /* the word before the first of them */
    char macro[LONGEST_WORD + 1];    /* the last that was defined */
    char target[LONGEST_WORD + 1];   /* the variable being assigned or annotated, or "" */
    char assigned[LONGEST_WORD + 1]; /* the same, but kept until the end of the statement */
    const char *declared_type;       /* the type that the next word would be a variable of */
    const char *initialized_type; /* of the last variable declared, for `, next` and `{.member` */
    const char *renamed;          /* what the word after `as` will mean */
    const char *imported_module;  /* within `from module import ...` */
    List starred_modules;         /* char */
    Map meanings, variable_types; /* char, by the file's own names */
} Reader;

/* reader.c */
void copy_word(char *to, const char *word);
Use *add_use(Reader *reader, const char *name, bool is_likely);
void remember(Map *map, const char *word, const char *value);
/* What stands before the innermost open bracket, or null. */
const Chain *callee_of(const Reader *reader);
void read_text(Reader *reader, const char *text, int line, Language language);

/* imports.c */

/* The module or enum in which the name after the next dot is looked up. A word that contains a
 * module's name, such as `_nvvm`, is taken for that module. */
const char *scope_of(const Reader *reader, const Chain *chain);

/* The C name or "@module" that a word stands for, or null. */
const char *meaning_of(Reader *reader, const char *word, bool follows_dot);

/* True if the word is `as` or `import`. */
bool read_import(Reader *reader, const char *word);

/* indirect.c */

/* Only a definition that depends on the release stands in for CUDA's. Any other may be for another
 * build, such as one for HIP. */
void read_macro_name(Reader *reader, const char *word);

/* A macro may put a word after a dot, or paste it to a prefix. */
void read_macro_argument(Reader *reader);

/* A string may be a name that is looked up, or code that is compiled later. */
void read_string(Reader *reader, Token token);

/* In `PREFIX##name`, with nothing pasted after it, the prefix is remembered. */
void read_pasting(Reader *reader, Token token);
