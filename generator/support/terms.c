#include "support/terms.h"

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

List terms_of(const char *name) {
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
