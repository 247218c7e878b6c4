/* A rule is one line. This pass checks its syntax and its vocabulary. */
#include "rules/rules.h"

#include "rules/patterns.h"
#include "rules/vocabulary.h"
#include "support/embedded.h"
#include "support/files.h"
#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_FILE = 16 << 20,
    LONGEST_LINE = 4096,
    MOST_RULES_FOR_A_SUBJECT = 64
};

static const char digits[] = "0123456789";

typedef struct {
    const char *path, *line, *at;
    int line_number;
} Cursor;

static Location here(const Cursor *cursor) {
    return (Location){cursor->path, cursor->line_number, (int)(cursor->at - cursor->line) + 1};
}

static void skip_blanks(Cursor *cursor) {
    cursor->at += strspn(cursor->at, " \t");
}

static bool at_end(Cursor *cursor) {
    skip_blanks(cursor);
    return !*cursor->at || *cursor->at == '#';
}

static bool accept(Cursor *cursor, char expected) {
    bool found = *cursor->at == expected;
    cursor->at += found;
    return found;
}

static const char *take(Cursor *cursor, size_t length, const char *expected) {
    if (!length)
        fail(here(cursor), "expected %s", expected);
    cursor->at += length;
    return copy_bytes(cursor->at - length, length);
}

static const char *take_name(Cursor *cursor, const char *expected) {
    return take(cursor, identifier_length(cursor->at), expected);
}

static List take_globs(Cursor *cursor, const char *expected) {
    List globs = {0};
    do {
        const char *end = cursor->at + identifier_length(cursor->at);
        while (*end == '*') {
            end += 1 + strspn(end + 1, digits);
            end += identifier_length(end);
        }
        list_add(&globs, take(cursor, (size_t)(end - cursor->at), expected));
    } while (accept(cursor, '|'));
    return globs;
}

static List take_types(Cursor *cursor) {
    List types = {0};
    do
        list_add(&types, normal_type(take(cursor, strcspn(cursor->at, "|()#"), "a C type")));
    while (accept(cursor, '|'));
    if (!accept(cursor, ')'))
        fail(here(cursor), "expected '|' or ')'");
    return types;
}

static void take_subject(Cursor *cursor, Rule *rule) {
    if (accept(cursor, '@')) {
        list_add(&rule->owners, format("@%s", take_name(cursor, "the name of a library")));
        return;
    }
    rule->owners = take_globs(cursor, "the name of a function or a type");
    if (!accept(cursor, '.'))
        return;
    rule->parts = take_globs(cursor, "the name of a parameter, a member or an enumerator");
    if (accept(cursor, '('))
        rule->types = take_types(cursor);
}

/* `*.name keyword(other)` is no pattern, because it adds to a parameter's own rule. */
static bool is_pattern(const Rule *rule) {
    size_t guards = (size_t)has_word(rule, WORD_SINCE) + has_word(rule, WORD_BEFORE);
    bool is_keyword = starts_with(rule->subject, "*.") &&
                      rule->words.count == guards + has_word(rule, WORD_KEYWORD);
    return strpbrk(rule->subject + is_keyword, "*(");
}

/* Up to the next comma or closing parenthesis of the word's own, without the blanks before it. */
static size_t unquoted_length(const char *start, bool is_formula) {
    const char *signs = is_formula ? "$_.-/:*+?=( \t" : "$_.-/:*";
    size_t length = 0;
    int open = 0;
    for (const char *at = start;
         *at && (isalnum((unsigned char)*at) || strchr(signs, *at) || (*at == ')' && open)); at++) {
        open += (*at == '(') - (*at == ')');
        length = isblank((unsigned char)*at) ? length : (size_t)(at - start) + 1;
    }
    return length;
}

static const char *take_argument(Cursor *cursor, WordId word) {
    if (!accept(cursor, '"'))
        return take(cursor, unquoted_length(cursor->at, takes_formulas(word)), "an argument");
    const char *text = take(cursor, strcspn(cursor->at, "\""), "an argument");
    if (!accept(cursor, '"'))
        fail(here(cursor), "expected the closing quote");
    return text;
}

