/* Splits source text into words and punctuation. Comments and strings give no tokens, apart from
 * the expressions in an f-string. */
#pragma once

#include <stddef.h>

typedef enum {
    LANGUAGE_C,      /* also C++ and CUDA */
    LANGUAGE_PYTHON, /* also Cython */
} Language;

enum {
    LONGEST_WORD = 127, /* a longer one is no name of a header's */
    /* The kinds of token beside punctuation, which is its own character. `->` counts as '.'. */
    TOKEN_WORD = 256,
    TOKEN_END_OF_STATEMENT, /* in Python; C has ';' */
    TOKEN_IGNORE_MARK,      /* a comment that holds IGNORE_MARK */
    TOKEN_OTHER,
};

#define IGNORE_MARK "cubind-gen: ignore"

typedef struct {
    int kind, line;
    const char *word; /* valid until the next token */
} Token;

typedef void TokenReader(void *context, Token token);

/* `text` has LF line ends, and a NUL only at its end. */
void read_tokens(const char *text, Language language, TokenReader *reader, void *context);
