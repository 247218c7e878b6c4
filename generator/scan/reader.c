/* One pass over a file's tokens, with no parser. It follows just enough to resolve a dotted
 * expression: Python's imports, and variables that are declared with or made from a struct type. */
#include "scan/calls.h"
#include "scan/conditions.h"
#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_PATH = 255,
    DEEPEST_BRACKETS = 16
};

/* In place of a variable's type, for one that is not in the lexicon. */
static const char FOREIGN[] = "";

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

static void read_text(Reader *reader, const char *text, int line, Language language);

static void copy_word(char *to, const char *word) {
    memmove(to, word, strlen(word) + 1);
}

static bool is_known(const char *type) {
    return type && type != FOREIGN;
}

static Use *add_use(Reader *reader, const char *name, bool is_likely) {
    Use *use = NEW(Use);
    *use = (Use){{reader->path, reader->line, 0},
                 name,
                 reader->file,
                 reader->conditions.active,
                 .is_conditional = reader->conditions.open.count > 0,
                 .is_likely = is_likely || reader->is_in_string};
    if (use->compiled)
        list_add(&reader->usage->uses, use);
    return use;
}

static void add_member_use(Reader *reader, const char *word, const Chain *owner, const char *path) {
    const MemberName *member = map_get(&reader->lexicon->members, word);
    bool has_base = is_known(owner->base_type);
    if (!member || !(reader->has_names || is_distinctive(word) ||
                     map_get(&reader->lexicon->members, owner->last)))
        return;
    const MemberName *holder = map_get(&reader->lexicon->members, owner->last);
    Access *access = NEW(Access);
    *access = (Access){holder ? holder->name : "", has_base ? owner->base_type : NULL,
                       has_base ? copy_bytes(path, strlen(path)) : NULL,
                       owner->base_type == FOREIGN && !strchr(path, '.')};
    add_use(reader, member->name, false)->member = access;
}

/* For a word that a string or a macro may turn into a member. */
static void add_likely_member(Reader *reader, const char *word) {
    static Access nothing = {.holder = ""};
    const MemberName *member = map_get(&reader->lexicon->members, word);
    if (member && is_distinctive(word))
        add_use(reader, member->name, true)->member = &nothing;
}

static void remember(Map *map, const char *word, const char *value) {
    if (map_get(map, word) != value)
        map_put(map, copy_bytes(word, strlen(word)), value);
}

/* The module or enum in which the name after the next dot is looked up. A word that contains a
 * module's name, such as `_nvvm`, is taken for that module. */
static const char *scope_of(const Reader *reader, const Chain *chain) {
    if (chain->meaning || !reader->is_python)
        return chain->meaning;
    EACH(char, module, reader->lexicon->renaming_modules) {
        if (strstr(chain->last, module + 1))
            return module;
    }
    return NULL;
}

static const char *meaning_of(Reader *reader, const char *word, bool follows_dot) {
    const Lexicon *lexicon = reader->lexicon;
    const Entry *entry = map_get(&lexicon->entries, word);
    if (entry || !reader->is_python)
        return entry ? entry->name : NULL;
    const char *scope = follows_dot ? scope_of(reader, &reader->chain) : reader->imported_module;
    const char *meaning = scope         ? c_name_of(lexicon, scope, word)
                          : follows_dot ? prefixed_name(lexicon, reader->chain.last, word)
                                        : NULL;
    if (meaning)
        return meaning;
    if ((meaning = map_get(&reader->meanings, word)))
        return follows_dot && !scope && *meaning != '@' ? NULL : meaning;
    for (size_t i = 0; !follows_dot && !meaning && i < reader->starred_modules.count; i++)
        meaning = c_name_of(lexicon, reader->starred_modules.items[i], word);
    return meaning;
}