static Word *take_word(Cursor *cursor) {
    Word *word = NEW(Word);
    word->location = here(cursor);
    word->id = look_up_word(take_name(cursor, "a word"), word->location);
    if (!accept(cursor, '('))
        return word;
    do {
        skip_blanks(cursor);
        list_add(&word->arguments, take_argument(cursor, word->id));
        skip_blanks(cursor);
    } while (accept(cursor, ','));
    if (!accept(cursor, ')'))
        fail(here(cursor), "expected ',' or ')'");
    return word;
}

const Word *find_word(const Rule *rule, WordId id) {
    for (size_t i = 0; rule && i < rule->words.count; i++)
        if (((Word *)rule->words.items[i])->id == id)
            return rule->words.items[i];
    return NULL;
}

static int release_of(const Rule *rule, WordId id, int absent) {
    const char *text = word_argument(rule, id, 0);
    if (!text)
        return absent;
    if (parse_release(text) < 0)
        fail(find_word(rule, id)->location, "'%s' is not a release, such as 13.0", text);
    return parse_release(text);
}

static Rule *take_rule(Cursor *cursor) {
    Rule *rule = NEW(Rule);
    rule->location = here(cursor);
    const char *start = cursor->at;
    take_subject(cursor, rule);
    rule->subject = copy_bytes(start, (size_t)(cursor->at - start));
    if (*cursor->at && !strchr(" \t#", *cursor->at))
        fail(here(cursor), "expected a space after the subject");
    skip_blanks(cursor);
    const char *end = start = cursor->at;
    while (!at_end(cursor)) {
        Word *word = take_word(cursor);
        check_word(rule, word);
        list_add(&rule->words, word);
        end = cursor->at;
    }
    rule->text = copy_bytes(start, (size_t)(end - start));
    if ((rule->is_pattern = is_pattern(rule)))
        check_references(rule);
    if (!rule->words.count && (rule->parts.count < 2 || rule->is_pattern))
        fail(here(cursor), "expected a word, such as 'in' or 'out'");
    rule->since = release_of(rule, WORD_SINCE, 0);
    rule->before = release_of(rule, WORD_BEFORE, INT_MAX);
    if (rule->since >= rule->before)
        fail(rule->location, "this rule holds for no release");
    return rule;
}

static List *list_at(Map *map, const char *key) {
    List *list = map_get(map, key);
    if (!list)
        map_put(map, key, list = NEW(List));
    return list;
}

static const char *subject_key(const char *owner, const char *part) {
    return part ? joined_pair(owner, '.', part) : owner;
}

static bool share_a_word(const Rule *rule, const Rule *other) {
    EACH(Word, word, rule->words) {
        if (word->id != WORD_SINCE && word->id != WORD_BEFORE && has_word(other, word->id))
            return true;
    }
    return false;
}

/* The lines about a library add up, so only those with a word in common contradict each other. */
static void file_under(Rules *rules, const char *subject, const Rule *rule) {
    List *others = list_at(&rules->by_subject, subject);
    EACH(Rule, other, *others) {
        if (other->file_number == rule->file_number && other->since < rule->before &&
            rule->since < other->before && (*subject != '@' || share_a_word(rule, other)))
            fail(rule->location, "%s already has a rule, on line %d", subject,
                 other->location.line);
    }
    if (others->count == MOST_RULES_FOR_A_SUBJECT)
        fail(rule->location, "%s has more than %d rules", subject, MOST_RULES_FOR_A_SUBJECT);
    if (*subject == '@' && !others->count)
        list_add(&rules->libraries, subject);
    list_add(others, rule);
}

static void add_rule(Rules *rules, RulesFile *file, Rule *rule) {
    rule->file_number = (int)rules->files.count;
    list_add(&file->rules, rule);
    bool is_history = release_of(rule, WORD_ADDED, -1) >= 0;
    if (is_history && rule->words.count > 1)
        fail(rule->location, "'added' stands alone, because it is about a symbol");
    if (rule->is_pattern && has_any_word(rule, WORDS(WORD_ADDED, WORD_SAME_AS)))
        fail(rule->location, "a pattern takes neither 'added' nor 'same_as'");
    if (rule->is_pattern) {
        list_add(&rules->patterns, rule);
        return;
    }
    EACH(char, owner, rule->owners) {
        if (is_history)
            map_put(&rules->added, owner, word_argument(rule, WORD_ADDED, 0));
        else if (!rule->parts.count)
            file_under(rules, owner, rule);
        else
            list_add(list_at(&rules->by_owner, owner), rule);
        EACH(char, part, rule->parts) {
            file_under(rules, subject_key(owner, part), rule);
        }
    }
}

