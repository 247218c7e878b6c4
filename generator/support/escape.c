#include "support/escape.h"

#include "support/text.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <wchar.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    LAST_CHARACTER = 0x10ffff
};

/* Reads one character of UTF-8 and moves past it. A byte that is none gives U+FFFD. */
static wchar_t take_character(const char **cursor) {
    static iconv_t decoder;
    if (!(**cursor & 0x80))
        return *(*cursor)++;
    if (!decoder && (decoder = iconv_open("WCHAR_T", "UTF-8")) == (iconv_t)-1)
        fail(NOWHERE, "the C library cannot decode UTF-8");
    char bytes[4] = {0}, *in = bytes;
    size_t left = strnlen(*cursor, sizeof bytes), room = sizeof(wchar_t);
    memcpy(bytes, *cursor, left);
    wchar_t character = 0;
    iconv(decoder, &in, &left, &(char *){(char *)&character}, &room);
    bool is_valid = character > 0 && character <= LAST_CHARACTER;
    *cursor += is_valid ? in - bytes : 1;
    return is_valid ? character : REPLACEMENT_CHARACTER;
}

/* Those that move the cursor, end a line or reorder text. */
static bool is_control(wchar_t character) {
    return character < ' ' || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* A CI runner takes `::name::` and `##[name]` in a job's output for commands. */
static bool starts_command(const char *at) {
    return starts_with(at, "::") || starts_with(at, "##[");
}

/* Writes what is unsafe in every format as \uXXXX, and a backslash before each of `special`. */
static void add_escaped(Text *text, const char *string, const char *special) {
    while (*string) {
        const char *start = string;
        wchar_t character = take_character(&string);
        if (is_control(character) || character == REPLACEMENT_CHARACTER || starts_command(start)) {
            text_format(text, "\\u%04x", (unsigned)character);
            continue;
        }
        if (strchr(special, *start))
            text_add(text, "\\");
        text_add_bytes(text, start, (size_t)(string - start));
    }
}

const char *plain_text(const char *string) {
    Text text = {0};
    add_escaped(&text, string, "");
    return text_string(&text);
}

const char *json_string(const char *string) {
    if (!string)
        return "null";
    Text text = {0};
    text_add(&text, "\"");
    add_escaped(&text, string, "\"\\");
    text_add(&text, "\"");
    return text_string(&text);
}

static bool is_markup(const char *start, const char *at, const char *after_number) {
    if (*at == '_') /* it has no meaning inside a word */
        return at == start || !isalnum((unsigned char)at[-1]);
    bool starts_block = at == after_number && strchr("-+=.)", *at);
    bool makes_link =
        starts_with(at, "://") || (*at == '.' && at - start >= 3 && starts_with(at - 3, "www"));
    return starts_block || makes_link || strchr("\\`*[]<>&|~$#@!", *at);
}

const char *markdown_text(const char *string) {
    const char *start = plain_text(string), *after_number = start + strspn(start, "0123456789");
    Text text = {0};
    for (const char *at = start; *at; at++) {
        if (at == start && *at == ' ') /* an indented line is a block of code */
            text_add(&text, "&#32;");
        else
            text_format(&text, "%s%c", is_markup(start, at, after_number) ? "\\" : "", *at);
    }
    return text_string(&text);
}

/* Only a backtick can end a code span. */
const char *markdown_code(const char *string) {
    return strchr(string, '`') ? markdown_text(string) : format("`%s`", plain_text(string));
}

static const char *percent_encoded(const char *string, const char *special) {
    Text text = {0};
    for (; *string; string++)
        text_format(&text, strchr(special, *string) ? "%%%02X" : "%c", *string);
    return plain_text(text_string(&text));
}

const char *github_annotation(const char *level, Location where, const char *title,
                              const char *message) {
    static const char in_property[] = "%\r\n:,";
    const char *place = where.file ? format("file=%s,line=%d,",
                                            percent_encoded(where.file, in_property), where.line)
                                   : "";
    return format("::%s %stitle=%s::%s\n", level, place, percent_encoded(title, in_property),
                  percent_encoded(message, "%\r\n"));
}
