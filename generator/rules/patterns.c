#include "rules/patterns.h"

#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

/* Adds what each `*` matched to `stars`, unless that is null. Earlier ones match the least. */
static bool matches(const char *glob, const char *name, List *stars) {
    size_t length = strcspn(glob, "*");
    if (strncmp(glob, name, length) != 0)
        return false;
    for (glob += length, name += length; *glob; glob += length) {
        length = strcspn(++glob, "*");
        const char *end = name;
        while (*end && (glob[length] ? strncmp(end, glob, length) != 0 : !equal(end, glob)))
            end++;
        if (!*end && length)
            return false;
        if (stars)
            list_add(stars, copy_bytes(name, (size_t)(end - name)));
        name = end + length;
    }
    return !*name;
}

bool glob_matches(const char *glob, const char *name) {
    /* Nearly all fail at their first letters. */
    while (*glob && *glob != '*' && *glob == *name)
        glob++, name++;
    return *glob == '*' ? matches(glob, name, NULL) : *glob == *name;
}

/* The N of a `$N` at the start of `text`, or 0. */
static size_t reference_at(const char *text) {
    return *text == '$' && isdigit((unsigned char)text[1]) ? (size_t)(text[1] - '0') : 0;
}

static const char *filled_in(const char *text, const List *stars) {
    Text filled = {0};
    for (; *text; text++) {
        size_t number = reference_at(text);
        if (number)
            text_add(&filled, stars->items[number - 1]);
        else
            text_add_bytes(&filled, text, 1);
        text += number != 0;
    }
    return text_string(&filled);
}

static const Rule *written_out(const Match *match, const char *owner, const char *part) {
    List stars = {0};
    Rule *rule = NEW(Rule);
    *rule = *match->pattern;
    rule->pattern = match->pattern;
    rule->owners = rule->parts = rule->words = (List){0};
    matches(match->owner, owner, &stars);
    list_add(&rule->owners, owner);
    if (part && matches(match->part, part, &stars))
        list_add(&rule->parts, part);
    rule->text = filled_in(rule->text, &stars);
    EACH(Word, word, match->pattern->words) {
        Word *copy = NEW(Word);
        *copy = (Word){.id = word->id, .location = word->location};
        EACH(char, argument, word->arguments) {
            list_add(&copy->arguments, filled_in(argument, &stars));
        }
        list_add(&rule->words, copy);
    }
    return rule;
}

static void add_matches(List *found, Match match, const Subject *subject) {
    EACH(char, glob, match.pattern->owners) {
        EACH(char, owner, subject->owners) {
            if (!glob_matches(glob, owner))
                continue;
            Match *added = NEW(Match);
            *added = match;
            added->owner = glob;
            added->rule = written_out(added, owner, subject->part);
            list_add(found, added);
        }
    }
}

static bool has_type(const Rule *pattern, const char *type) {
    if (!pattern->types.count || !type)
        return !pattern->types.count;
    const char *normal = normal_type(type);
    /* `char[]` stands for an array of any length. */
    return has_string(&pattern->types, normal) ||
           (ends_with(normal, "]") &&
            has_string(&pattern->types, format("%.*s[]", (int)strcspn(normal, "["), normal)));
}

List matching_patterns(const Rules *rules, int release, const Subject *subject) {
    List found = {0};
    EACH(Rule, pattern, rules->patterns) {
        if (release < pattern->since || release >= pattern->before)
            continue;
        if (!subject->part && !pattern->parts.count)
            add_matches(&found, (Match){.pattern = pattern}, subject);
        EACH(char, glob, pattern->parts) {
            if (subject->part && glob_matches(glob, subject->part) &&
                has_type(pattern, subject->type))
                add_matches(&found, (Match){.pattern = pattern, .part = glob}, subject);
        }
    }
    return found;
}

/* One glob matches all that another does exactly if it matches the other's text. */
bool is_more_specific(const Match *match, const Match *other) {
    if (match->part && !equal(match->part, other->part))
        return glob_matches(other->part, match->part) && !glob_matches(match->part, other->part);
    bool is_typed = match->pattern->types.count, other_is_typed = other->pattern->types.count;
    if (is_typed != other_is_typed)
        return is_typed;
    if (!equal(match->owner, other->owner))
        return glob_matches(other->owner, match->owner) &&
               !glob_matches(match->owner, other->owner);
    return match->pattern->file_number > other->pattern->file_number;
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(left, right);
}

/* The words before the first `*` are sorted, and the `int` of `unsigned int` is dropped. */
const char *normal_type(const char *spelling) {
    List words = {0};
    bool has_int = false;
    size_t length;
    for (; (length = identifier_length(spelling += strspn(spelling, " \t"))); spelling += length) {
        const char *word = copy_bytes(spelling, length);
        has_int |= equal(word, "int");
        if (!equal(word, "int"))
            list_add(&words, word);
    }
    if (has_int && words.count == has_string(&words, "const"))
        list_add(&words, "int");
    list_sort(&words, compare_strings);
    Text normal = {0};
    text_add(&normal, joined(&words, " "));
    for (; *spelling; spelling++)
        text_add_bytes(&normal, spelling, !strchr(" \t", *spelling));
    return text_string(&normal);
}

static size_t fewest_stars(const List *globs) {
    size_t fewest = globs->count ? INT_MAX : 0;
    EACH(char, glob, *globs) {
        size_t count = 0;
        for (const char *at = glob; *at; at++)
            count += *at == '*';
        fewest = count < fewest ? count : fewest;
    }
    return fewest;
}

void check_references(const Rule *pattern) {
    size_t stars = fewest_stars(&pattern->owners) + fewest_stars(&pattern->parts);
    EACH(Word, word, pattern->words) {
        for (const char *at = joined(&word->arguments, ","); *at; at++)
            if (reference_at(at) > stars)
                fail(word->location, "the subject has no '*' for $%c", at[1]);
    }
}
