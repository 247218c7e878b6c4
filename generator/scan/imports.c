/* Python's own names for what C declares. */
#include "scan/reader.h"

#include "support/text.h"

#include <string.h>

const char *scope_of(const Reader *reader, const Chain *chain) {
    if (chain->meaning || !reader->is_python)
        return chain->meaning;
    EACH(char, module, reader->usage->python->modules) {
        if (strstr(chain->last, module + 1))
            return module;
    }
    return NULL;
}

const char *meaning_of(Reader *reader, const char *word, bool follows_dot) {
    const Lexicon *lexicon = reader->lexicon;
    const Entry *entry = map_get(&lexicon->entries, word);
    if (entry || !reader->is_python)
        return entry ? entry->name : NULL;
    const char *scope = follows_dot ? scope_of(reader, &reader->chain) : reader->imported_module;
    const char *meaning = scope         ? c_name_of(reader->usage->python, scope, word)
                          : follows_dot ? prefixed_name(lexicon, reader->chain.last, word)
                                        : NULL;
    if (meaning)
        return meaning;
    if ((meaning = map_get(&reader->meanings, word)))
        return follows_dot && !scope && *meaning != '@' ? NULL : meaning;
    for (size_t i = 0; !follows_dot && !meaning && i < reader->starred_modules.count; i++)
        meaning = c_name_of(reader->usage->python, reader->starred_modules.items[i], word);
    return meaning;
}

bool read_import(Reader *reader, const char *word) {
    bool is_import = equal(word, "import") || equal(word, "cimport");
    reader->is_importing |= is_import || equal(word, "from");
    reader->file->imports_safe |= reader->is_importing && equal(word, "safe");
    if (equal(word, "as"))
        reader->renamed = scope_of(reader, &reader->chain);
    else if (is_import)
        reader->imported_module = scope_of(reader, &reader->chain);
    else
        return false;
    return true;
}
