#include "rules/descriptions.h"

#include "support/text.h"

static const List *lines_of(const Rules *rules, const char *name) {
    return map_get(&rules->by_subject, format("@%s", name));
}

static bool is_in_force(const Rule *line, int release) {
    return release == ANY_RELEASE || (line->since <= release && release < line->before);
}

/* A file that names only the main header again keeps the others, which a later cubind may add. */
static const Word *with_other_headers(const Word *header, const List *lines, int release) {
    EACH(Rule, line, *lines) {
        const Word *earlier = is_in_force(line, release) ? find_word(line, WORD_HEADER) : NULL;
        if (earlier && header->arguments.count == 1 && earlier->arguments.count > 1 &&
            equal(earlier->arguments.items[0], header->arguments.items[0]))
            return earlier;
    }
    return header;
}

const Word *described_word(const Description *description, WordId id) {
    const List *lines = lines_of(description->rules, description->name);
    /* A file that describes a library afresh drops these two by not repeating them. */
    bool is_inherited = id != WORD_PYTHONIC && id != WORD_MANUAL;
    int oldest_file = 0;
    for (size_t i = lines->count; i > 0; i--) {
        const Rule *line = lines->items[i - 1];
        if (!is_in_force(line, description->release) || line->file_number < oldest_file)
            continue;
        if (has_word(line, id))
            return id == WORD_HEADER
                       ? with_other_headers(find_word(line, id), lines, description->release)
                       : find_word(line, id);
        if (!is_inherited && has_word(line, WORD_HEADER))
            oldest_file = line->file_number;
    }
    return NULL;
}

List described_list(const Description *description, WordId id) {
    const Word *word = described_word(description, id);
    return word ? word->arguments : (List){0};
}

const char *described_text(const Description *description, WordId id) {
    List arguments = described_list(description, id);
    return arguments.count ? arguments.items[0] : NULL;
}

const Word *required_word(const Description *description, WordId id) {
    const Word *word = described_word(description, id);
    const Rule *first = lines_of(description->rules, description->name)->items[0];
    if (!word)
        fail(first->location, "a library needs the word '%s'", word_name(id));
    return word;
}

static void add_after_used(const Rules *rules, const char *name, List *names, Map *started) {
    map_put(started, name, name);
    const Word *uses = described_word(&(Description){rules, name, ANY_RELEASE}, WORD_USES);
    for (size_t i = 0; uses && i < uses->arguments.count; i++) {
        const char *used = uses->arguments.items[i];
        if (!lines_of(rules, used))
            fail(uses->location, "no library is called '%s'", used);
        if (!map_get(started, used))
            add_after_used(rules, used, names, started);
        else if (!has_string(names, used))
            fail(uses->location, "@%s and @%s use each other", name, used);
    }
    list_add(names, name);
}

List library_names(const Rules *rules) {
    List names = {0};
    Map started = {0};
    EACH(char, subject, rules->libraries) {
        if (!map_get(&started, subject + 1))
            add_after_used(rules, subject + 1, &names, &started);
    }
    return names;
}
