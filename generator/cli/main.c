/* The command line. */
#include "cli/commands.h"
#include "support/diagnostic.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define VERSION "0.1.0"
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef enum {
    INCLUDE = 1 << 0,
    HEADER = 1 << 1,
    OUT = 1 << 2,
    RULES = 1 << 3,
    STRICT = 1 << 4,
    FORMAT = 1 << 5,
    FAIL_ON = 1 << 6,
    ACCEPT = 1 << 7,
} OptionId;

typedef struct {
    OptionId id;
    const char *name;
    const char *value; /* null for a switch; choices are separated by bars */
    const char *help;
} Option;

typedef struct {
    const char *name;
    int (*run)(const Options *options);
    size_t operands;
    unsigned allowed, required;
    const char *usage;
    const char *help;
} Command;

static const Option OPTIONS[] = {
    {INCLUDE, "--include", "DIR", "include folders or toolkit roots, searched in order"},
    {HEADER, "--header", "NAME", "a header to read in place of cuda.h, nvrtc.h and nvJitLink.h"},
    {OUT, "--out", "DIR", "where to write; only generated files are replaced or removed"},
    {RULES, "--rules", "FILE", "rules to add to the built-in ones"},
    {STRICT, "--strict", NULL, "write nothing, with status 1, if the rules have a gap"},
    {FORMAT, "--format", "text|json|markdown", "the form of the report (default: text)"},
    {FAIL_ON, "--fail-on", "break|review|never",
     "the lowest level that gives status 1 (default: break)"},
    {ACCEPT, "--accept", "FILE", "known findings, each with a reason"},
};

static const Command COMMANDS[] = {
    {"generate", generate_command, 0, INCLUDE | OUT | RULES | STRICT, INCLUDE | OUT,
     "--include DIR... --out DIR [--rules FILE]... [--strict]",
     "Writes the bindings' C and type stubs."},
    {"api", api_command, 0, INCLUDE | HEADER, INCLUDE, "--include DIR... [--header NAME]...",
     "Prints the headers' manifest."},
    {"diff", diff_command, 2, HEADER | FORMAT | FAIL_ON | ACCEPT, 0,
     "OLD NEW [--header NAME]... [--format text|json|markdown]\n"
     "                  [--fail-on break|review|never] [--accept FILE]",
     "Reports what changed. OLD and NEW are include folders, toolkit roots or manifests."},
    {"explain", explain_command, 1, INCLUDE | RULES, INCLUDE,
     "FUNCTION --include DIR... [--rules FILE]...",
     "Shows a function's prototype, rules, Python signature and checks."},
};

static const char *const DEFAULT_HEADERS[] = {"cuda.h", "nvrtc.h", "nvJitLink.h"};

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
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT(OPTIONS); option++)
        if (!only || only->allowed & option->id)
            printf("  %s%s%s\n      %s\n", option->name, option->value ? " " : "",
                   option->value ? option->value : "", option->help);
    puts("\nExit status: 0 fine, 1 findings, 2 could not run.");
    return EXIT_FINE;
}

static _Noreturn void misuse(const Command *command, const char *problem) {
    fail(NOWHERE, "%s\nusage: cubind-gen %s %s", problem, command->name, command->usage);
}

static const Option *find_option(const Command *command, const char *word) {
    const char *name = copy_bytes(word, strcspn(word, "="));
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT(OPTIONS); option++)
        if (command->allowed & option->id && equal(option->name, name))
            return option;
    misuse(command, format("%s has no option %s", command->name, name));
}

static void check_value(const Command *command, const Option *option, const char *value) {
    if (!option->value && value)
        misuse(command, format("%s takes no value", option->name));
    if (option->value && (!value || !*value))
        misuse(command, format("%s needs a value: %s", option->name, option->value));
    if (option->value && strchr(option->value, '|') &&
        (strchr(value, '|') || !strstr(format("|%s|", option->value), format("|%s|", value))))
        misuse(command, format("%s takes %s, not '%s'", option->name, option->value, value));
}

static void store(Options *options, OptionId id, const char *value) {
    switch (id) {
    case INCLUDE:
        list_add(&options->includes, value);
        break;
    case HEADER:
        list_add(&options->headers, value);
        break;
    case RULES:
        list_add(&options->rules, value);
        break;
    case OUT:
        options->out = value;
        break;
    case STRICT:
        options->strict = true;
        break;
    case FORMAT:
        options->format = value;
        break;
    case FAIL_ON:
        options->fail_on = value;
        break;
    case ACCEPT:
        options->accept = value;
        break;
    }
}

/* Returns the option's id, and moves `cursor` to the last word that it took. */
static OptionId read_option(const Command *command, Options *options, char ***cursor) {
    const char *word = **cursor;
    const Option *option = find_option(command, word);
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    if (option->value && !value && (*cursor)[1] && !starts_with((*cursor)[1], "--"))
        value = *++*cursor;
    check_value(command, option, value);
    store(options, option->id, value);
    return option->id;
}

static Options read_options(const Command *command, char **words) {
    Options options = {.format = "text", .fail_on = "break"};
    unsigned given = 0;
    OptionId last = 0;
    for (char **word = words; *word; word++) {
        if (**word == '-') {
            last = read_option(command, &options, &word);
            if (given & last & (OUT | FORMAT | FAIL_ON | ACCEPT))
                misuse(command, "an option that takes one value is given twice");
            given |= last;
        } else if (options.operands.count < command->operands) {
            list_add(&options.operands, *word);
        } else if (last == INCLUDE) {
            list_add(&options.includes, *word);
        } else {
            misuse(command, format("unexpected argument '%s'", *word));
        }
    }
    if (options.operands.count < command->operands)
        misuse(command, "too few arguments");
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT(OPTIONS); option++)
        if (command->required & ~given & option->id)
            misuse(command, format("%s needs %s %s", command->name, option->name, option->value));
    options.has_own_headers = given & HEADER;
    for (size_t index = 0; !options.has_own_headers && index < COUNT(DEFAULT_HEADERS); index++)
        list_add(&options.headers, DEFAULT_HEADERS[index]);
    return options;
}

static int run(char **words) {
    if (!*words)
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
        Options options = read_options(command, words + 1);
        return command->run(&options);
    }
    fail(NOWHERE, "no command is called '%s'; see cubind-gen --help", *words);
}

int main(int count, char **words) {
    int status = run(words + (count > 0));
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(NOWHERE, "cannot write the output: %s", strerror(errno));
    return status;
}
