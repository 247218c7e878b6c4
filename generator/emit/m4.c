/* Arguments are encoded so that they hold no quote, comma, parenthesis or macro name, and decoded
 * after m4 has run. So templates need not quote them, header text stays text, and any macro name
 * in m4's output is a mistake in a template. */
#include "emit/m4.h"

#include "support/diagnostic.h"
#include "support/embedded.h"
#include "support/memory.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* Lines that the templates write, and that no argument can imitate. */
#define FILE_MARK "@file "
#define END_MARK "@end\n"

static void add_encoded(Text *script, const char *argument) {
    for (const char *c = argument; *c; c++) {
        bool ends_prefix = (*c == '4' && c > argument && c[-1] == 'm') ||
                           (*c == 'm' && c > argument && c[-1] == 'b');
        if (strchr("@[]|$,()#", *c) || ends_prefix || (c == argument && strchr(" \t\n", *c)))
            text_format(script, "@%02X", (unsigned char)*c);
        else
            text_add_bytes(script, c, 1);
    }
}

void add_macro(Text *script, const char *const *name_and_arguments, const Text *calls) {
    text_format(script, "cbm_%s(", name_and_arguments[0]);
    for (int i = 1; name_and_arguments[i]; i++) {
        text_add(script, i > 1 ? ", " : "");
        add_encoded(script, name_and_arguments[i]);
    }
    if (calls) {
        text_add(script, name_and_arguments[1] ? ", [|" : "[|");
        text_add(script, text_string(calls));
        text_add(script, "|]");
    }
    text_add(script, ")[||]"); /* so that the next call does not run into this one's text */
}

static const char *decode(const char *start, const char *end) {
    Text text = {0};
    for (const char *mark; (mark = memchr(start, '@', (size_t)(end - start))); start = mark + 3) {
        if (strspn(mark + 1, "0123456789ABCDEF") < 2)
            fail(NOWHERE, "a template wrote a stray '%.20s'", mark);
        text_add_bytes(&text, start, (size_t)(mark - start));
        text_format(&text, "%c", (int)strtol(copy_bytes(mark + 1, 2), NULL, 16));
    }
    text_add_bytes(&text, start, (size_t)(end - start));
    return text_string(&text);
}

static FILE *scratch_file(void) {
    FILE *file = tmpfile();
    if (!file)
        fail(NOWHERE, "cannot make a temporary file: %s", strerror(errno));
    return file;
}

static void write_input(FILE *input, const Text *script) {
    /* The prelude defines the quotes that the others use. */
    for (int is_prelude = 1; is_prelude >= 0; is_prelude--)
        for (const EmbeddedFile *file = embedded_files; file->path; file++)
            if (ends_with(file->path, ".m4") && ends_with(file->path, "/prelude.m4") == is_prelude)
                fputs(file->text, input);
    fprintf(input, "m4_divert(0)%s" END_MARK, text_string(script));
    if (fflush(input) != 0 || ferror(input))
        fail(NOWHERE, "cannot write a temporary file: %s", strerror(errno));
    rewind(input);
}

static void run_m4(FILE *input, FILE *output) {
    char *arguments[] = {"m4",           "-P",        "-E",         "-E", "-Um4_syscmd",
                         "-Um4_esyscmd", "-U__gnu__", "-U__unix__", NULL};
    char *environment[] = {"LC_ALL=C", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), 1);
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environment),
        status = 0;
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        fail(IN_FILE("m4"), "cannot run it: %s; install GNU m4 and put it on the PATH",
             strerror(error));
    if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status))
        fail(IN_FILE("m4"), "it failed on the templates; GNU m4 is needed");
}

static const char *read_output(FILE *output) {
    Text text = {0};
    char chunk[1 << 16];
    rewind(output);
    for (size_t length; (length = fread(chunk, 1, sizeof chunk, output));)
        text_add_bytes(&text, chunk, length);
    const char *all = text_string(&text);
    const char *leftover = strstr(all, "cbm_") ? strstr(all, "cbm_") : strstr(all, "m4_");
    if (leftover)
        fail(IN_FILE("m4"), "no template defines %.*s", (int)identifier_length(leftover), leftover);
    if (!starts_with(all, FILE_MARK) || !ends_with(all, END_MARK))
        fail(IN_FILE("m4"), "its output is incomplete");
    return all;
}

List expand(const Text *script) {
    FILE *input = scratch_file(), *output = scratch_file();
    write_input(input, script);
    run_m4(input, output);
    const char *start = read_output(output), *last = start + strlen(start) - strlen(END_MARK);
    fclose(input);
    fclose(output);
    List files = {0};
    while (start < last) {
        const char *body = strchr(start, '\n') + 1, *next = strstr(body, FILE_MARK);
        OutputFile *file = NEW(OutputFile);
        file->path = decode(start + strlen(FILE_MARK), body - 1);
        start = next ? next : last;
        file->text = decode(body, start);
        list_add(&files, file);
    }
    return files;
}