/* A file without this line is of format 1, so that a suggested rule can be pasted on its own. */
static bool take_format(Cursor *cursor) {
    if (!starts_with(cursor->at, "format ") && !starts_with(cursor->at, "format\t"))
        return false;
    cursor->at += strlen("format");
    skip_blanks(cursor);
    Location where = here(cursor);
    const char *version = take(cursor, strspn(cursor->at, digits), "the format's number");
    if (!equal(version, "1"))
        fail(where, "rules of format %s need a later cubind-gen; this one reads format 1", version);
    if (!at_end(cursor))
        fail(here(cursor), "expected the end of the line");
    return true;
}

/* Text that is copied from a web page can have no-break spaces. */
static const char *with_plain_spaces(char *line) {
    for (char *at = line; (at = strstr(at, "\xc2\xa0"));)
        memset(at, ' ', 2);
    return line;
}

RulesFile *parse_rules(Rules *rules, const char *path, const char *text) {
    RulesFile *file = NEW(RulesFile);
    *file = (RulesFile){.path = path, .text = text};
    list_add(&rules->files, file);
    Cursor cursor = {.path = path};
    while (*text) {
        size_t length = strcspn(text, "\n");
        cursor.line_number++;
        cursor.line = cursor.at = with_plain_spaces(copy_bytes(text, length));
        text += length + (text[length] != 0);
        if (length > LONGEST_LINE)
            fail(here(&cursor), "the line is longer than %d bytes", LONGEST_LINE);
        if (!at_end(&cursor) && !take_format(&cursor))
            add_rule(rules, file, take_rule(&cursor));
    }
    return file;
}

static Rules *add_files(Rules *rules, const List *paths) {
    EACH(char, path, *paths) {
        parse_rules(rules, path, read_text_file(path, LARGEST_FILE));
    }
    return rules;
}

Rules *load_rules(const List *paths) {
    Rules *rules = NEW(Rules);
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (ends_with(file->path, ".rules"))
            parse_rules(rules, file->path, file->text)->is_built_in = true;
    return add_files(rules, paths);
}

Rules *load_only_rules(const List *paths) {
    return add_files(NEW(Rules), paths);
}

Rules *rules_with(const Rules *rules, const char *path, const char *text) {
    Rules *copy = NEW(Rules);
    EACH(RulesFile, file, rules->files) {
        parse_rules(copy, file->path, file->text)->is_built_in = file->is_built_in;
    }
    parse_rules(copy, path, text);
    return copy;
}

const Rule *find_rule(const Rules *rules, int release, const char *owner, const char *part) {
    const List *candidates = map_get(&rules->by_subject, subject_key(owner, part));
    for (size_t i = candidates ? candidates->count : 0; i > 0; i--) {
        const Rule *rule = candidates->items[i - 1];
        if (rule->since <= release && release < rule->before)
            return rule;
    }
    return NULL;
}

List rules_of_parts(const Rules *rules, int release, const char *owner) {
    List in_force = {0};
    const List *all = map_get(&rules->by_owner, owner);
    for (size_t i = 0; all && i < all->count; i++) {
        const Rule *rule = all->items[i];
        bool replaced = false;
        EACH(char, part, rule->parts) {
            replaced |= find_rule(rules, release, owner, part) != rule;
        }
        if (!replaced)
            list_add(&in_force, rule);
    }
    return in_force;
}

bool has_word(const Rule *rule, WordId id) {
    return find_word(rule, id);
}

bool has_any_word(const Rule *rule, const WordId *words) {
    for (; *words; words++)
        if (has_word(rule, *words))
            return true;
    return false;
}

const char *word_argument(const Rule *rule, WordId id, size_t index) {
    const Word *word = find_word(rule, id);
    return word && index < word->arguments.count ? word->arguments.items[index] : NULL;
}
