/* A fact is one line of a manifest. The take_ functions remove its words as they are read. */
#pragma once

#include "support/lines.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    Location location;
    const char *kind, *name;
    const char *part;        /* the member or enumerator after the name's dot, or null */
    List attributes;         /* char; those that have not been taken yet */
    const char *declaration; /* null if there is none, or once it is taken */
} Fact;

Fact *split_fact(const Line *line);

bool take_flag(Fact *fact, const char *flag);
const char *take_optional(Fact *fact, const char *key); /* null if absent */
const char *take_required(Fact *fact, const char *key);
const char *take_declaration(Fact *fact);

/* Fails unless the number is from 0 to `limit`. A null `text` gives 0. */
int64_t parse_count(const Fact *fact, const char *text, int64_t limit);

/* Accepts any signed or unsigned 64-bit value. */
int64_t parse_value(const Fact *fact, const char *text, bool *is_negative);

/* Fails if anything was not taken. */
void finish_fact(const Fact *fact);
