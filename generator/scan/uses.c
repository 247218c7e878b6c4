/* One pass over each file's tokens, with no parser. It follows just enough to resolve a dotted
 * expression: Python's imports, and variables that are declared with or made from a struct type. */
#include "scan/uses.h"

#include "scan/sources.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdio.h>
#include <string.h>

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
    const char *file;
    bool is_python;
    size_t first_use; /* of this file, in usage->uses */
    NameSet *in_file;
    int line, previous_kind;
    Chain chain;
    Chain before_bracket[DEEPEST_BRACKETS];
    int depth;
    char target[LONGEST_WORD + 1];   /* the variable being assigned or annotated, or "" */
    char assigned[LONGEST_WORD + 1]; /* the same, but kept until the end of the statement */
    const char *declared_type;       /* a struct type that the next word would be a variable of */
    const char *initialized_type; /* of the last variable declared, for `, next` and `{.member` */
    const char *renamed;          /* what the word after `as` will mean */
    const char *imported_module;  /* within `from module import ...` */
    List starred_modules;         /* char */
    Map meanings, variable_types; /* char, by the file's own names */
} Reader;

static void add_use(Reader *reader, Use use) {
    use.location = (Location){reader->file, reader->line, 0};
    use.in_file = reader->in_file;
    Use *added = NEW(Use);
    *added = use;
    list_add(&reader->usage->uses, added);
}

static void add_member_use(Reader *reader, const char *word, const Chain *owner, const char *path) {
    const char *member = map_get(&reader->usage->lexicon->members, word);
    if (member && (owner->base_type || is_distinctive(member) ||
                   map_get(&reader->usage->lexicon->members, owner->last)))
        add_use(reader, (Use){.name = member,
                              .is_member = true,
                              .holder = format("%s", owner->last),
                              .base_type = owner->base_type,
                              .path = owner->base_type ? format("%s", path) : NULL});
}

static void remember(Map *map, const char *word, const char *value) {
    map_put(map, format("%s", word), value);
}

static const char *python_name(const Reader *reader, const char *scope, const char *word) {
    char key[2 * LONGEST_WORD + 3];
    if (!scope || !reader->is_python)
        return NULL;
    snprintf(key, sizeof key, "%s.%s", scope, word);
    return map_get(&reader->usage->lexicon->python_names, key);
}

/* The module or enum in which the name after the next dot is looked up. A word that contains a
 * module's name, such as `_nvvm`, is taken for that module. */
static const char *scope_of(const Reader *reader, const Chain *chain) {
    if (chain->meaning || !reader->is_python)
        return chain->meaning;
    EACH(char, module, reader->usage->lexicon->renaming_modules) {
        if (strstr(chain->last, module + 1))
            return module;
    }
    return NULL;
}

static const char *meaning_of(Reader *reader, const char *word, bool follows_dot) {
    const Entry *entry = map_get(&reader->usage->lexicon->entries, word);
    if (entry)
        return entry->name;
    const char *scope = follows_dot ? scope_of(reader, &reader->chain) : reader->imported_module;
    const char *meaning = python_name(reader, scope, word);
    if (meaning || (meaning = map_get(&reader->meanings, word)))
        return follows_dot && !scope && *meaning != '@' ? NULL : meaning;
    for (size_t i = 0; !follows_dot && !meaning && i < reader->starred_modules.count; i++)
        meaning = python_name(reader, reader->starred_modules.items[i], word);
    return meaning;
}

static bool is_kind(const Reader *reader, const char *meaning, EntryKind kind) {
    const Entry *entry = meaning ? map_get(&reader->usage->lexicon->entries, meaning) : NULL;
    return entry && entry->kind == kind;
}

static void extend_chain(Reader *reader, const char *word, const char *meaning, bool follows_dot) {
    Chain *chain = &reader->chain;
    size_t length = strlen(chain->path);
    if (follows_dot && chain->base_type)
        snprintf(chain->path + length, sizeof chain->path - length, "%s%s", length ? "." : "",
                 word);
    if (follows_dot && !meaning)
        add_member_use(reader, word, chain, chain->path);
    if (!follows_dot || !chain->base_type) {
        chain->base_type = map_get(&reader->variable_types, word);
        *chain->path = '\0';
    }
    chain->meaning = meaning;
    memcpy(chain->last, word, strlen(word) + 1);
}

/* True if the word is `as` or `import`. */
static bool read_import_keyword(Reader *reader, const char *word) {
    if (equal(word, "as"))
        reader->renamed = scope_of(reader, &reader->chain);
    else if (equal(word, "import") || equal(word, "cimport"))
        reader->imported_module = scope_of(reader, &reader->chain);
    else
        return false;
    return true;
}

