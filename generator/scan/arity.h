/* In which releases a call has the right number of arguments. */
#pragma once

#include "scan/uses.h"

/* Zeroed at first. */
typedef struct {
    Map plans;     /* Plan, by its catalog's address */
    Map histories; /* by a function's name */
} Arities;

/* The releases in which the function has other parameters than in the release before. */
Releases signature_changes(Arities *arities, const Lexicon *lexicon, const char *name);

/* All releases, unless the use is a call whose arguments were counted, of a function that changes.
 */
Releases releases_taking(Arities *arities, const Lexicon *lexicon, const Use *use);
