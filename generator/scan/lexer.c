#include "scan/lexer.h"

#include "support/text.h"

#include <ctype.h>
#include <string.h>

enum {
    DEEPEST_FIELDS = 16
};

typedef struct {
    const char *at;
    bool is_python, in_directive;
    int line, last_token_line, open_brackets;
    int open_fields; /* of f-strings */
    TokenReader *reader;
    void *context;
} Lexer;

static void read_token(Lexer *lexer);

/* Every name that is looked for is ASCII, so any other byte separates words. */
static size_t word_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '$')
        length++;
    return length;
}

static void move_to(Lexer *lexer, const char *end) {
    for (; lexer->at < end; lexer->at++)
        lexer->line += *lexer->at == '\n';
}

/* The next `length` bytes are a token. */
static void give(Lexer *lexer, int kind, size_t length) {
    char word[LONGEST_WORD + 1];
    size_t copied = length <= LONGEST_WORD ? length : 0;
    memcpy(word, lexer->at, copied);
    word[copied] = '\0';
    lexer->reader(lexer->context, (Token){kind, lexer->line, lexer->at, length, word});
    lexer->last_token_line = lexer->line;
    move_to(lexer, lexer->at + length);
}

static const char *find_or_end(const char *start, const char *closer) {
    while (*(start += strcspn(start, (char[]){*closer, '\0'})) && !starts_with(start, closer))
        start++;
    return start;
}

static void skip_closer(Lexer *lexer, const char *closer) {
    if (starts_with(lexer->at, closer))
        lexer->at += strlen(closer);
}

/* In C, a backslash continues any line. */
static const char *end_of_line(const Lexer *lexer) {
    const char *end = lexer->at + strcspn(lexer->at, "\n");
    while (*end && !lexer->is_python && end[-1] == '\\')
        end += 1 + strcspn(end + 1, "\n");
    return end;
}

static void skip_comment(Lexer *lexer, const char *end) {
    size_t before = strcspn(IGNORE_MARK, ":");
    for (const char *at = lexer->at; (at = memchr(at, ':', (size_t)(end - at))); at++)
        if ((size_t)(at - lexer->at) >= before && starts_with(at - before, IGNORE_MARK))
            give(lexer, TOKEN_IGNORE_MARK, 0);
    move_to(lexer, end);
}

/* An f-string's expression, up to its `}` or the `:` before its format. Strings inside it may have
 * the same quotes as the one around it. */
static void read_field(Lexer *lexer) {
    give(lexer, '{', 1);
    int outside = lexer->open_brackets++;
    lexer->open_fields++;
    while (*lexer->at && (lexer->open_brackets > outside + 1 || !strchr(":})]", *lexer->at)))
        read_token(lexer);
    lexer->open_fields--;
    lexer->open_brackets = outside;
    give(lexer, '}', 0);
}

/* A string that is not closed ends with its line, so that a stray quote hides nothing beyond. */
static void read_string(Lexer *lexer, bool has_fields) {
    char quote[] = {*lexer->at, *lexer->at, *lexer->at, '\0'};
    if (!lexer->is_python || !starts_with(lexer->at, quote))
        quote[1] = '\0';
    lexer->at += strlen(quote);
    has_fields &= lexer->open_fields < DEEPEST_FIELDS;
    int kind = TOKEN_STRING;
    const char *end = lexer->at;
    while (*end && (quote[1] || *end != '\n') && !(*end == *quote && starts_with(end, quote))) {
        if (has_fields && *end == '{' && end[1] != '{') {
            give(lexer, kind = TOKEN_PART_OF_STRING, (size_t)(end - lexer->at));
            read_field(lexer);
            end = lexer->at;
        } else {
            end += (*end == '\\' && end[1] && end[1] != '{') || (has_fields && *end == '{') ? 2 : 1;
        }
    }
    give(lexer, kind, (size_t)(end - lexer->at));
    skip_closer(lexer, quote);
}

/* C++'s R"delimiter(...)delimiter", from its first quote. */
static void read_raw_string(Lexer *lexer) {
    char closer[20] = ")";
    size_t length = strcspn(lexer->at + 1, "( \"\n");
    if (length > sizeof closer - 3 || lexer->at[1 + length] != '(') {
        read_string(lexer, false);
        return;
    }
    memcpy(closer + 1, lexer->at + 1, length);
    closer[1 + length] = '"';
    lexer->at += length + 2;
    give(lexer, TOKEN_STRING, (size_t)(find_or_end(lexer->at, closer) - lexer->at));
    skip_closer(lexer, closer);
}

