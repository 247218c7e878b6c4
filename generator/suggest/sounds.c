#include "suggest/sounds.h"

#include "plan/planner.h"
#include "support/text.h"

#include <string.h>

bool sounds_like_count(const char *name) {
    return (mentions(name, "n num number count cnt nb rank nmemb nitems nelem") ||
            ends_with(name, "count")) &&
           !mentions(name, "byte bytes");
}

bool sounds_like_size(const char *name) {
    return mentions(name, "size sz byte bytes numbytes nbytes len length capacity") ||
           ends_with(name, "size") || ends_with(name, "len");
}

bool sounds_like_stride(const char *name) {
    return mentions(name, "stride strides pitch ld") ||
           (strlen(name) <= 4 && (starts_with(name, "inc") || starts_with(name, "ld")));
}

bool sounds_final(const char *name) {
    return mentions(name, "destroy free close delete dispose finalize unref cleanup") ||
           ends_with(name, "close") || ends_with(name, "free");
}

/* In `fontSetDestroy` the verb comes last, and in `getFreeCount` first. */
bool may_destroy(const char *name) {
    List terms = terms_of(name);
    return (sounds_like_destroy(name) || sounds_final(name)) &&
           (!mentions(name, "get add set") || sounds_final(terms.items[terms.count - 1]));
}

bool sounds_like_create(const char *name) {
    return !mentions(name, "get add find") &&
           (mentions(name, "create new make alloc malloc calloc allocate import load open retain "
                           "instantiate clone register reserve attach end init copy prepare") ||
            ends_with(name, "open") || ends_with(name, "dup"));
}

bool sounds_like_context(const char *name) {
    return mentions(name, "user userdata context ctx payload opaque cookie");
}

bool sounds_like_list(const char *name) {
    List terms = terms_of(name);
    bool has_plural = false;
    EACH(char, term, terms) {
        has_plural |= ends_with(term, "s") && !ends_with(term, "ss") &&
                      !mentions(term, "params flags status props bytes is res args");
    }
    return has_plural || ends_with(name, "Array") || mentions(name, "list");
}
