#include "support/text.h"

#include "support/diagnostic.h"
#include "support/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Lengthens the text and returns the new part, which is followed by a terminator. */
static char *extend(Text *text, size_t length) {
    size_t needed = text->length + length + 1;
    if (!text->bytes || needed > text->capacity) {
        text->capacity = needed > 2 * text->capacity ? needed : 2 * text->capacity;
        char *bytes = allocate(text->capacity);
        if (text->bytes)
            memcpy(bytes, text->bytes, text->length);
        text->bytes = bytes;
    }
    text->length += length;
    text->bytes[text->length] = '\0';
    return text->bytes + text->length - length;
}

void text_format_list(Text *text, const char *pattern, va_list arguments) {
    char short_text[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(short_text, sizeof short_text, pattern, again);
    va_end(again);
    if (length < 0)
        fail(NOWHERE, "a text is too long");
    if ((size_t)length < sizeof short_text)
        text_add_bytes(text, short_text, (size_t)length);
    else
        vsnprintf(extend(text, (size_t)length), (size_t)length + 1, pattern, arguments);
}

void text_add(Text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_add_bytes(Text *text, const char *bytes, size_t length) {
    char *end = extend(text, length);
    if (length)
        memcpy(end, bytes, length);
}

void text_format(Text *text, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    text_format_list(text, pattern, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->length ? text->bytes : "";
}

char *format(const char *pattern, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, pattern);
    text_format_list(&text, pattern, arguments);
    va_end(arguments);
    return text.bytes;
}

char *copy_bytes(const char *bytes, size_t length) {
    char *copy = allocate(length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

const char *joined_pair(const char *first, char separator, const char *second) {
    char *pair = allocate(strlen(first) + strlen(second) + 2), *end = stpcpy(pair, first);
    *end = separator;
    stpcpy(end + 1, second);
    return pair;
}

bool equal(const char *left, const char *right) {
    return *left == *right && strcmp(left, right) == 0;
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && equal(string + length - suffix_length, suffix);
}

char *in_lower_case(const char *string) {
    char *copy = copy_bytes(string, strlen(string));
    for (char *letter = copy; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy;
}

size_t identifier_length(const char *string) {
    for (size_t length = 0;; length++) {
        unsigned char byte = (unsigned char)string[length];
        bool is_letter = isalpha(byte) || byte == '_' || byte == '$' || byte >= 0x80;
        if (!is_letter && !(length && isdigit(byte)))
            return length;
    }
}

bool is_identifier(const char *string) {
    return *string && !string[identifier_length(string)];
}

const char *joined(const List *strings, const char *separator) {
    Text text = {0};
    EACH(char, string, *strings) {
        text_format(&text, "%s%s", string_index ? separator : "", string);
    }
    return text_string(&text);
}

bool has_string(const List *strings, const char *string) {
    EACH(char, other, *strings) {
        if (equal(other, string))
            return true;
    }
    return false;
}
