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

static void check_format(const Line *line, const char *kind) {
    const char *rest = line->text;
    if (!equal(take_word(&rest), "format"))
        fail(line->location, "%s starts with the line '" FORMAT_LINE "'", kind);
    if (!equal(rest, "1"))
        fail(line->location, "this cubind-gen reads " FORMAT_LINE ", not format %s", rest);
}

List entry_lines(const char *path, const char *text, const char *kind) {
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
            check_format(line, kind);
        has_format = true;
    }
    if (!has_format)
        check_format(&(Line){"", {path, 1, 1}}, kind);
    return lines;
}
