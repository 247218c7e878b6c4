/* Every word of the rules language. docs/rules.md says what each means. */
#include "rules/vocabulary.h"

#include "support/text.h"

#include <string.h>

enum {
    LIBRARY = 1,
    OWNER = 2,
    PART = 4,
    ANY_FUNCTION = 8,
    EVERYWHERE = 15
};

/* A rule has at most one word of each group. */
enum {
    FREE,
    DIRECTION,
    EXTENT,
    OWNERSHIP,
    ENDING
};

typedef enum {
    NAMES,
    EXPRESSION,
    TEXT
} Arguments;

static const struct Entry {
    const char *name;
    int subjects, least, most, group;
    Arguments arguments;
} vocabulary[] = {
#define WORD(name, subjects, least, most)                                                          \
    { name, subjects, least, most, FREE, NAMES }
#define FLAG(name, subjects) WORD(name, subjects, 0, 0)
    /* direction */
    {"in", PART, 0, 0, DIRECTION, NAMES},
    {"out", PART, 0, 0, DIRECTION, NAMES},
    {"inout", PART, 0, 0, DIRECTION, NAMES},
    FLAG("unconst", PART),
    /* extent */
    {"count", PART, 1, 1, EXTENT, EXPRESSION},
    {"bytes", PART, 1, 1, EXTENT, EXPRESSION},
    {"pitched", PART, 5, 8, EXTENT, NAMES},
    {"size_from", PART, 1, 1, EXTENT, NAMES},
    {"size_of", PART, 1, 1, EXTENT, NAMES},
    {"address", PART, 0, 0, EXTENT, NAMES},
    {"kernel_params", PART, 0, 1, EXTENT, NAMES},
    {"launch_extra", PART, 0, 0, EXTENT, NAMES},
    FLAG("query", PART),
    WORD("count_from", PART, 1, 1),
    /* what else is accepted */
    FLAG("nullable", PART),
    FLAG("path", PART),
    FLAG("device", PART),
    FLAG("fills_bytes", PART),
    FLAG("or_one", PART),
    FLAG("or_address", PART),
    WORD("keyword", PART | ANY_FUNCTION, 1, 1),
    WORD("per_thread", PART, 2, 2),
    /* a type chosen by an enumerator */
    WORD("chosen_by", PART, 1, 1),
    WORD("options", PART, 1, 1),
    FLAG("immediate", PART),
    FLAG("reports", PART),
    WORD("type", PART, 1, 1),
    FLAG("list", PART),
    FLAG("none", PART),
    WORD("when", PART, 2, 2),
    /* callbacks */
    WORD("callback", PART, 0, 1),
    FLAG("context", PART),
    FLAG("during_call", PART),
    FLAG("once", PART),
    WORD("queued", PART, 1, 1),
    WORD("in_graph", PART, 1, 1),
    WORD("in_node", PART, 1, 1),
    WORD("until", PART, 1, 1),
    /* after the call */
    WORD("nonnull", PART, 0, 4),
    FLAG("text", PART),
    FLAG("valid_on_error", PART),
    WORD("answers", OWNER, 1, 1),
    /* ownership */
    {"owned", OWNER | PART, 1, 4, OWNERSHIP, NAMES},
    {"borrowed", PART, 0, 1, OWNERSHIP, NAMES},
    {"destroys", PART, 0, 0, ENDING, NAMES},
    {"releases", PART, 0, 0, ENDING, NAMES},
    {"exclusive", PART, 0, 0, ENDING, NAMES},
    FLAG("destroys_nothing", OWNER),
    FLAG("shared", PART),
    WORD("parent", PART, 1, 1),
    WORD("held_by", PART, 1, 1),
    WORD("holds_like", PART, 1, 1),
    FLAG("holds_arguments", PART),
    FLAG("holds", OWNER),
    FLAG("explicit", OWNER),
    WORD("like", OWNER, 1, 1),
    FLAG("relaxed", OWNER),
    WORD("moves", PART, 2, 3),
    WORD("lent_to", PART, 1, 1),
    FLAG("unless_lent", PART),
    /* types */
    FLAG("number", OWNER),
    FLAG("portable", OWNER),
    FLAG("as_int", OWNER),
    FLAG("hex", PART),
    WORD("protocol", OWNER, 1, 1),
    WORD("accepts", OWNER, 1, 1),
    WORD("alias", OWNER, 1, 8),
    WORD("prefix", OWNER, 1, 1),
    WORD("log", OWNER, 2, 2),
    /* libraries */
    {"header", LIBRARY, 1, 1, FREE, TEXT},
    {"soname", LIBRARY, 1, 1, FREE, TEXT},
    {"manual", LIBRARY, 1, 1, FREE, TEXT},
    WORD("status", LIBRARY, 2, 2),
    WORD("pythonic", LIBRARY, 1, 1),
    /* leaving something out */
    FLAG("omit", OWNER | PART),
    /* releases */
    {"since", EVERYWHERE, 1, 1, FREE, TEXT},
    {"before", EVERYWHERE, 1, 1, FREE, TEXT},
    {"added", OWNER, 1, 1, FREE, TEXT},
};

static const struct Entry *look_up(const Word *word) {
    for (size_t i = 0; i < sizeof vocabulary / sizeof *vocabulary; i++)
        if (equal(vocabulary[i].name, word->name))
            return &vocabulary[i];
    fail(word->location, "unknown word '%s'", word->name);
}

static bool is_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits && digits < 10 && !text[digits];
}

/* NUMBER, NAME, NAME-NUMBER or NAME/NAME */
static bool is_expression(const char *text) {
    const char *rest = text + identifier_length(text);
    if (rest == text)
        return is_number(text);
    return !*rest || (*rest == '-' && is_number(rest + 1)) ||
           (*rest == '/' && is_identifier(rest + 1));
}

static void check_arguments(const struct Entry *entry, const Word *word) {
    int count = (int)word->arguments.count;
    if ((count < entry->least || count > entry->most) && entry->least == entry->most)
        fail(word->location, "'%s' takes %d argument%s", word->name, entry->most,
             entry->most == 1 ? "" : "s");
    if (count < entry->least || count > entry->most)
        fail(word->location, "'%s' takes %d to %d arguments", word->name, entry->least,
             entry->most);
    EACH(char, argument, word->arguments) {
        if (entry->arguments == NAMES && !is_identifier(argument))
            fail(word->location, "'%s' is not a name", argument);
        if (entry->arguments == EXPRESSION && !is_expression(argument))
            fail(word->location, "'%s' is none of NUMBER, NAME, NAME-NUMBER and NAME/NAME",
                 argument);
    }
}

void check_word(const Rule *rule, const Word *word) {
    const struct Entry *entry = look_up(word);
    char first = *(char *)rule->owners.items[0];
    int subject = first == '@'        ? LIBRARY
                  : first == '*'      ? ANY_FUNCTION
                  : rule->parts.count ? PART
                                      : OWNER;
    if (!(entry->subjects & subject))
        fail(word->location, "'%s' is a word for %s", word->name,
             entry->subjects & PART    ? "a parameter, a member or an enumerator"
             : entry->subjects & OWNER ? "a whole function or type"
                                       : "a library");
    check_arguments(entry, word);
    EACH(Word, earlier, rule->words) {
        if (equal(earlier->name, word->name) ||
            (entry->group && look_up(earlier)->group == entry->group))
            fail(word->location, "'%s' does not go with the earlier '%s'", word->name,
                 earlier->name);
    }
}