static void read_word_or_prefixed_string(Lexer *lexer, size_t length) {
    const char *start = lexer->at, *end = start + length;
    if ((*end != '"' && *end != '\'') || strspn(start, "bBfFrRuUtTL8") != length) {
        give(lexer, TOKEN_WORD, length);
        return;
    }
    lexer->at = end;
    if (!lexer->is_python && end[-1] == 'R' && *end == '"')
        read_raw_string(lexer);
    else
        read_string(lexer, lexer->is_python && strcspn(start, "fFtT\"'") < length);
}

/* With its suffix, and with separators as in 1'000. */
static void read_number(Lexer *lexer) {
    const char *end = lexer->at;
    while (*(end += word_length(end)) == '.' || (*end == '\'' && !lexer->is_python))
        end++;
    give(lexer, TOKEN_NUMBER, (size_t)(end - lexer->at));
}

static void read_directive(Lexer *lexer) {
    lexer->at += 1 + strspn(lexer->at + 1, " \t");
    char word[16] = "";
    size_t length = word_length(lexer->at);
    memcpy(word, lexer->at, length < sizeof word ? length : 0);
    lexer->at += length + strspn(lexer->at + length, " \t");
    lexer->reader(lexer->context,
                  (Token){TOKEN_DIRECTIVE, lexer->line, lexer->at, strcspn(lexer->at, "\n"), word});
    lexer->in_directive = true;
    if (equal(word, "include") || equal(word, "error") || equal(word, "warning"))
        move_to(lexer, lexer->at + strcspn(lexer->at, "\n"));
}

static size_t operator_length(const Lexer *lexer) {
    const char *at = lexer->at;
    if (at[0] == '.' && at[1] == '.' && at[2] == '.')
        return 3;
    bool is_pair = at[1] == '=' ? strchr("=!<>", *at) != NULL
                                : at[1] == *at && !lexer->is_python && strchr(":#|", *at);
    return is_pair || (lexer->in_directive && at[0] == '&' && at[1] == '&') ? 2 : 0;
}

static void read_punctuation(Lexer *lexer) {
    char byte = *lexer->at;
    lexer->open_brackets += byte == '(' || byte == '[' || byte == '{';
    lexer->open_brackets -= (byte == ')' || byte == ']' || byte == '}') && lexer->open_brackets;
    if (byte == '-' && lexer->at[1] == '>' && !lexer->is_python)
        give(lexer, '.', 2);
    else if (operator_length(lexer))
        give(lexer, TOKEN_OPERATOR, operator_length(lexer));
    else if (byte == '\\' && lexer->at[1] == '\n')
        move_to(lexer, lexer->at + 2);
    else
        give(lexer, byte, 1);
}

static void read_line_end(Lexer *lexer) {
    if (lexer->is_python ? !lexer->open_brackets : lexer->in_directive)
        give(lexer, TOKEN_END_OF_STATEMENT, 0);
    lexer->in_directive = false;
    move_to(lexer, lexer->at + 1);
}

static void read_token(Lexer *lexer) {
    const char *at = lexer->at;
    size_t length = word_length(at);
    if (isdigit((unsigned char)*at)) {
        read_number(lexer);
    } else if (length) {
        read_word_or_prefixed_string(lexer, length);
    } else if (*at == '\n') {
        read_line_end(lexer);
    } else if (!ispunct((unsigned char)*at)) {
        lexer->at++;
    } else if (*at == '"' || *at == '\'') {
        read_string(lexer, false);
    } else if (lexer->is_python ? *at == '#' : *at == '/' && at[1] == '/') {
        skip_comment(lexer, end_of_line(lexer));
    } else if (!lexer->is_python && *at == '/' && at[1] == '*') {
        skip_comment(lexer, find_or_end(at + 2, "*/"));
        skip_closer(lexer, "*/");
    } else if (*at == '#' && !lexer->in_directive && lexer->last_token_line < lexer->line) {
        read_directive(lexer);
    } else {
        read_punctuation(lexer);
    }
}

void read_tokens(const char *text, int line, Language language, TokenReader *reader,
                 void *context) {
    Lexer lexer = {text, is_like_python(language), .line = line, .reader = reader,
                   .context = context};
    while (*lexer.at)
        read_token(&lexer);
    give(&lexer, TOKEN_END_OF_STATEMENT, 0);
}
