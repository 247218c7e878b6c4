#include "diff/searched.h"

#include "support/text.h"

const char *searched_text(const Searched *searched) {
    return format("Searched %zu file%s and found %zu name%s of the headers%s.", searched->files,
                  searched->files == 1 ? "" : "s", searched->names, searched->names == 1 ? "" : "s",
                  searched->unread ? format("; %zu more could not be read", searched->unread) : "");
}

const char *searched_json(const Searched *searched) {
    return format("{\"files\": %zu, \"unread\": %zu, \"names\": %zu}", searched->files,
                  searched->unread, searched->names);
}
