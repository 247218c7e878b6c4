/* Checks each word of a rule against its line in words.def. */
#include "rules/vocabulary.h"

#include "support/formula.h"
#include "support/text.h"

#include <string.h>

enum {
    LIBRARY = 1,
    OWNER = 2,
    PART = 4,
    EVERYWHERE = 7
};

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

static const struct WordSyntax {
    const char *name;
    int subjects, least, most, group;
    Arguments arguments;
} vocabulary[] = {
#define WORD(id, ...) [id] = {__VA_ARGS__},
#include "rules/words.def"
#undef WORD
};

const char *word_name(WordId id) {
    return vocabulary[id].name;
}

bool takes_formulas(WordId id) {
    return vocabulary[id].arguments == EXPRESSION;
}

WordId look_up_word(const char *name, Location where) {
    for (WordId id = NO_WORD + 1; id < WORD_LIMIT; id++)
        if (equal(vocabulary[id].name, name))
            return id;
    fail(where, "unknown word '%s'", name);
}

static void check_arguments(const struct WordSyntax *entry, const Word *word) {
    int count = (int)word->arguments.count;
    if ((count < entry->least || count > entry->most) && entry->least == entry->most)
        fail(word->location, "'%s' takes %d argument%s", entry->name, entry->most,
             entry->most == 1 ? "" : "s");
    if (count < entry->least || count > entry->most)
        fail(word->location, "'%s' takes %d to %d arguments", entry->name, entry->least,
             entry->most);
    EACH(char, argument, word->arguments) {
        if (entry->arguments == NAMES && !is_identifier(argument))
            fail(word->location, "'%s' is not a name", argument);
        if (entry->arguments == EXPRESSION &&
            !parse_formula(argument + (word->id == WORD_STOPS_WITH && *argument == '-')))
            fail(word->location, "'%s' is no formula, such as 16, n or (rows+1)*width", argument);
    }
}

void check_word(const Rule *rule, const Word *word) {
    const struct WordSyntax *entry = &vocabulary[word->id];
    char first = *(char *)rule->owners.items[0];
    int subject = first == '@' ? LIBRARY : rule->parts.count ? PART : OWNER;
    if (!(entry->subjects & subject))
        fail(word->location, "'%s' is a word for %s", entry->name,
             entry->subjects & PART    ? "a parameter, a member or an enumerator"
             : entry->subjects & OWNER ? "a whole function or type"
                                       : "a library");
    check_arguments(entry, word);
    EACH(Word, earlier, rule->words) {
        if (earlier->id == word->id ||
            (entry->group && vocabulary[earlier->id].group == entry->group))
            fail(word->location, "'%s' does not go with the earlier '%s'", entry->name,
                 word_name(earlier->id));
    }
}
