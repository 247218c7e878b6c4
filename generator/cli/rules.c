/* The rule that each subject gets, with patterns and shared names written out. */
#include "cli/commands.h"

#include "cli/libraries.h"
#include "cli/operands.h"
#include "plan/matching.h"
#include "support/escape.h"
#include "support/text.h"

#include <stdio.h>

static const char *json_list(const List *strings) {
    List quoted = {0};
    EACH(char, string, *strings) {
        list_add(&quoted, json_string(string));
    }
    return format("[%s]", joined(&quoted, ", "));
}

/* The members that a written and an applied rule have in common. */
static const char *json_members(const Rule *rule) {
    List words = {0};
    EACH(Word, word, rule->words) {
        list_add(&words, format("\"%s\": %s", word_name(word->id), json_list(&word->arguments)));
    }
    return format("\"words\": {%s}, \"file\": %s, \"line\": %d, \"pattern\": %s",
                  joined(&words, ", "), json_string(rule->location.file), rule->location.line,
                  json_string(rule->is_pattern ? rule->subject : NULL));
}

static void print_json(const Plan *plan) {
    List written = {0}, applied = {0};
    EACH(RulesFile, file, plan->rules->files) {
        EACH(Rule, rule, file->rules) {
            list_add(&written,
                     format("\n  {\"owners\": %s, \"parts\": %s, %s}", json_list(&rule->owners),
                            json_list(&rule->parts), json_members(rule)));
        }
    }
    EACH(AppliedRule, one, plan->applied_rules) {
        list_add(&applied, format("\n  {\"owner\": %s, \"part\": %s, %s}", json_string(one->owner),
                                  json_string(one->part), json_members(one->rule)));
    }
    printf("{\"written\": [%s],\n \"applied\": [%s]}\n", joined(&written, ","),
           joined(&applied, ","));
}

int rules_command(const Options *options) {
    bool has_release = options->operands.count;
    if (has_release == (options->includes.count > 0) || (has_release && options->library))
        fail(NOWHERE, "rules needs either a release or --include, and --library needs --include");
    if (!equal(options->format, "text") && !equal(options->format, "json"))
        fail(NOWHERE, "rules prints text or json");
    const Plan *plan = has_release ? make_plan(read_release_or_file(options->operands.items[0]),
                                               load_rules(&options->rules))
                                   : plan_for(options);
    if (equal(options->format, "json")) {
        print_json(plan);
        return EXIT_FINE;
    }
    EACH(AppliedRule, one, plan->applied_rules) {
        puts(plain_text(quote_rule(one->owner, one->rule)));
    }
    return EXIT_FINE;
}
