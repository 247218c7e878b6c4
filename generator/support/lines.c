#include "support/lines.h"

#include "support/memory.h"
#include "support/text.h"

#include <string.h>

#define BLANKS " \t"

const char *take_word(const char **cursor) {
    const char *start = *cursor + strspn(*cursor, BLANKS);
    size_t length = strcspn(start, BLANKS ":");
    *cursor = start + length + strspn(start + length, BLANKS);
    return copy_bytes(start, length);
}

static int format_of(const Line *line, const char *kind, int newest) {
    const char *rest = line->text;
    if (!equal(take_word(&rest), "format"))
        fail(line->location, "%s starts with the line 'format %d'", kind, newest);
    for (int version = 1; version <= newest; version++)
        if (equal(rest, format("%d", version)))
            return version;
    fail(line->location, "this cubind-gen reads up to format %d, not format %s", newest, rest);
}

List entry_lines(const char *path, const char *text, const char *kind, int *version) {
    List lines = {0};
    bool has_format = false;
    for (int number = 1; *text; number++) {
        size_t indent = strspn(text, BLANKS);
        const char *start = text + indent;
        size_t length = strcspn(start, "\n");
        text = start + length + (start[length] == '\n');
        while (length && strchr(BLANKS, start[length - 1]))
            length--;
        if (!length || *start == '#')
            continue;
        Line *line = NEW(Line);
        *line = (Line){copy_bytes(start, length), {path, number, (int)indent + 1}};
        if (has_format)
            list_add(&lines, line);
        else
            *version = format_of(line, kind, *version);
        has_format = true;
    }
    if (!has_format)
        format_of(&(Line){"", {path, 1, 1}}, kind, *version);
    return lines;
}
