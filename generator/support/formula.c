#include "support/formula.h"

#include "support/memory.h"
#include "support/text.h"

#include <string.h>

enum {
    MOST_DIGITS = 9
};

/* Each function moves `*at` past what it has read, and gives null on an error. */
static const Formula *choice(const char **at);

static bool accept(const char **at, const char *sign) {
    *at += strspn(*at, " \t");
    bool found = starts_with(*at, sign);
    *at += found ? strlen(sign) : 0;
    return found;
}

static const Formula *node(Formula value) {
    Formula *formula = NEW(Formula);
    *formula = value;
    return formula;
}

static const Formula *operand(const char **at) {
    if (accept(at, "(")) {
        const Formula *inner = choice(at);
        return accept(at, ")") ? inner : NULL;
    }
    size_t digits = strspn(*at, "0123456789"), length = digits ? digits : identifier_length(*at);
    if (!digits && length && (*at)[length] == '.' && identifier_length(*at + length + 1))
        length += 1 + identifier_length(*at + length + 1);
    *at += length;
    return length && digits <= MOST_DIGITS
               ? node((Formula){.text = copy_bytes(*at - length, length)})
               : NULL;
}

static const Formula *chain(const char **at, const char *one, const char *other,
                            const Formula *(*next)(const char **)) {
    const Formula *left = next(at);
    while (left && (accept(at, one) || accept(at, other))) {
        char sign = (*at)[-1];
        const Formula *right = next(at);
        left = right ? node((Formula){sign, .operands = {left, right}}) : NULL;
    }
    return left;
}

static const Formula *product(const char **at) {
    return chain(at, "*", "/", operand);
}

static const Formula *sum(const char **at) {
    return chain(at, "+", "-", product);
}

static const Formula *choice(const char **at) {
    const Formula *condition = chain(at, "==", "==", sum);
    if (!condition || !accept(at, "?"))
        return condition;
    const Formula *then = choice(at), *otherwise = then && accept(at, ":") ? choice(at) : NULL;
    return otherwise ? node((Formula){'?', .operands = {condition, then, otherwise}}) : NULL;
}

const Formula *parse_formula(const char *text) {
    const Formula *formula = choice(&text);
    return *text ? NULL : formula;
}
