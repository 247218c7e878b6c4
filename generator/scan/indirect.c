/* Uses that go through a macro or a string. */
#include "scan/reader.h"

#include "support/text.h"

#include <ctype.h>
#include <string.h>

/* For a word that a string or a macro may turn into a member. */
static void add_likely_member(Reader *reader, const char *word) {
    static Access nothing = {.holder = ""};
    const MemberName *member = map_get(&reader->lexicon->members, word);
    if (member && is_distinctive(word))
        add_use(reader, member->name, true)->member = &nothing;
}

void read_macro_name(Reader *reader, const char *word) {
    const Entry *entry = map_get(&reader->lexicon->entries, word);
    if (entry && reader->conditions.active != reader->lexicon->all && !reader->is_in_string)
        add_releases(&reader->usage->stand_ins, entry->name, reader->conditions.active);
    copy_word(reader->macro, word);
    copy_word(reader->target, word);
}

static bool looks_like_macro(const char *word) {
    size_t length = 0;
    while (word[length] && !islower((unsigned char)word[length]))
        length++;
    return length && !word[length];
}

void read_macro_argument(Reader *reader) {
    if (reader->is_python || !callee_of(reader) || !looks_like_macro(callee_of(reader)->last))
        return;
    const char *word = reader->chain.last;
    const List *names = map_get(&reader->lexicon->by_ending, word);
    const char *first = names ? names->items[0] : NULL;
    if (first)
        add_use(reader, first + strlen(first) - strlen(word), false)->macro =
            format("%s", callee_of(reader)->last);
    if (reader->has_names && !map_get(&reader->variable_types, word))
        add_likely_member(reader, word);
}

void read_string(Reader *reader, Token token) {
    const Entry *entry = map_get(&reader->lexicon->entries, token.word);
    if (token.kind == TOKEN_STRING && entry)
        add_use(reader, entry->name, true);
    else if (token.kind == TOKEN_STRING)
        add_likely_member(reader, token.word);
    bool is_code = false;
    for (size_t i = 1; i < token.length && !is_code; i++)
        is_code = token.text[i] == ';' && (token.text[i - 1] == ')' || token.text[i + 1] == '\n');
    if (!is_code || reader->is_in_string)
        return;
    Reader inner = {reader->usage, reader->lexicon, reader->path, .is_in_string = true};
    read_text(&inner, copy_bytes(token.text, token.length), token.line, LANGUAGE_CUDA);
}

void read_pasting(Reader *reader, Token token) {
    if (token.kind == TOKEN_OPERATOR && equal(token.word, "##")) {
        if (!reader->pastes++)
            copy_word(reader->pasted, reader->chain.last);
    } else if (reader->pastes && reader->previous_kind != TOKEN_OPERATOR) {
        const char *keys[] = {reader->pasted, format("%s %s", reader->macro, reader->pasted)};
        for (size_t i = 0; reader->pastes == 1 && i < 2; i++)
            add_releases(&reader->usage->pastes, keys[i], reader->conditions.active);
        reader->pastes = 0;
    }
}
