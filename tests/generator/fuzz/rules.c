/* Reads a rules file twice, so that it also replaces its own rules, and looks up what it holds. */
#include "harness.h"

#include "rules/rules.h"
#include "support/embedded.h"

const EmbeddedFile embedded_files[] = {{NULL, NULL}};

static void exercise(char *text) {
    Rules rules = {0};
    parse_rules(&rules, "first", text);
    parse_rules(&rules, "second", text);
    List in_force = rules_of_parts(&rules, release_number(13, 0), "*");
    EACH(Rule, rule, in_force)
        word_argument(rule, WORD_COUNT, 0);
}