static bool is_kind(const Reader *reader, const char *meaning, EntryKind kind) {
    const Entry *entry = meaning ? map_get(&reader->lexicon->entries, meaning) : NULL;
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
    const char *type = map_get(&reader->variable_types, word);
    if (!follows_dot || !chain->base_type || (chain->base_type == FOREIGN && is_known(type))) {
        chain->base_type = type;
        *chain->path = '\0';
    }
    chain->meaning = meaning;
    copy_word(chain->last, word);
}

/* True if the word is `as` or `import`. */
static bool read_import(Reader *reader, const char *word) {
    bool is_import = equal(word, "import") || equal(word, "cimport");
    reader->is_importing |= is_import || equal(word, "from");
    reader->file->imports_safe |= reader->is_importing && equal(word, "safe");
    if (equal(word, "as"))
        reader->renamed = scope_of(reader, &reader->chain);
    else if (is_import)
        reader->imported_module = scope_of(reader, &reader->chain);
    else
        return false;
    return true;
}

/* Only a definition that depends on the release stands in for CUDA's. Any other may be for another
 * build, such as one for HIP. */
static void read_macro_name(Reader *reader, const char *word) {
    const Entry *entry = map_get(&reader->lexicon->entries, word);
    if (entry && reader->conditions.active != reader->lexicon->all && !reader->is_in_string)
        add_releases(&reader->usage->stand_ins, entry->name, reader->conditions.active);
    copy_word(reader->macro, word);
    copy_word(reader->target, word);
}

/* The type that a variable would have if its name came next. */
static const char *type_named(const Reader *reader, const char *word, const char *meaning) {
    static const char *const KEYWORDS[] = {"auto", "return", "else", "case", "throw", "typedef"};
    if (is_kind(reader, meaning, ENTRY_TYPE))
        return meaning;
    if (reader->is_python || !reader->has_names || reader->previous_kind == '.')
        return NULL;
    for (size_t i = 0; i < sizeof KEYWORDS / sizeof *KEYWORDS; i++)
        if (*word == *KEYWORDS[i] && equal(word, KEYWORDS[i]))
            return NULL;
    /* The file's own typedefs are among its variables. */
    const char *type = map_get(&reader->variable_types, word);
    return type ? type : FOREIGN;
}

static void add_name_use(Reader *reader, const char *meaning) {
    int before = reader->previous_kind;
    reader->named = add_use(reader, meaning, false);
    reader->named->is_declarator = before == '*' || before == '}' ||
                                   (before == TOKEN_WORD && !equal(reader->chain.last, "return"));
    reader->has_names = true;
    if (is_kind(reader, meaning, ENTRY_FUNCTION) || is_kind(reader, meaning, ENTRY_SYMBOL))
        reader->calls.callee = reader->named;
}

static void read_word(Reader *reader, const char *word) {
    bool follows_dot = reader->previous_kind == '.';
    if (reader->is_python && read_import(reader, word))
        return;
    if (reader->renamed) {
        remember(&reader->meanings, word, reader->renamed);
        reader->renamed = NULL;
        return;
    }
    if (equal(word, "const") || equal(word, "__restrict__"))
        return;
    reader->is_declarator = reader->declared_type == FOREIGN;
    if (is_known(reader->declared_type) && !follows_dot) {
        remember(&reader->variable_types, word, reader->declared_type);
        reader->initialized_type = reader->declared_type;
    }
    const char *meaning = meaning_of(reader, word, follows_dot);
    if (meaning && *meaning != '@')
        add_name_use(reader, meaning);
    if (meaning && reader->imported_module)
        remember(&reader->meanings, word, meaning);
    reader->declared_type = type_named(reader, word, meaning);
    if (meaning && meaning == reader->declared_type && *reader->target)
        remember(&reader->variable_types, reader->target, meaning);
    /* In Python, a function returns the structs that it fills in. */
    if (reader->is_python && *reader->assigned && is_kind(reader, meaning, ENTRY_FUNCTION))
        remember(&reader->variable_types, reader->assigned, meaning);
    reader->is_argument = reader->previous_kind == '(' || reader->previous_kind == ',';
    extend_chain(reader, word, meaning, follows_dot);
}

