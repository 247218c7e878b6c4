/* Strings in the arena. The program never leaves the "C" locale, so <ctype.h> means ASCII. */
#pragma once

#include "support/list.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* A growing string. A zeroed Text is empty. */
typedef struct {
    char *bytes;
    size_t length, capacity;
} Text;

void text_add(Text *text, const char *string);
void text_add_bytes(Text *text, const char *bytes, size_t length);
void text_format(Text *text, const char *pattern, ...) __attribute__((format(printf, 2, 3)));
void text_format_list(Text *text, const char *pattern, va_list arguments);
/* Never null, always terminated. */
const char *text_string(const Text *text);

char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
char *copy_bytes(const char *bytes, size_t length);
/* Several times faster than `format`, for the keys of a map. */
const char *joined_pair(const char *first, char separator, const char *second);

bool equal(const char *left, const char *right);
bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);

const char *joined(const List *strings, const char *separator);
bool has_string(const List *strings, const char *string);

char *in_lower_case(const char *string);

/* The length of the C identifier that `string` starts with; 0 if there is none. */
size_t identifier_length(const char *string);
bool is_identifier(const char *string);
