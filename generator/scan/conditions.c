/* A condition is evaluated once for each release. Other macros than CUDA's may have any value. */
#include "scan/conditions.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

#define DRIVER_VERSION "CUDA_VERSION"
#define COMPILER_MAJOR "__CUDACC_VER_MAJOR__"
#define COMPILER_MINOR "__CUDACC_VER_MINOR__"
#define PAIR(first, second) ((first) << 8 | (second))

typedef struct {
    Releases outside; /* where the whole group is compiled */
    Releases taken;   /* where an earlier branch is certain to be chosen */
} Group;

typedef struct {
    bool is_known;
    int64_t number;
} Value;

typedef struct {
    const Conditions *conditions;
    const Catalog *catalog;
    const ConditionToken *next, *end;
    bool has_failed;
} Parser;

static const Value UNKNOWN = {0};

static Value known(int64_t number) {
    return (Value){true, number};
}

static bool consume(Parser *parser, int kind) {
    bool is_next = parser->next < parser->end && parser->next->kind == kind;
    parser->next += is_next;
    return is_next;
}

/* A file that includes only the runtime's header lacks the driver's macro, which #if takes for 0.
 */
static Value version_value(const Parser *parser, const char *name) {
    const Conditions *conditions = parser->conditions;
    const Api *api = parser->catalog->api;
    if (!api->major ||
        (equal(name, DRIVER_VERSION) && conditions->has_include && !conditions->may_include_driver))
        return UNKNOWN;
    if (is_release_constant(name))
        return known(api->major * 1000 + api->minor * 10);
    if (conditions->language != LANGUAGE_CUDA)
        return UNKNOWN;
    return equal(name, COMPILER_MAJOR)   ? known(api->major)
           : equal(name, COMPILER_MINOR) ? known(api->minor)
                                         : UNKNOWN;
}

static Value parse_defined(Parser *parser) {
    bool has_bracket = consume(parser, '(');
    const char *name = consume(parser, TOKEN_WORD) ? parser->next[-1].name : NULL;
    parser->has_failed |= has_bracket && !consume(parser, ')');
    if (!name)
        return UNKNOWN;
    if (version_value(parser, name).is_known)
        return known(1);
    /* Where a name is in every release, the test is for whether its header is included. */
    const Entry *entry = find_entry(parser->catalog, name);
    const Lexicon *lexicon = parser->conditions->lexicon;
    Releases having = releases_with(lexicon, name, LANGUAGE_C);
    if (!having || having == lexicon->all)
        return UNKNOWN;
    return !entry ? known(0) : is_macro(entry) ? known(1) : UNKNOWN;
}

static Value parse_binary(Parser *parser, int weakest);

static Value parse_operand(Parser *parser) {
    if (consume(parser, '!')) {
        Value value = parse_operand(parser);
        return (Value){value.is_known, !value.number};
    }
    if (consume(parser, '(')) {
        Value value = parse_binary(parser, 1);
        parser->has_failed |= !consume(parser, ')');
        return value;
    }
    if (consume(parser, TOKEN_NUMBER))
        return known(parser->next[-1].number);
    parser->has_failed |= !consume(parser, TOKEN_WORD);
    const char *name = parser->has_failed ? NULL : parser->next[-1].name;
    if (name && equal(name, "defined"))
        return parse_defined(parser);
    for (int open = consume(parser, '('); open && parser->next < parser->end; parser->next++)
        open += (parser->next->kind == '(') - (parser->next->kind == ')');
    return name ? version_value(parser, name) : UNKNOWN;
}

static int strength_of(int sign) {
    static const int BY_STRENGTH[][4] = {{PAIR('|', '|')},
                                         {PAIR('&', '&')},
                                         {PAIR('=', '='), PAIR('!', '=')},
                                         {'<', '>', PAIR('<', '='), PAIR('>', '=')},
                                         {'+', '-'},
                                         {'*', '/', '%'}};
    for (int row = 0; row < (int)(sizeof BY_STRENGTH / sizeof *BY_STRENGTH); row++)
        for (int column = 0; column < 4; column++)
            if (BY_STRENGTH[row][column] == sign)
                return row + 1;
    return 0;
}

