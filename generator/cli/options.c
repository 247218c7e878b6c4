#include "cli/options.h"

#include "support/diagnostic.h"
#include "support/text.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

typedef enum {
    SWITCH,   /* a bool */
    ONE,      /* a string */
    REPEATED, /* a List */
    SEVERAL,  /* a List, to which the bare words after the option go too */
} Kind;

static const struct Option {
    unsigned id;
    Kind kind;
    size_t field;
    const char *name;
    const char *value; /* choices are separated by bars */
    const char *help;
} table[] = {
    {OPTION_INCLUDE, SEVERAL, offsetof(Options, includes), "include", "DIR",
     "include folders or toolkit roots, searched in order"},
    {OPTION_HEADER, REPEATED, offsetof(Options, headers), "header", "NAME",
     "a header to read in place of the built-in libraries' headers"},
    {OPTION_OUT, ONE, offsetof(Options, out), "out", "DIR",
     "where to write; only generated files are replaced or removed"},
    {OPTION_RULES, REPEATED, offsetof(Options, rules), "rules", "FILE",
     "rules to add to the built-in ones"},
    {OPTION_LIBRARY, ONE, offsetof(Options, library), "library", "NAME",
     "a library of your own, which the rules describe as @NAME"},
    {OPTION_STRICT, SWITCH, offsetof(Options, strict), "strict", "",
     "write nothing, with status 1, if the rules have a gap"},
    {OPTION_FORMAT, ONE, offsetof(Options, format), "format", "text|json|markdown|github",
     "the form of the report (default: text)"},
    {OPTION_FAIL_ON, ONE, offsetof(Options, fail_on), "fail-on", "break|review|never",
     "the lowest level that gives status 1 (default: break)"},
    {OPTION_ACCEPT, ONE, offsetof(Options, accept), "accept", "FILE",
     "known findings, each with a reason"},
    {OPTION_SHOW, ONE, offsetof(Options, show), "show", "break|review|ok",
     "the mildest level that is listed (default: ok)"},
    {OPTION_USED_IN, SEVERAL, offsetof(Options, used_in), "used-in", "PATH",
     "source files or folders; only the findings that touch them are kept"},
    {OPTION_EXCLUDE, REPEATED, offsetof(Options, excluded), "exclude", "PATTERN",
     "names or paths of source files and folders to pass over"},
    {OPTION_AT_MOST, ONE, offsetof(Options, at_most), "at-most", "RELEASE",
     "give status 1 if a later release is needed"},
};
typedef struct Option Option;

enum {
    OPTION_COUNT = sizeof table / sizeof *table,
    BARE_WORD = 1,     /* getopt's code for a word that is no option */
    FIRST_CODE = 0x100 /* our code for table[0]; above any letter's */
};

void print_options(unsigned options) {
    for (const Option *option = table; option < table + OPTION_COUNT; option++)
        if (options & option->id)
            printf("  --%s%s%s\n      %s\n", option->name, *option->value ? " " : "", option->value,
                   option->help);
}

static _Noreturn void misuse(const Command *command, const char *problem) {
    fail(NOWHERE, "%s\n    usage: cubind-gen %s %s", problem, command->name, command->usage);
}

static void *field_of(Options *options, const Option *option) {
    return (char *)options + option->field;
}

static void store(const Command *command, Options *options, const Option *option,
                  const char *value) {
    if (option->kind == SWITCH) {
        *(bool *)field_of(options, option) = true;
        return;
    }
    if (!*value)
        misuse(command, format("--%s needs a value", option->name));
    if (strchr(option->value, '|') &&
        (strchr(value, '|') || !strstr(format("|%s|", option->value), format("|%s|", value))))
        misuse(command, format("--%s takes %s, not '%s'", option->name, option->value, value));
    if (option->kind == ONE)
        *(const char **)field_of(options, option) = value;
    else
        list_add(field_of(options, option), value);
}

static void store_bare_word(const Command *command, Options *options, const Option *last,
                            const char *word) {
    if (options->operands.count < command->most_operands)
        list_add(&options->operands, word);
    else if (last && last->kind == SEVERAL)
        list_add(field_of(options, last), word);
    else
        misuse(command, format("unexpected argument '%s'", word));
}

Options read_options(const Command *command, int count, char **words) {
    struct option known[OPTION_COUNT + 1] = {0}, *next = known;
    for (int i = 0; i < OPTION_COUNT; i++)
        if (command->allowed & table[i].id)
            *next++ = (struct option){table[i].name, table[i].kind != SWITCH, NULL, FIRST_CODE + i};
    Options options = {.format = "text", .fail_on = "break", .show = "ok"};
    unsigned given = 0;
    const Option *last = NULL;
    for (int at = optind, code; (code = getopt_long(count, words, "-:", known, NULL)) != -1;
         at = optind) {
        if (code == BARE_WORD) {
            store_bare_word(command, &options, last, optarg);
            continue;
        }
        if (code < FIRST_CODE)
            misuse(command, code == ':' ? format("%s needs a value", words[at])
                                        : format("%s has no option %s", command->name, words[at]));
        last = &table[code - FIRST_CODE];
        if (given & last->id && last->kind == ONE)
            misuse(command, format("--%s is given twice", last->name));
        given |= last->id;
        store(command, &options, last, optarg);
    }
    for (int i = optind; i < count; i++) /* after "--" */
        store_bare_word(command, &options, last, words[i]);
    if (options.operands.count < command->fewest_operands)
        misuse(command, "too few arguments");
    for (const Option *option = table; option < table + OPTION_COUNT; option++)
        if (command->required & ~given & option->id)
            misuse(command, format("%s needs --%s %s", command->name, option->name, option->value));
    return options;
}
