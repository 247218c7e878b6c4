/* The arithmetic that a rule may write for a size: `n*(n+1)/2`, `side == LEFT ? m : n`. */
#pragma once

typedef struct Formula {
    /* One of `+ - * /`, `=` for ==, `?` for a choice, or 0 for a number or a name. */
    char sign;
    const struct Formula *operands[3];
    const char *text; /* "16", "count" or "extent.width" */
} Formula;

/* Null if the text is no formula. */
const Formula *parse_formula(const char *text);
