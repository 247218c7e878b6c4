/* How a function of cubind.safe differs from the status function that it calls. */
#pragma once

#include "plan/plan.h"

/* As the core's cb_source. */
typedef enum {
    FROM_CALLER,
    FROM_LENGTH,
    FROM_SIZE,
    FROM_TEXT_ROOM,
    FROM_TOTAL,
    FROM_COUNTER,
    FROM_SIZER,
} Source;

/* An argument of the status function. */
typedef struct {
    const Slot *slot;
    Source source;
    const Slot *other; /* the argument that it is derived from */
    const Slot *count; /* of a list: the argument that is taken from its length, or null */
    const BoundFunction *sizer;
    List keywords;                     /* char: the first is its name in Python */
    int index;                         /* among the safe function's parameters, or -1 */
    bool is_optional, is_keyword_only; /* the default is None */
} SafeArgument;

typedef struct {
    const Slot *slot;
    const Slot *count; /* the output that says how much of this list is filled, or null */
    bool is_text;      /* a str. A buffer that is not text is returned as bytes */
    bool is_owner;     /* it is, or its items are, Owned..., or HostMemory for an address */
} SafeResult;

struct SafeFunction {
    const BoundFunction *function; /* the safe name is its C name */
    List arguments;                /* SafeArgument, in the status function's order */
    List parameters;               /* SafeArgument, in the safe function's order */
    List results;                  /* SafeResult; none is None, several are a tuple */
    bool answers;                  /* the result is a bool */
    bool trims_result;             /* the results are not just the status function's outputs */
    bool is_reshaped;              /* the status wrapper cannot be called as it is */
    const Slot *holder;            /* keeps the other arguments alive; may be null */
    const Slot *held_under;        /* says which of the holder's settings this is; may be null */
    bool replaces;                 /* the holder lets go of what it kept for that setting */
    const Slot *lent;              /* the argument with a `lent_to`, or null */
    const Slot *stream;            /* the stream that the call's work is queued on, or null */
};

/* Whether the slot gets an owner. */
bool makes_owner(const Slot *slot);

/* Whether cubind.safe has the class Owned... for the type. */
bool has_owners(const BoundType *type);
/* The name of that class, or of HostMemory for an address. */
const char *owner_class(const BoundType *type);
