#include "support/diagnostic.h"

#include "support/escape.h"
#include "support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

jmp_buf *failure_target;

static void print(Location where, const char *severity, const char *pattern, va_list arguments) {
    if (failure_target)
        return;
    Text message = {0};
    text_format_list(&message, pattern, arguments);
    fputs(where.file ? plain_text(where.file) : "cubind-gen", stderr);
    if (where.file && where.line)
        fprintf(stderr, ":%d:%d", where.line, where.column ? where.column : 1);
    fprintf(stderr, ": %s: ", severity);
    const char *rest = text_string(&message);
    for (const char *end; (end = strstr(rest, "\n    ")); rest = end + 1)
        fprintf(stderr, "%s\n", plain_text(copy_bytes(rest, (size_t)(end - rest))));
    fprintf(stderr, "%s\n", plain_text(rest));
}

void report(Location where, const char *severity, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    print(where, severity, pattern, arguments);
    va_end(arguments);
}

void fail(Location where, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    print(where, "error", pattern, arguments);
    va_end(arguments);
    if (failure_target)
        longjmp(*failure_target, 1);
    exit(EXIT_COULD_NOT_RUN);
}
