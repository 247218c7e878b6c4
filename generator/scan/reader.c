/* One pass over a file's tokens, with no parser. It follows just enough to resolve a dotted
 * expression: Python's imports, and variables that are declared with or made from a struct type. */
#include "scan/reader.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdio.h>
#include <string.h>

/* In place of a variable's type, for one that is not in the lexicon. */
static const char FOREIGN[] = "";

void copy_word(char *to, const char *word) {
    memmove(to, word, strlen(word) + 1);
}

static bool is_known(const char *type) {
    return type && type != FOREIGN;
}

Use *add_use(Reader *reader, const char *name, bool is_likely) {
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

void remember(Map *map, const char *word, const char *value) {
    if (map_get(map, word) != value)
        map_put(map, copy_bytes(word, strlen(word)), value);
}

static bool is_kind(const Reader *reader, const char *meaning, EntryKind kind) {
    const Entry *entry = meaning ? map_get(&reader->lexicon->entries, meaning) : NULL;
    return entry && entry->kind == kind;
}

static void extend_chain(Reader *reader, const char *word, const char *meaning, bool follows_dot) {
    Chain *chain = &reader->chain;
    size_t length = strlen(chain->path);
    const char *member =
        follows_dot && reader->is_python ? map_get(&reader->usage->python->members, word) : NULL;
    member = member ? member : word;
    if (follows_dot && chain->base_type)
        snprintf(chain->path + length, sizeof chain->path - length, "%s%s", length ? "." : "",
                 member);
    if (follows_dot && !meaning)
        add_member_use(reader, member, chain, chain->path);
    const char *type = map_get(&reader->variable_types, word);
    if (!follows_dot || !chain->base_type || (chain->base_type == FOREIGN && is_known(type))) {
        chain->base_type = type;
        *chain->path = '\0';
    }
    chain->meaning = meaning;
    copy_word(chain->last, word);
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

const Chain *callee_of(const Reader *reader) {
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

void read_text(Reader *reader, const char *text, int line, Language language) {
    reader->file = NEW(SourceFile);
    reader->file->language = reader->conditions.language = language;
    reader->is_python = is_like_python(language);
    if (reader->is_python && !reader->usage->python)
        reader->usage->python = find_python_names(reader->lexicon);
    reader->first_use = reader->usage->uses.count;
    reader->conditions.lexicon = reader->lexicon;
    reader->conditions.active = reader->lexicon->all;
    read_tokens(text, line, language, read_token, reader);
}

void read_source(Usage *usage, const char *path, const char *text, Language language) {
    read_text(&(Reader){usage, usage->lexicon, .path = path}, text, 1, language);
}
