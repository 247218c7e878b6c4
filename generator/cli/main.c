/* Chooses the command, and gives help. */
#include "cli/options.h"
#include "support/diagnostic.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define VERSION "0.1.0"
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const Command COMMANDS[] = {
    {"generate", generate_command, 0, 0,
     OPTION_INCLUDE | OPTION_OUT | OPTION_RULES | OPTION_LIBRARY | OPTION_STRICT,
     OPTION_INCLUDE | OPTION_OUT,
     "--include DIR... --out DIR [--rules FILE]... [--library NAME] [--strict]",
     "Writes the bindings' C and type stubs."},
    {"api", api_command, 0, 0, OPTION_INCLUDE | OPTION_HEADER, OPTION_INCLUDE,
     "--include DIR... [--header NAME]...", "Prints the headers' manifest."},
    {"diff", diff_command, 2, 2, OPTION_HEADER | OPTION_FORMAT | OPTION_FAIL_ON | OPTION_ACCEPT, 0,
     "OLD NEW [--header NAME]... [--format text|json|markdown]\n"
     "                  [--fail-on break|review|never] [--accept FILE]",
     "Reports what changed. OLD and NEW are include folders, toolkit roots or manifests."},
    {"explain", explain_command, 1, 1, OPTION_INCLUDE | OPTION_RULES | OPTION_LIBRARY,
     OPTION_INCLUDE, "FUNCTION --include DIR... [--rules FILE]... [--library NAME]",
     "Shows a function's prototype, rules, Python signature and checks."},
};

static bool asks_for_help(const char *word) {
    return equal(word, "--help") || equal(word, "-h");
}

/* Describes all commands if `only` is null. */
static int print_help(const Command *only) {
    puts("Usage:");
    for (const Command *command = COMMANDS; command < COMMANDS + COUNT(COMMANDS); command++)
        if (!only || only == command)
            printf("  cubind-gen %s %s\n      %s\n", command->name, command->usage, command->help);
    if (!only)
        puts("  cubind-gen --help | --version");
    puts("\nOptions:");
    print_options(only ? only->allowed : ~0U);
    puts("\nExit status: 0 fine, 1 findings, 2 could not run.");
    return EXIT_FINE;
}

static int run(int count, char **words) {
    if (count < 1)
        fail(NOWHERE, "no command given; see cubind-gen --help");
    if (asks_for_help(*words))
        return print_help(NULL);
    if (equal(*words, "--version")) {
        puts("cubind-gen " VERSION);
        return EXIT_FINE;
    }
    for (const Command *command = COMMANDS; command < COMMANDS + COUNT(COMMANDS); command++) {
        if (!equal(command->name, *words))
            continue;
        for (char **word = words; *word; word++)
            if (asks_for_help(*word))
                return print_help(command);
        Options options = read_options(command, count, words);
        return command->run(&options);
    }
    fail(NOWHERE, "no command is called '%s'; see cubind-gen --help", *words);
}

int main(int count, char **words) {
    int status = run(count - 1, words + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(NOWHERE, "cannot write the output: %s", strerror(errno));
    return status;
}