static Value apply(int sign, Value left, Value right) {
    int64_t a = left.number, b = right.number;
    if (sign == PAIR('|', '|') && ((left.is_known && a) || (right.is_known && b)))
        return known(1);
    if (sign == PAIR('&', '&') && ((left.is_known && !a) || (right.is_known && !b)))
        return known(0);
    if (!left.is_known || !right.is_known || a != (int32_t)a || b != (int32_t)b)
        return UNKNOWN;
    // clang-format off
    switch (sign) {
    case PAIR('|', '|'): return known(0);
    case PAIR('&', '&'): return known(1);
    case PAIR('=', '='): return known(a == b);
    case PAIR('!', '='): return known(a != b);
    case PAIR('<', '='): return known(a <= b);
    case PAIR('>', '='): return known(a >= b);
    case '<': return known(a < b);
    case '>': return known(a > b);
    case '+': return known(a + b);
    case '-': return known(a - b);
    case '*': return known(a * b);
    case '/': return b ? known(a / b) : UNKNOWN;
    default: return b ? known(a % b) : UNKNOWN;
    }
    // clang-format on
}

static Value parse_binary(Parser *parser, int weakest) {
    Value value = parse_operand(parser);
    while (parser->next < parser->end && strength_of(parser->next->kind) >= weakest) {
        int sign = parser->next++->kind;
        value = apply(sign, value, parse_binary(parser, strength_of(sign) + 1));
    }
    return value;
}

static Value evaluate(const Conditions *conditions, const Catalog *catalog) {
    const char *directive = conditions->directive;
    if (equal(directive, "else"))
        return known(1);
    if (conditions->token_count > LONGEST_CONDITION)
        return UNKNOWN;
    Parser parser = {conditions, catalog, conditions->tokens,
                     conditions->tokens + conditions->token_count, false};
    Value value = ends_with(directive, "def") ? parse_defined(&parser) : parse_binary(&parser, 1);
    if (ends_with(directive, "ndef"))
        value.number = !value.number;
    return parser.has_failed || parser.next < parser.end ? UNKNOWN : value;
}

static void end_directive(Conditions *conditions) {
    List *open = &conditions->open;
    if (starts_with(conditions->directive, "if")) {
        list_add(open, NEW(Group));
        ((Group *)open->items[open->count - 1])->outside = conditions->active;
    }
    if (!open->count)
        return;
    Group *group = open->items[open->count - 1];
    conditions->active = group->outside;
    if (equal(conditions->directive, "endif")) {
        open->count--;
        return;
    }
    conditions->active &= ~group->taken;
    EACH(Catalog, catalog, conditions->lexicon->catalogs) {
        Value value = evaluate(conditions, catalog);
        if (value.is_known && value.number)
            group->taken |= only_release(catalog_index);
        else if (value.is_known)
            conditions->active &= ~only_release(catalog_index);
    }
}

static ConditionToken condition_token(const Lexicon *lexicon, Token token) {
    static const char *const WORDS[] = {"defined", DRIVER_VERSION, "CUDART_VERSION", COMPILER_MAJOR,
                                        COMPILER_MINOR};
    if (token.kind == TOKEN_OPERATOR)
        return (ConditionToken){.kind = PAIR(token.word[0], token.word[1])};
    if (token.kind == TOKEN_NUMBER)
        return (ConditionToken){token.kind, .number = strtoll(token.word, NULL, 0)};
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++)
        if (equal(token.word, WORDS[i]))
            return (ConditionToken){token.kind, .name = WORDS[i]};
    const Entry *entry = map_get(&lexicon->entries, token.word);
    return (ConditionToken){token.kind, .name = entry ? entry->name : NULL};
}

static void read_include(Conditions *conditions, Token token) {
    const Lexicon *lexicon = conditions->lexicon;
    const char *name =
        token.length ? copy_bytes(token.text + 1, strcspn(token.text + 1, ">\"\n")) : "";
    const Entry *version = map_get(&lexicon->entries, DRIVER_VERSION);
    const char *library = map_get(&lexicon->library_of_header, name);
    bool is_standard = *token.text == '<' && (starts_with(name, "std") || !strpbrk(name, "./"));
    conditions->has_include = true;
    conditions->may_include_driver |=
        library && version ? library == map_get(&lexicon->library_of_header, version->header)
                           : !is_standard;
}

bool read_condition(Conditions *conditions, Token token) {
    if (token.kind == TOKEN_DIRECTIVE) {
        const char *word = token.word;
        if (equal(word, "include") && !conditions->may_include_driver)
            read_include(conditions, token);
        if (!starts_with(word, "if") && !starts_with(word, "el") && !equal(word, "endif"))
            return false;
        memcpy(conditions->directive, word, strlen(word) + 1);
        conditions->token_count = 0;
    } else if (!*conditions->directive) {
        return false;
    } else if (token.kind == TOKEN_END_OF_STATEMENT) {
        end_directive(conditions);
        *conditions->directive = '\0';
    } else if (token.kind != TOKEN_IGNORE_MARK && conditions->token_count++ < LONGEST_CONDITION) {
        conditions->tokens[conditions->token_count - 1] =
            condition_token(conditions->lexicon, token);
    }
    return true;
}
