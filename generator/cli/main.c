/* Chooses the command, and gives help. */
#include "cli/options.h"
#include "support/diagnostic.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const Command COMMANDS[] = {
    {"generate", generate_command, 0, 0,
     OPTION_INCLUDE | OPTION_OUT | OPTION_RULES | OPTION_LIBRARY | OPTION_STRICT,
     OPTION_INCLUDE | OPTION_OUT,
     "--include DIR... --out DIR [--rules FILE]... [--library NAME] [--strict]",
     "Writes the bindings' C and type stubs."},
    {"api", api_command, 0, 0, OPTION_INCLUDE | OPTION_HEADER, OPTION_INCLUDE,
     "--include DIR... [--header NAME]...", "Prints the headers' manifest."},
    {"diff", diff_command, 2, 2,
     OPTION_HEADER | OPTION_FORMAT | OPTION_FAIL_ON | OPTION_ACCEPT | OPTION_SHOW | OPTION_USED_IN |
         OPTION_EXCLUDE,
     0,
     "OLD NEW [--used-in PATH...] [--exclude PATTERN]... [--header NAME]...\n"
     "                  [--format FORM] [--show LEVEL] [--fail-on LEVEL] [--accept FILE]",
     "Reports what changed. OLD and NEW are releases, manifests or folders of headers."},
    {"needs", needs_command, 1, SIZE_MAX, OPTION_AT_MOST | OPTION_FORMAT | OPTION_EXCLUDE, 0,
     "PATH... [--at-most RELEASE] [--exclude PATTERN]... [--format FORM]",
     "Prints the oldest release of each library that has all that the sources use."},
    {"explain", explain_command, 1, 1, OPTION_INCLUDE | OPTION_RULES | OPTION_LIBRARY,
     OPTION_INCLUDE, "FUNCTION --include DIR... [--rules FILE]... [--library NAME]",
     "Shows a function's prototype, rules, Python signature and checks."},
    {"rules", rules_command, 0, 1, OPTION_INCLUDE | OPTION_RULES | OPTION_LIBRARY | OPTION_FORMAT,
     0, "RELEASE | --include DIR... [--rules FILE]... [--library NAME] [--format FORM]",
     "Lists the rule that each function, type and part gets."},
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
        puts("cubind-gen " CUBIND_VERSION);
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

static void undo_inherited_state(void) {
    /* An ignored SIGCHLD loses m4's exit status, and a blocked signal the parser's time limit. */
    signal(SIGCHLD, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* The next file opened would take the number of a closed standard stream. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int count, char **words) {
    undo_inherited_state();
    int status = run(count - 1, words + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(NOWHERE, "cannot write the output: %s", strerror(errno));
    return status;
}
