#include "support/diagnostic.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

jmp_buf *failure_target;

static void print(Location where, const char *severity, const char *pattern, va_list arguments) {
    if (failure_target)
        return;
    fputs(where.file ? where.file : "cubind-gen", stderr);
    if (where.file && where.line)
        fprintf(stderr, ":%d:%d", where.line, where.column ? where.column : 1);
    fprintf(stderr, ": %s: ", severity);
    vfprintf(stderr, pattern, arguments);
    fputc('\n', stderr);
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
