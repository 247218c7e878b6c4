/* Reads all sources, and then settles what depends on more than one file. */
#include "scan/uses.h"

#include "parse/folders.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdio.h>
#include <string.h>

static void add_name(NameSet *names, const char *name) {
    if (!map_get(&names->seen, name))
        list_add(&names->list, name);
    map_put(&names->seen, name, name);
}

void add_releases(Map *map, const char *key, Releases releases) {
    if (!map_get(map, key))
        map_put(map, copy_bytes(key, strlen(key)), NEW(Releases));
    *(Releases *)map_get(map, key) |= releases;
}

Releases releases_at(const Map *map, const char *key) {
    const Releases *releases = map_get(map, key);
    return releases ? *releases : 0;
}

/* A use of each name that is a pasted prefix and then this argument. It is only likely if another
 * macro does the pasting, to which this one may pass its argument. */
static void add_pasted(Usage *usage, const Use *argument) {
    const List *names = map_get(&usage->lexicon->by_ending, argument->name);
    EACH(char, name, *names) {
        char prefix[LONGEST_WORD + 1];
        snprintf(prefix, sizeof prefix, "%.*s", (int)(strlen(name) - strlen(argument->name)), name);
        Releases by_any = argument->compiled & releases_at(&usage->pastes, prefix);
        if (!by_any)
            continue;
        Releases by_this =
            by_any & releases_at(&usage->pastes, format("%s %s", argument->macro, prefix));
        Use *use = NEW(Use);
        *use = *argument;
        use->name = name;
        use->compiled = by_this ? by_this : by_any;
        use->is_likely |= !by_this;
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
        add_releases(&usage->stand_ins, use->name, use->compiled);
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
        if (use->macro)
            add_pasted(usage, use);
        else
            add_written(usage, use);
    }
    EACH(char, name, usage->in_tree.list)
        usage->searched.names +=
            !is_built_in_header(((Entry *)map_get(&lexicon->entries, name))->header);
    return usage;
}
