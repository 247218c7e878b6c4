/* Splits source text into words, numbers, strings and punctuation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_CUDA, /* also any header, since CUDA code may include it */
    LANGUAGE_CYTHON,
    LANGUAGE_PYTHON,
} Language;

static inline bool is_like_python(Language language) {
    return language >= LANGUAGE_CYTHON;
}

enum {
    LONGEST_WORD = 127, /* a longer one is no name of a header's */
    /* The kinds of token beside punctuation, which is its own character. `->` counts as '.'. */
    TOKEN_WORD = 256,
    TOKEN_NUMBER,
    TOKEN_STRING,         /* its text is what stands between the quotes */
    TOKEN_PART_OF_STRING, /* of an f-string, beside a field */
    TOKEN_OPERATOR,       /* of several characters, such as `<=`, `::` or `##` */
    TOKEN_DIRECTIVE,      /* its word is what follows the `#`, and its text the rest of the line */
    TOKEN_END_OF_STATEMENT, /* in Python, or of a directive */
    TOKEN_IGNORE_MARK,      /* a comment that holds IGNORE_MARK */
};

#define IGNORE_MARK "cubind-gen: ignore"

/* Valid until the next token. */
typedef struct {
    int kind, line;
    const char *text; /* not terminated */
    size_t length;
    const char *word; /* the text with a terminator, or "" if it is longer than a word can be */
} Token;

typedef void TokenReader(void *context, Token token);

/* `text` has LF line ends, and a NUL only at its end. It starts on `line`. */
void read_tokens(const char *text, int line, Language language, TokenReader *reader, void *context);
