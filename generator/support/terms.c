#include "support/terms.h"

#include "support/list.h"
#include "support/text.h"

#include <ctype.h>
#include <string.h>

/* For a letter that is not a name's first. */
static bool starts_term(const char *at) {
    if (isdigit((unsigned char)*at))
        return !isdigit((unsigned char)at[-1]);
    return isupper((unsigned char)*at) &&
           (!isupper((unsigned char)at[-1]) || islower((unsigned char)at[1]));
}

static List terms_of(const char *name) {
    List terms = {0};
    while (*(name += strspn(name, "_ "))) {
        size_t length = 1;
        while (name[length] && !strchr("_ ", name[length]) && !starts_term(name + length))
            length++;
        list_add(&terms, in_lower_case(copy_bytes(name, length)));
        name += length;
    }
    return terms;
}

static bool is_plural_of(const char *plural, const char *singular) {
    return starts_with(plural, singular) && equal(plural + strlen(singular), "s");
}

static int count_matches(const char *name, const char *other, bool in_any_number) {
    List ours = terms_of(name), theirs = terms_of(other);
    int count = 0;
    EACH(char, our, ours) {
        bool found = false;
        EACH(char, their, theirs) {
            found |= equal(our, their) ||
                     (in_any_number && (is_plural_of(our, their) || is_plural_of(their, our)));
        }
        count += found;
    }
    return count;
}

bool mentions(const char *name, const char *terms) {
    return count_matches(name, terms, false);
}

int shared_terms(const char *name, const char *other) {
    return count_matches(name, other, true);
}

bool sounds_like_count(const char *name) {
    return mentions(name, "num count nb rank") && !mentions(name, "byte bytes");
}

bool sounds_like_size(const char *name) {
    return mentions(name, "size bytesize byte bytes numbytes len length");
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
