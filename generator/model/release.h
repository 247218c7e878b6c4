/* A release as one number, so that releases can be compared. */
#pragma once

static inline int release_number(int major, int minor) {
    return major * 1000 + minor;
}

/* Negative unless `text` is like "13.0". */
int parse_release(const char *text);