static void read_word(Reader *reader, const char *word) {
    bool follows_dot = reader->previous_kind == '.';
    if (reader->is_python && read_import_keyword(reader, word))
        return;
    if (reader->renamed) {
        remember(&reader->meanings, word, reader->renamed);
        reader->renamed = NULL;
        return;
    }
    if (reader->declared_type && equal(word, "const"))
        return;
    if (reader->declared_type && !follows_dot) {
        remember(&reader->variable_types, word, reader->declared_type);
        reader->initialized_type = reader->declared_type;
    }
    const char *meaning = meaning_of(reader, word, follows_dot);
    if (meaning && *meaning != '@')
        add_use(reader, (Use){.name = meaning});
    if (meaning && reader->imported_module)
        remember(&reader->meanings, word, meaning);
    reader->declared_type = is_kind(reader, meaning, ENTRY_TYPE) ? meaning : NULL;
    if (reader->declared_type && *reader->target)
        remember(&reader->variable_types, reader->target, meaning);
    /* In Python, a function returns the structs that it fills in. */
    if (reader->is_python && *reader->assigned && is_kind(reader, meaning, ENTRY_FUNCTION))
        remember(&reader->variable_types, reader->assigned, meaning);
    extend_chain(reader, word, meaning, follows_dot);
}

/* In Python, `Type(member=...)` uses the member. */
static void read_keyword_argument(Reader *reader) {
    bool is_tracked = reader->depth > 0 && reader->depth <= DEEPEST_BRACKETS;
    const char *called = is_tracked ? reader->before_bracket[reader->depth - 1].meaning : NULL;
    if (reader->is_python && is_kind(reader, called, ENTRY_TYPE))
        add_member_use(reader, reader->chain.last, &(Chain){.base_type = called},
                       reader->chain.last);
}

static void end_statement(Reader *reader) {
    const char *scope = *reader->target ? scope_of(reader, &reader->chain) : NULL;
    if (scope && *scope == '@')
        remember(&reader->meanings, reader->target, scope);
    reader->imported_module = reader->renamed = reader->initialized_type = NULL;
    reader->depth = 0;
    *reader->assigned = '\0';
}

static void read_punctuation(Reader *reader, int kind) {
    Chain *chain = &reader->chain;
    if (kind == '.') {
        if (reader->previous_kind == '{' || reader->previous_kind == ',')
            chain->base_type = reader->initialized_type;
        return;
    }
    if (kind == '=')
        read_keyword_argument(reader);
    if (kind == '*' && reader->imported_module)
        list_add(&reader->starred_modules, reader->imported_module);
    if (kind == ';' || kind == TOKEN_END_OF_STATEMENT)
        end_statement(reader);
    if (kind != '*' && kind != '&')
        reader->declared_type = kind == ',' && !reader->depth ? reader->initialized_type : NULL;
    const char *target = kind == '=' || (kind == ':' && reader->is_python) ? chain->last : "";
    memcpy(reader->target, target, strlen(target) + 1);
    if (kind == '=' && !reader->depth)
        memcpy(reader->assigned, target, strlen(target) + 1);

    if ((kind == '(' || kind == '[') && reader->depth++ < DEEPEST_BRACKETS)
        reader->before_bracket[reader->depth - 1] = *chain;
    bool closes = (kind == ')' || kind == ']') && reader->depth > 0;
    reader->depth -= closes;
    /* An item of a list or an array continues the expression before it. */
    if (closes && kind == ']' && reader->depth < DEEPEST_BRACKETS) {
        *chain = reader->before_bracket[reader->depth];
    } else {
        chain->meaning = chain->base_type = NULL;
        *chain->last = *chain->path = '\0';
    }
}

static void forget_line(Reader *reader) {
    List *uses = &reader->usage->uses;
    while (uses->count > reader->first_use &&
           ((Use *)uses->items[uses->count - 1])->location.line == reader->line)
        uses->count--;
}

static void read_token(void *context, Token token) {
    Reader *reader = context;
    reader->line = token.line;
    if (token.kind == TOKEN_IGNORE_MARK) {
        forget_line(reader);
        return;
    }
    if (token.kind == TOKEN_WORD)
        read_word(reader, token.word);
    else
        read_punctuation(reader, token.kind);
    reader->previous_kind = token.kind;
}

static void add_name(NameSet *names, const char *name) {
    if (!map_get(&names->seen, name))
        list_add(&names->list, name);
    map_put(&names->seen, name, name);
}

static void read_source(void *context, const char *path, const char *text, Language language) {
    Usage *usage = context;
    Reader reader = {.usage = usage,
                     .file = path,
                     .is_python = language == LANGUAGE_PYTHON,
                     .first_use = usage->uses.count,
                     .in_file = NEW(NameSet)};
    reader.in_file->is_python = reader.is_python;
    read_tokens(text, language, read_token, &reader);
    for (size_t i = reader.first_use; i < usage->uses.count; i++) {
        const Use *use = usage->uses.items[i];
        if (!use->is_member) {
            add_name(reader.in_file, use->name);
            add_name(&usage->in_tree, use->name);
        }
    }
}

Usage *find_uses(const Lexicon *lexicon, const List *paths, const List *excluded) {
    Usage *usage = NEW(Usage);
    usage->lexicon = lexicon;
    read_sources(paths, excluded, read_source, usage);
    return usage;
}
