/* What the passes of the planner share. A "misfit" is the reason why a rule does not fit its
 * declaration, as a sentence; a function that returns one returns null if the rule fits. */
#pragma once

#include "plan/plan.h"
#include "rules/rules.h"

#define LIFETIMES WORD_DURING_CALL, WORD_ONCE, WORD_QUEUED, WORD_IN_GRAPH, WORD_IN_NODE, WORD_UNTIL
#define OWNERSHIP                                                                                  \
    WORD_OWNED, WORD_BORROWED, WORD_PARENT, WORD_SHARED, WORD_HOLDS_LIKE, WORD_HOLDS_ARGUMENTS,    \
        WORD_UNLESS_LENT, WORD_SIZED
/* The words that a shape allows, with those that every parameter may have. */
#define ALLOW(...) WORDS(WORD_KEYWORD, WORD_HELD_BY, WORD_REPLACES, __VA_ARGS__)

/* problems.c */

Problem *add_problem(Plan *plan, Location where, const char *subject, const char *pattern, ...)
    __attribute__((format(printf, 4, 5)));

/* lookup.c */

/* Null for a header of no library. */
Library *library_of(const Plan *plan, const Declaration *declared);
bool can_use(const Library *library, const Library *other);
/* By the header's name, or by any other that its rule lists. Null if there is none. */
Slot *find_slot(const BoundFunction *function, const char *name);
/* The parameter whose rule names this one in `word`, or null. */
Slot *named_by(const BoundFunction *function, const Slot *slot, WordId word);
/* An output that need not be given a place, or a member that need not be set. */
bool may_be_absent(const Slot *slot);
const Field *find_field(const BoundType *type, const char *name);
/* Whether it names an enumerator or a macro; is_fixed also takes a number. */
bool is_constant(const Plan *plan, const char *name);
bool is_fixed(const Plan *plan, const char *text);

/* type_table.c */

/* The type as one value: a number, an enum, a handle or a struct. Null for anything else. */
BoundType *value_type(Plan *plan, const Type *type);
/* The same, and also a string or an address: what a pointer or a list can hold. */
BoundType *item_type(Plan *plan, const Type *type);
/* By a name from a header, or by one of the core's: "uint32". */
BoundType *named_type(const Plan *plan, const char *name);

BoundType *add_type(Library *library, Kind kind);
BoundType *add_handle_type(Plan *plan, Library *library, const Type *pointer);
void add_type_name(Plan *plan, BoundType *type, const char *name, const char *c_name);
/* For a struct or callback that C has no name for. */
BoundType *add_unnamed_type(Plan *plan, Library *library, Kind kind, const char *name,
                            const void *declaration);

/* What `type` points at, or null if it is no pointer or is a value such as a handle. */
const Type *pointee_of(Plan *plan, const Type *type);
/* Null unless `type` is a pointer to a function. */
const Signature *callback_signature(const Type *type);
bool is_string(const Type *type);
bool is_byte(const Type *type);
bool is_count(const BoundType *type);
bool is_resource(const BoundType *type);
/* "struct tag *" for a pointer to an incomplete type, else null. */
const char *handle_spelling(const Type *type);

/* libraries.c */

/* Adds nothing if its first header was not parsed. */
void add_library(Plan *plan, const char *name);
/* The library's release: from its own version macro, or else the plan's release. */
int described_release(const Plan *plan, const char *library);
void find_status(Plan *plan, Library *library);
void find_named_functions(const Plan *plan, Library *library);
void add_reexports(const Plan *plan, Library *library);
void find_used_types(const Plan *plan, Library *library);

/* types.c, outside_types.c */

void plan_types(Plan *plan);
void adopt_outside_types(Plan *plan);
Export export_of(const Plan *plan, const BoundType *type);

/* stated_types.c */

/* Changes the model where a rule says that a type is a handle, or a kind of number. */
void restate_types(Plan *plan);

/* macro_enums.c */

void add_macro_enums(Plan *plan);
/* The enum for a status that C has as a plain integer. */
BoundType *integer_status(Plan *plan, Library *library);

/* fields.c, callbacks.c */

void plan_struct(Plan *plan, BoundType *type);
void plan_callback(Plan *plan, BoundType *type);
/* The planned type of a pointer to a function. It gets `name` if C has none for it. */
BoundType *callback_type(Plan *plan, Library *library, const Type *c_type, const char *name);
/* A copy of the type, for the callback `owner.part` that shares its context with others. */
BoundType *sibling_callback(Plan *plan, const BoundType *type, const char *owner, const char *part,
                            int token_offset);

/* choices.c */

void plan_choices(Plan *plan, BoundType *selector, bool is_option);

/* fit.c */

/* Whether the rule's direction agrees with the pointer's const. */
const char *direction_misfit(const Rule *rule, const Type *pointee);
/* Whether it has only `allowed` words, apart from since and before. */
const char *word_misfit(const Rule *rule, const WordId *allowed);
/* Whether the slot has room for all the items that a parameter such as `float v[4]` declares. */
const char *length_misfit(const Slot *slot);
unsigned usage_of(const Rule *rule);
/* Gives the slot its shape and type, and checks its words. A null type is a misfit. */
const char *take_shape(Slot *slot, Shape shape, BoundType *type, const WordId *allowed);

/* strings.c */

/* Whether it is a string that nothing shows to end with a NUL. All slots must have their shapes. */
const char *string_misfit(const Plan *plan, const BoundFunction *function, const Slot *slot);

/* extents.c */

const char *link_extent(Plan *plan, BoundFunction *function, Slot *slot);
/* The functions that the wrapper asks for a size, a count or a place. */
const char *link_questions(Plan *plan, BoundFunction *function, Slot *slot);

/* results.c */

bool returns_status(Plan *plan, const BoundFunction *function);
/* Whether it is the result, or a T **, and its rule asks for a copy of what it points at. */
bool is_copied_pointer(Plan *plan, const Slot *slot);
const char *shape_copied_pointer(Plan *plan, const BoundFunction *function, Slot *slot);
const char *shape_result(Plan *plan, const BoundFunction *function, Slot *slot);
const char *link_failure(Plan *plan, BoundFunction *function, const Slot *slot);

/* requests.c */

const char *shape_request(Slot *slot, BoundType *type);
/* A slot for each member that a struct parameter `takes`. */
List member_slots(Slot *request);

/* functions.c, shapes.c, links.c, ownership.c, work.c, hooks.c, checks.c, safe.c */

void plan_functions(Plan *plan);
const char *choose_shape(Plan *plan, BoundFunction *function, Slot *slot);
const char *link_slot(Plan *plan, BoundFunction *function, Slot *slot);
/* Whether it says 'owned' or 'borrowed' exactly if it should. */
const char *ownership_misfit(const Slot *slot);
const char *link_ownership(Plan *plan, BoundFunction *function, Slot *slot);
bool sounds_like_destroy(const char *name);
/* Whether it ends an argument by taking it over, as `append(list, item)` may, and so is no destroy
 * function. */
bool only_takes_over(Plan *plan, const BoundFunction *function);
void check_destroy_functions(Plan *plan);
/* Whether cubind.safe can call the function to end a resource. */
bool can_destroy(const BoundFunction *function);
/* False if no rule says whether the function queues work, and one must. */
bool plan_work(const Plan *plan, BoundFunction *function);
void mark_freeing_functions(const List *functions);
const char *plan_hooks(const Plan *plan, BoundFunction *function);
unsigned plan_checks(const Slot *slot);
SafeFunction *plan_safe(const BoundFunction *function);