/* What stands before the innermost open bracket, or null. */
static const Chain *callee_of(const Reader *reader) {
    bool is_tracked = reader->depth > 0 && reader->depth <= DEEPEST_BRACKETS;
    return is_tracked ? &reader->before_bracket[reader->depth - 1] : NULL;
}

/* In Python, `Type(member=...)` uses the member. */
static void read_keyword_argument(Reader *reader) {
    const char *called = callee_of(reader) ? callee_of(reader)->meaning : NULL;
    if (reader->is_python && is_kind(reader, called, ENTRY_TYPE))
        add_member_use(reader, reader->chain.last, &(Chain){.base_type = called},
                       reader->chain.last);
}

static bool looks_like_macro(const char *word) {
    size_t length = 0;
    while (word[length] && !islower((unsigned char)word[length]))
        length++;
    return length && !word[length];
}

/* A macro may put a word after a dot, or paste it to a prefix. */
static void read_macro_argument(Reader *reader) {
    if (reader->is_python || !callee_of(reader) || !looks_like_macro(callee_of(reader)->last))
        return;
    const char *word = reader->chain.last;
    const List *names = map_get(&reader->lexicon->by_ending, word);
    const char *first = names ? names->items[0] : NULL;
    if (first)
        add_use(reader, first + strlen(first) - strlen(word), false)->macro =
            format("%s", callee_of(reader)->last);
    if (reader->has_names && !map_get(&reader->variable_types, word))
        add_likely_member(reader, word);
}

static void end_statement(Reader *reader) {
    const Chain *chain = &reader->chain;
    const char *scope = *reader->target ? scope_of(reader, chain) : NULL;
    if (scope && *scope == '@')
        remember(&reader->meanings, reader->target, scope);
    if (*reader->assigned && is_known(chain->base_type) && !*chain->path)
        remember(&reader->variable_types, reader->assigned, chain->base_type);
    reader->imported_module = reader->renamed = reader->initialized_type = NULL;
    reader->is_importing = false;
    reader->depth = 0;
    *reader->assigned = '\0';
}

/* Follows what a word has begun to declare or assign. */
static void read_after_word(Reader *reader, int kind) {
    const char *word = reader->chain.last;
    if (reader->is_declarator && kind < TOKEN_WORD && strchr(";,=)[{", kind) &&
        !map_get(&reader->variable_types, word))
        remember(&reader->variable_types, word, FOREIGN);
    if (reader->is_argument && (kind == ',' || kind == ')'))
        read_macro_argument(reader);
    if (kind == '=' && reader->named)
        reader->named->is_declarator = true;
    if (kind == '=')
        read_keyword_argument(reader);
}

static void read_bracket(Reader *reader, int kind) {
    Chain *chain = &reader->chain;
    if ((kind == '(' || kind == '[') && reader->depth++ < DEEPEST_BRACKETS)
        reader->before_bracket[reader->depth - 1] = *chain;
    const Chain *before = kind == ')' || kind == ']' ? callee_of(reader) : NULL;
    reader->depth -= (kind == ')' || kind == ']') && reader->depth > 0;
    /* An item continues the expression before it, and so does a call of a declared function. */
    if (before && (kind == ']' || (is_known(before->base_type) && !*before->path))) {
        *chain = *before;
    } else {
        chain->meaning = chain->base_type = NULL;
        *chain->last = *chain->path = '\0';
    }
}

