#include "manifest/fact.h"

#include "manifest/declaration.h"
#include "support/memory.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *unescaped(const Fact *fact, const char *word) {
    if (!strchr(word, '%'))
        return word;
    Text text = {0};
    for (; *word; word++) {
        char byte = *word;
        if (byte == '%') {
            bool has_digits = strspn(word + 1, "0123456789ABCDEF") >= 2;
            byte = (char)(has_digits ? strtol(copy_bytes(word + 1, 2), NULL, 16) : 0);
            if (!byte)
                fail(fact->location, "'%%' must be followed by a byte's two hexadecimal digits");
            word += 2;
        }
        text_add_bytes(&text, &byte, 1);
    }
    return text_string(&text);
}

static void split_name(Fact *fact) {
    bool has_parts =
        equal(fact->kind, "struct") || equal(fact->kind, "union") || equal(fact->kind, "enum");
    size_t length = has_parts ? label_length(fact->name) : identifier_length(fact->name);
    const char *rest = fact->name + length;
    if (length && has_parts && *rest == '.' && is_identifier(rest + 1)) {
        fact->part = rest + 1;
        fact->name = copy_bytes(fact->name, length);
    } else if (!length || *rest) {
        fail(fact->location, "expected a name after '%s', not '%s'", fact->kind, fact->name);
    }
}

Fact *split_fact(const Line *line) {
    Fact *fact = NEW(Fact);
    const char *rest = line->text;
    fact->location = line->location;
    fact->kind = take_word(&rest);
    fact->name = take_word(&rest);
    if (*fact->name && (equal(fact->kind, "header") || equal(fact->kind, "version")))
        fact->name = unescaped(fact, fact->name);
    else
        split_name(fact);
    while (*rest && *rest != ':')
        list_add(&fact->attributes, take_word(&rest));
    fact->declaration = *rest ? rest + 1 : NULL;
    return fact;
}

/* Removes the first attribute in which `next` follows `key`. Gives it from there on, or null. */
static const char *take_attribute(Fact *fact, const char *key, char next) {
    size_t length = strlen(key);
    EACH(char, attribute, fact->attributes) {
        if (strncmp(attribute, key, length) == 0 && attribute[length] == next) {
            fact->attributes.items[attribute_index] =
                fact->attributes.items[--fact->attributes.count];
            return attribute + length;
        }
    }
    return NULL;
}

bool take_flag(Fact *fact, const char *flag) {
    return take_attribute(fact, flag, '\0') != NULL;
}

const char *take_optional(Fact *fact, const char *key) {
    const char *value = take_attribute(fact, key, '=');
    return value ? unescaped(fact, value + 1) : NULL;
}

const char *take_required(Fact *fact, const char *key) {
    const char *value = take_optional(fact, key);
    if (!value)
        fail(fact->location, "this line lacks '%s='", key);
    return value;
}

const char *take_declaration(Fact *fact) {
    const char *declaration = fact->declaration;
    if (!declaration)
        fail(fact->location, "this line lacks a colon and a declaration");
    fact->declaration = NULL;
    return declaration;
}

int64_t parse_value(const Fact *fact, const char *text, bool *is_negative) {
    const char *digits = text + (*text == '-');
    errno = 0;
    int64_t value = *text == '-' ? strtoll(text, NULL, 10) : (int64_t)strtoull(text, NULL, 10);
    if (errno || !*digits || digits[strspn(digits, "0123456789")])
        fail(fact->location, "'%s' is not a decimal integer of 64 bits", text);
    *is_negative = *text == '-' && value;
    return value;
}

int64_t parse_count(const Fact *fact, const char *text, int64_t limit) {
    bool is_negative;
    int64_t count = text ? parse_value(fact, text, &is_negative) : 0;
    if (count < 0 || count > limit)
        fail(fact->location, "%s is not between 0 and %" PRId64, text, limit);
    return count;
}

void finish_fact(const Fact *fact) {
    if (fact->attributes.count)
        fail(fact->location, "unexpected '%s'", (const char *)fact->attributes.items[0]);
    if (fact->declaration)
        fail(fact->location, "this line takes no declaration");
}
