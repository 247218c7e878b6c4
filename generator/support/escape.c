#include "support/escape.h"

#include "support/text.h"

#include <string.h>

/* The length of the UTF-8 character at `bytes`; 0 if it is not valid. */
static size_t character_length(const unsigned char *bytes) {
    unsigned first = bytes[0];
    if (first < 0xc2 || first > 0xf4)
        return first < 0x80;
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    unsigned lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    unsigned highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (size_t index = 1; index < length; index++, lowest = 0x80, highest = 0xbf)
        if (bytes[index] < lowest || bytes[index] > highest)
            return 0;
    return length;
}

const char *json_string(const char *string) {
    if (!string)
        return "null";
    Text text = {0};
    text_add(&text, "\"");
    while (*string) {
        size_t length = character_length((const unsigned char *)string);
        if (!length || (unsigned char)*string < ' ')
            text_format(&text, "\\u%04x", length ? *string : 0xfffd);
        else
            text_format(&text, "%s%.*s", strchr("\"\\", *string) ? "\\" : "", (int)length, string);
        string += length ? length : 1;
    }
    text_add(&text, "\"");
    return text_string(&text);
}

/* An underscore inside a word has no meaning in Markdown. */
const char *markdown_text(const char *string) {
    Text text = {0};
    for (const char *byte = string; *byte; byte++) {
        bool is_special =
            strchr("\\`*[]<>&|~$#@!", *byte) ||
            (*byte == '_' && (byte == string || !identifier_length(byte - 1) || byte[-1] == '_'));
        text_format(&text, "%s%c", is_special ? "\\" : "", *byte == '\n' ? ' ' : *byte);
    }
    return text_string(&text);
}

static const char *percent_encoded(const char *string, const char *special) {
    Text text = {0};
    for (; *string; string++)
        text_format(&text, strchr(special, *string) ? "%%%02X" : "%c", *string);
    return text_string(&text);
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
