/* Reads all sources, and then settles what depends on more than one file. */
#include "scan/uses.h"

#include "parse/folders.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

static void add_name(NameSet *names, const char *name) {
    if (!map_get(&names->seen, name))
        list_add(&names->list, name);
    map_put(&names->seen, name, name);
}

void add_stand_in(Usage *usage, const char *name, Releases releases) {
    if (!map_get(&usage->stand_ins, name))
        map_put(&usage->stand_ins, name, NEW(Releases));
    *(Releases *)map_get(&usage->stand_ins, name) |= releases;
}

Releases stood_in_for(const Usage *usage, const char *name) {
    const Releases *releases = map_get(&usage->stand_ins, name);
    return releases ? *releases : 0;
}

/* A use of each name that is a pasted prefix and then this ending. */
static void add_pasted(Usage *usage, const Use *ending) {
    const List *names = map_get(&usage->lexicon->by_ending, ending->name);
    EACH(char, name, *names) {
        char prefix[LONGEST_WORD + 1] = "";
        memcpy(prefix, name, strlen(name) - strlen(ending->name));
        if (!map_get(&usage->pasted_prefixes, prefix))
            continue;
        Use *use = NEW(Use);
        *use = *ending;
        use->name = name;
        list_add(&usage->uses, use);
    }
}

static void add_written(Usage *usage, Use *use) {
    list_add(&usage->uses, use);
    if (use->member || use->is_likely)
        return;
    add_name(&use->file->names, use->name);
    add_name(&usage->in_tree, use->name);
    if (use->is_declarator && use->compiled != usage->lexicon->all &&
        !(use->compiled & releases_with(usage->lexicon, use->name, LANGUAGE_C)))
        add_stand_in(usage, use->name, use->compiled);
}

static void read_one(void *usage, const char *path, const char *text, Language language) {
    read_source(usage, path, text, language);
}

Usage *find_uses(const Lexicon *lexicon, const List *paths, const List *excluded) {
    Usage *usage = NEW(Usage);
    usage->lexicon = lexicon;
    usage->searched = read_sources(paths, excluded, read_one, usage);
    List read = usage->uses;
    usage->uses = (List){0};
    EACH(Use, use, read) {
        if (use->is_ending)
            add_pasted(usage, use);
        else
            add_written(usage, use);
    }
    EACH(char, name, usage->in_tree.list)
        usage->searched.names +=
            !is_built_in_header(((Entry *)map_get(&lexicon->entries, name))->header);
    return usage;
}