static void read_punctuation(Reader *reader, int kind) {
    Chain *chain = &reader->chain;
    if (kind == '.') {
        if (reader->previous_kind == '{' || reader->previous_kind == ',')
            chain->base_type = reader->initialized_type;
        return;
    }
    if (reader->previous_kind == TOKEN_WORD)
        read_after_word(reader, kind);
    const char *module = reader->imported_module;
    if (kind == '*' && module && *module == '@' && !has_string(&reader->starred_modules, module))
        list_add(&reader->starred_modules, module);
    if (kind == ';' || kind == TOKEN_END_OF_STATEMENT)
        end_statement(reader);
    /* The `>` ends a container of the type, as in vector<T> items. */
    if (kind != '*' && kind != '&' && (kind != '>' || reader->is_python))
        reader->declared_type = kind == ',' && !reader->depth ? reader->initialized_type : NULL;
    const char *target = kind == '=' || (kind == ':' && reader->is_python) ? chain->last : "";
    copy_word(reader->target, target);
    if (kind == '=' && !reader->depth)
        copy_word(reader->assigned, target);
    read_bracket(reader, kind);
}

/* A string may be a name that is looked up, or code that is compiled later. */
static void read_string(Reader *reader, Token token) {
    const Entry *entry = map_get(&reader->lexicon->entries, token.word);
    if (token.kind == TOKEN_STRING && entry)
        add_use(reader, entry->name, true);
    else if (token.kind == TOKEN_STRING)
        add_likely_member(reader, token.word);
    bool is_code = false;
    for (size_t i = 1; i < token.length && !is_code; i++)
        is_code = token.text[i] == ';' && (token.text[i - 1] == ')' || token.text[i + 1] == '\n');
    if (!is_code || reader->is_in_string)
        return;
    Reader inner = {reader->usage, reader->lexicon, reader->path, .is_in_string = true};
    read_text(&inner, copy_bytes(token.text, token.length), token.line, LANGUAGE_CUDA);
}

/* In `PREFIX##name`, with nothing pasted after it, the prefix is remembered. */
static void read_pasting(Reader *reader, Token token) {
    if (token.kind == TOKEN_OPERATOR && equal(token.word, "##")) {
        if (!reader->pastes++)
            copy_word(reader->pasted, reader->chain.last);
    } else if (reader->pastes && reader->previous_kind != TOKEN_OPERATOR) {
        const char *keys[] = {reader->pasted, format("%s %s", reader->macro, reader->pasted)};
        for (size_t i = 0; reader->pastes == 1 && i < 2; i++)
            add_releases(&reader->usage->pastes, keys[i], reader->conditions.active);
        reader->pastes = 0;
    }
}

/* `Type::member` and `offsetof(Type, member)` */
static bool leads_to_member(const Reader *reader, Token token) {
    const Chain *callee = token.kind == ',' ? callee_of(reader) : NULL;
    bool has_form = callee ? ends_with(callee->last, "offsetof")
                           : token.kind == TOKEN_OPERATOR && equal(token.word, "::");
    return has_form && is_known(reader->declared_type);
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
    read_call(&reader->calls, token, reader->file->language);
    if (read_condition(&reader->conditions, token))
        return;
    read_pasting(reader, token);
    if (token.kind == TOKEN_STRING || token.kind == TOKEN_PART_OF_STRING)
        read_string(reader, token);
    if (leads_to_member(reader, token)) {
        reader->chain = (Chain){.base_type = reader->declared_type};
        token.kind = '.';
    } else if (token.kind != TOKEN_WORD) {
        read_punctuation(reader, token.kind);
    } else if (reader->defines_macro) {
        read_macro_name(reader, token.word);
    } else {
        reader->named = NULL;
        read_word(reader, token.word);
    }
    reader->defines_macro = token.kind == TOKEN_DIRECTIVE && equal(token.word, "define");
    reader->previous_kind = token.kind;
}

static void read_text(Reader *reader, const char *text, int line, Language language) {
    reader->file = NEW(SourceFile);
    reader->file->language = reader->conditions.language = language;
    reader->is_python = is_like_python(language);
    reader->first_use = reader->usage->uses.count;
    reader->conditions.lexicon = reader->lexicon;
    reader->conditions.active = reader->lexicon->all;
    read_tokens(text, line, language, read_token, reader);
}

void read_source(Usage *usage, const char *path, const char *text, Language language) {
    read_text(&(Reader){usage, usage->lexicon, .path = path}, text, 1, language);
}
