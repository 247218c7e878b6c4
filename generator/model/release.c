#include "model/release.h"

#include <stdlib.h>
#include <string.h>

int parse_release(const char *text) {
    static const char digits[] = "0123456789";
    size_t major = strspn(text, digits);
    size_t minor = text[major] == '.' ? strspn(text + major + 1, digits) : 0;
    if (!major || major > 3 || !minor || minor > 3 || text[major + 1 + minor])
        return -1;
    return release_number((int)strtol(text, NULL, 10), (int)strtol(text + major + 1, NULL, 10));
}
