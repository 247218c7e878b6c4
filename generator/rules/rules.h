/* Rules files, parsed. Whether a rule fits its declaration is for the planner to say. */
#pragma once

#include "model/release.h"
#include "support/diagnostic.h"
#include "support/list.h"
#include "support/map.h"

#include <stdbool.h>

typedef enum {
    NO_WORD,
#define WORD(id, ...) id,
#include "rules/words.def"
#undef WORD
    WORD_LIMIT
} WordId;

/* A set of words, as an array that ends with NO_WORD. */
#define WORDS(...) ((const WordId[]){__VA_ARGS__, NO_WORD})

typedef struct {
    WordId id;
    List arguments; /* char */
    Location location;
} Word;

/* `owner|owner.part|part word word(argument, argument)`. Several owners share the rule; several
 * parts are names of one parameter. The owner is `@name` for a library. In a pattern, names may
 * have a `*`, several parts are alternatives, and `(type|type)` may follow them. */
typedef struct Rule {
    List owners;                /* char */
    List parts;                 /* char; none for a rule about the owner itself */
    List words;                 /* Word */
    List types;                 /* char: those that a pattern selects, as normal_type gives them */
    const char *subject, *text; /* the subject and the words, as written */
    bool is_pattern;
    const struct Rule *pattern; /* the one that this rule was written out from, or null */
    Location location;
    int file_number;
    int since, before; /* releases, as release_number gives them */
} Rule;

typedef struct {
    const char *path, *text;
    List rules; /* Rule */
    bool is_built_in;
} RulesFile;

/* A zeroed Rules is empty. */
typedef struct Rules {
    Map by_owner;   /* List of Rule */
    Map by_subject; /* "owner.part" or "owner": List of Rule */
    Map added;      /* symbol: the release that brought it */
    List patterns;  /* Rule; these are in neither map */
    List libraries; /* char: "@driver" */
    List files;     /* RulesFile */
} Rules;

/* Fails on a malformed rule. A rule replaces those of earlier files for the same subject. */
RulesFile *parse_rules(Rules *rules, const char *path, const char *text);

/* The built-in files, and then those named. */
Rules *load_rules(const List *paths);
/* Only those named. */
Rules *load_only_rules(const List *paths);

/* A copy of `rules` with one more file. */
Rules *rules_with(const Rules *rules, const char *path, const char *text);

/* The rule in force for a release, or null. It is no pattern. `part` is null for the owner itself.
 */
const Rule *find_rule(const Rules *rules, int release, const char *owner, const char *part);

/* The rules in force about the parts of an owner. */
List rules_of_parts(const Rules *rules, int release, const char *owner);

/* As a rules file spells it. */
const char *word_name(WordId id);

/* These accept a null rule, which has no words. */
const Word *find_word(const Rule *rule, WordId id);
bool has_word(const Rule *rule, WordId id);
bool has_any_word(const Rule *rule, const WordId *words);
/* Null if the word or that argument is absent. */
const char *word_argument(const Rule *rule, WordId id, size_t index);
