#include "scan/lexer.h"

#include "support/text.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const char *at;
    bool is_python;
    int line, open_brackets;
    TokenReader *reader;
    void *context;
} Lexer;

/* Every name that is looked for is ASCII, so any other byte separates words. */
static size_t word_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '$')
        length++;
    return isdigit((unsigned char)*at) ? 0 : length;
}

static void give(const Lexer *lexer, int kind) {
    lexer->reader(lexer->context, (Token){kind, lexer->line, NULL});
}

static void move_to(Lexer *lexer, const char *end) {
    for (; lexer->at < end; lexer->at++)
        lexer->line += *lexer->at == '\n';
}

/* Just after `closer`, or at the end of the text. */
static const char *after(const char *start, const char *closer) {
    const char *found = strstr(start, closer);
    return found ? found + strlen(closer) : start + strlen(start);
}

static void skip_comment(Lexer *lexer, const char *end) {
    for (const char *at = lexer->at; (at = memchr(at, ':', (size_t)(end - at))); at++) {
        size_t before = strcspn(IGNORE_MARK, ":");
        if ((size_t)(at - lexer->at) >= before && starts_with(at - before, IGNORE_MARK))
            give(lexer, TOKEN_IGNORE_MARK);
    }
    move_to(lexer, end);
}

static void read_word(Lexer *lexer, size_t length) {
    char word[LONGEST_WORD + 1];
    if (length <= LONGEST_WORD) {
        memcpy(word, lexer->at, length);
        word[length] = '\0';
        lexer->reader(lexer->context, (Token){TOKEN_WORD, lexer->line, word});
    }
    lexer->at += length;
}

/* One step inside an f-string. Returns the new number of open braces. */
static int read_formatted(Lexer *lexer, int open_braces) {
    size_t length = word_length(lexer->at);
    if (open_braces && length) {
        read_word(lexer, length);
        return open_braces;
    }
    if (!open_braces && starts_with(lexer->at, "{{")) {
        lexer->at += 2;
        return 0;
    }
    char byte = *lexer->at;
    if (open_braces)
        give(lexer, byte == '.' ? '.' : TOKEN_OTHER);
    move_to(lexer, lexer->at + 1);
    return open_braces + (byte == '{') - (byte == '}' && open_braces);
}

/* A string that is not closed ends with its line, so that a stray quote hides nothing beyond. */
static void skip_string(Lexer *lexer, bool is_formatted) {
    char quote[] = {*lexer->at, *lexer->at, *lexer->at, '\0'};
    if (!lexer->is_python || !starts_with(lexer->at, quote))
        quote[1] = '\0';
    lexer->at += strlen(quote);
    int open_braces = 0;
    while (*lexer->at && (quote[1] || *lexer->at != '\n')) {
        if (*lexer->at == *quote && starts_with(lexer->at, quote)) {
            lexer->at += strlen(quote);
            break;
        }
        if (*lexer->at == '\\' && lexer->at[1] && lexer->at[1] != '{')
            move_to(lexer, lexer->at + 2);
        else if (is_formatted)
            open_braces = read_formatted(lexer, open_braces);
        else
            move_to(lexer, lexer->at + 1);
    }
    give(lexer, TOKEN_OTHER);
}

/* C++'s R"delimiter(...)delimiter", from its first quote. */
static void skip_raw_string(Lexer *lexer) {
    char closer[20] = ")";
    size_t length = strcspn(lexer->at + 1, "( \"\n");
    if (length > sizeof closer - 3 || lexer->at[1 + length] != '(') {
        skip_string(lexer, false);
        return;
    }
    memcpy(closer + 1, lexer->at + 1, length);
    closer[1 + length] = '"';
    move_to(lexer, after(lexer->at, closer));
    give(lexer, TOKEN_OTHER);
}

static void read_word_or_prefixed_string(Lexer *lexer, size_t length) {
    const char *start = lexer->at, *end = start + length;
    if ((*end != '"' && *end != '\'') || strspn(start, "bBfFrRuUtTL8") != length) {
        read_word(lexer, length);
        return;
    }
    lexer->at = end;
    if (!lexer->is_python && end[-1] == 'R' && *end == '"')
        skip_raw_string(lexer);
    else
        skip_string(lexer, lexer->is_python && strcspn(start, "fFtT\"'") < length);
}

/* With its suffix, and with C++'s separators as in 1'000. */
static void skip_number(Lexer *lexer) {
    while (isalnum((unsigned char)*lexer->at) || *lexer->at == '.' ||
           (*lexer->at == '\'' && !lexer->is_python))
        lexer->at++;
    give(lexer, TOKEN_OTHER);
}

static void read_punctuation(Lexer *lexer) {
    char byte = *lexer->at;
    if (byte == '(' || byte == '[' || byte == '{')
        lexer->open_brackets++;
    if ((byte == ')' || byte == ']' || byte == '}') && lexer->open_brackets)
        lexer->open_brackets--;
    bool is_arrow = byte == '-' && lexer->at[1] == '>' && !lexer->is_python;
    bool is_comparison = lexer->at[1] == '=' && strchr("=!<>", byte);
    bool continues_line = byte == '\\' && lexer->at[1] == '\n';
    if (byte == '\n' && lexer->is_python && !lexer->open_brackets)
        give(lexer, TOKEN_END_OF_STATEMENT);
    else if (is_arrow || is_comparison)
        give(lexer, is_arrow ? '.' : TOKEN_OTHER);
    else if (byte > ' ' && byte <= '~' && !continues_line)
        give(lexer, byte);
    move_to(lexer, lexer->at + 1 + (is_arrow || is_comparison || continues_line));
}

void read_tokens(const char *text, Language language, TokenReader *reader, void *context) {
    Lexer lexer = {text, language == LANGUAGE_PYTHON, 1, 0, reader, context};
    for (const char *at; *(at = lexer.at);) {
        size_t length = word_length(at);
        if (length)
            read_word_or_prefixed_string(&lexer, length);
        else if (isdigit((unsigned char)*at))
            skip_number(&lexer);
        else if (*at == '"' || *at == '\'')
            skip_string(&lexer, false);
        else if (lexer.is_python ? *at == '#' : *at == '/' && at[1] == '/')
            skip_comment(&lexer, at + strcspn(at, "\n"));
        else if (!lexer.is_python && *at == '/' && at[1] == '*')
            skip_comment(&lexer, after(at + 2, "*/"));
        else
            read_punctuation(&lexer);
    }
}
