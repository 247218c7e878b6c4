/* How much a pointer points at: formulas over the other parameters, and functions to ask. */
#include "plan/planner.h"

#include "support/formula.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

typedef enum {
    AS_COUNT,     /* an int among these is refused if it is negative */
    AS_INTEGER,   /* it is passed as it is */
    AS_CONDITION, /* an enum or a bool will do too */
} Role;

/* The state of resolving the formulas of one parameter. */
typedef struct {
    Plan *plan;
    BoundFunction *function;
    const Slot *slot;
    const char *misfit;
} Resolver;

static const Type *member_type(const Slot *slot, const char *name) {
    const Record *record = slot->type->kind == KIND_STRUCT ? slot->type->record : NULL;
    for (size_t i = 0; record && i < record->members.count; i++) {
        const Member *member = record->members.items[i];
        if (member->name && equal(member->name, name))
            return member->type;
    }
    return NULL;
}

static bool is_lent(const Slot *slot) {
    return slot->shape == SHAPE_OUT_LENT_LIST || slot->shape == SHAPE_OUT_LENT_BYTES;
}

/* Whether `count` has its value by the time that `slot` needs its length. */
static bool is_known_in_time(const Slot *slot, const Slot *count) {
    if (slot->shape == SHAPE_OUT_CHOSEN_LIST || slot->grows)
        return count->shape == (slot->grows ? SHAPE_ROOM : SHAPE_LIST);
    if (count->shape == SHAPE_VALUE || count->shape == SHAPE_PRESET)
        return true;
    if (is_lent(slot))
        return count->shape == SHAPE_OUT_VALUE && count != slot;
    return slot->usage & USE_WRITTEN && count->shape == SHAPE_UPDATED &&
           !(count->usage & (USE_NULLABLE | USE_ON_DEVICE));
}

static bool can_count(Resolver *resolver, const Term *term, Role role) {
    Slot *count = term->slot;
    const Type *member = *term->text ? member_type(count, term->text + 1) : NULL;
    const BoundType *type = member ? value_type(resolver->plan, member) : count->type;
    bool is_condition =
        role == AS_CONDITION && (type->kind == KIND_ENUM || type->kind == KIND_BOOLEAN);
    if ((*term->text && !member) || !is_known_in_time(resolver->slot, count) ||
        !(is_count(type) || is_condition))
        return false;
    if (role == AS_COUNT && count->shape == SHAPE_VALUE &&
        count->type == named_type(resolver->plan, "int32"))
        count->type = named_type(resolver->plan, "count32");
    count->is_capacity |= count->shape == SHAPE_UPDATED || count->shape == SHAPE_ROOM;
    return true;
}

static const Term *term_of(Resolver *resolver, const Formula *formula, Role role) {
    Term *term = NEW(Term);
    *term = (Term){.sign = formula->sign, .text = formula->text};
    for (int i = 0; i < 3 && formula->operands[i]; i++) {
        bool is_condition = formula->sign == '=' || (formula->sign == '?' && !i);
        term->operands[i] = term_of(resolver, formula->operands[i],
                                    is_condition           ? AS_CONDITION
                                    : formula->sign == '?' ? role
                                                           : AS_COUNT);
    }
    size_t length = formula->sign ? 0 : identifier_length(formula->text);
    if (!length)
        return term;
    term->slot = find_slot(resolver->function, copy_bytes(formula->text, length));
    term->text += term->slot ? length : 0;
    if (!(term->slot ? can_count(resolver, term, role) : is_constant(resolver->plan, term->text)))
        resolver->misfit =
            format("there is no parameter '%s' that can give its length", formula->text);
    return term;
}

static const Term *resolve(Resolver *resolver, const char *text, Role role) {
    const Formula *formula = parse_formula(text);
    if (!formula)
        resolver->misfit = format("'%s' is no formula", text);
    return formula ? term_of(resolver, formula, role) : NEW(Term);
}

static size_t argument_count(const Slot *slot, WordId word) {
    return find_word(slot->rule, word)->arguments.count;
}

static const char *link_rows(Resolver *resolver, Slot *slot) {
    const char *terms[] = {"0", "0", NULL, NULL, NULL, "0", "0", "1"};
    size_t count = argument_count(slot, WORD_PITCHED);
    if (count != 3 && count != 8)
        return "a parameter is 'pitched' by 3 or 8 terms";
    for (size_t i = 0; i < count; i++)
        terms[count == 3 ? i + 2 : i] = word_argument(slot->rule, WORD_PITCHED, i);
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++)
        list_add(&slot->extent.rows, resolve(resolver, terms[i], AS_INTEGER));
    return resolver->misfit;
}

static const char *link_matrix(Resolver *resolver, Slot *slot) {
    static const char *const defaults[] = {NULL, NULL, NULL, "1", "0"};
    static const Role roles[] = {AS_COUNT, AS_COUNT, AS_INTEGER, AS_COUNT, AS_INTEGER};
    if (argument_count(slot, WORD_MATRIX) == 4)
        return "several matrices need both their number and their stride";
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        const char *text = word_argument(slot->rule, WORD_MATRIX, i);
        list_add(&slot->extent.matrix, resolve(resolver, text ? text : defaults[i], roles[i]));
    }
    return resolver->misfit;
}

static const char *link_size(Resolver *resolver, Slot *slot, const char *text) {
    const Term *size = slot->extent.size = resolve(resolver, text, AS_COUNT);
    if (resolver->misfit)
        return resolver->misfit;
    Slot *count = slot->extent.slot = size->slot && !*size->text ? size->slot : NULL;
    if (slot->shape == SHAPE_OUT_CHOSEN_LIST &&
        (!count || count->type != named_type(resolver->plan, "uint64")))
        return "its sizes must be a list";
    if (slot->grows && !count)
        return "what grows needs a count that the library updates";
    if (count && slot->too_small)
        count->too_small = slot->too_small;
    if (slot->is_query && (!count || count->shape != SHAPE_UPDATED))
        return format("a query needs '%s' to be inout", text);
    if (slot->is_query)
        count->is_total = true;
    return NULL;
}

/* A buffer that is counted in items has the size of those that it points at. */
static const char *unit_of(Plan *plan, const Slot *slot) {
    const char *stated = word_argument(slot->rule, WORD_IN_ITEMS_OF, 0);
    if (stated || slot->shape != SHAPE_BUFFER ||
        !has_any_word(slot->rule, WORDS(WORD_COUNT, WORD_MATRIX)))
        return stated;
    int64_t size = type_size(pointee_of(plan, slot->parameter->type));
    return format("%lld", size ? (long long)size : 1);
}

const char *link_extent(Plan *plan, BoundFunction *function, Slot *slot) {
    Resolver resolver = {plan, function, slot, NULL};
    const Rule *rule = slot->rule;
    const char *unit = unit_of(plan, slot);
    slot->extent.unit = unit ? resolve(&resolver, unit, AS_COUNT) : NULL;
    if (unit && !has_word(rule, WORD_IN_ITEMS_OF)) {
        const BoundType *item = value_type(plan, pointee_of(plan, slot->parameter->type));
        slot->extent.number = item && (item->kind == KIND_FLOAT || is_count(item)) ? item : NULL;
    }
    slot->extent.is_given =
        has_any_word(rule, WORDS(WORD_BYTES, WORD_PITCHED, WORD_MATRIX, WORD_COUNT));
    if (!slot->extent.is_given)
        return slot->shape == SHAPE_OPTION_VALUES ? "its rule has no 'count'"
               : slot->grows || unit              ? "its rule does not say how much it points at"
                                                  : NULL;
    if (slot->shape == SHAPE_VALUE || slot->shape == SHAPE_BUFFER || slot->shape == SHAPE_BUFFERS)
        slot->usage |= USE_TOUCHED;
    if (has_word(rule, WORD_PITCHED))
        return link_rows(&resolver, slot);
    if (has_word(rule, WORD_MATRIX))
        return link_matrix(&resolver, slot);
    return link_size(&resolver, slot,
                     word_argument(rule, has_word(rule, WORD_COUNT) ? WORD_COUNT : WORD_BYTES, 0));
}

static bool has_same_type(Plan *plan, const Slot *ours, const Slot *theirs) {
    return value_type(plan, ours->parameter->type) == value_type(plan, theirs->parameter->type);
}

/* The function takes parameters of this one, by their names, and has one output. */
static const char *link_question(Plan *plan, BoundFunction *function, const char *name,
                                 Question *question) {
    BoundFunction *asked = question->function = map_get(&plan->functions, name);
    if (!asked || asked->is_left_out || asked->library != function->library || !asked->slots.count)
        return format("%s is missing or left out", name);
    int outputs = 0;
    EACH(Slot, theirs, asked->slots) {
        const Slot *ours = find_slot(function, theirs->name);
        bool is_output = theirs->shape == SHAPE_OUT_VALUE &&
                         (is_count(theirs->type) || theirs->type->kind == KIND_ENUM);
        outputs += is_output;
        list_add(&question->arguments, is_output ? theirs : ours);
        if (is_output ? outputs > 1
                      : !ours || ours->shape != SHAPE_VALUE || theirs->shape != SHAPE_VALUE ||
                            !has_same_type(plan, ours, theirs))
            return format("%s cannot be called for its size", name);
    }
    return outputs ? NULL : format("%s gives no size for it", name);
}

const char *link_questions(Plan *plan, BoundFunction *function, Slot *slot) {
    const char *name, *misfit = NULL;
    if ((name = word_argument(slot->rule, WORD_SIZE_FROM, 0))) {
        slot->extent.is_given = true;
        misfit = link_question(plan, function, name, &slot->extent.sizer);
    } else if ((name = word_argument(slot->rule, WORD_COUNT_FROM, 0))) {
        Question counter = {0};
        misfit = slot->extent.slot ? link_question(plan, function, name, &counter)
                                   : format("%s gives no size for it", name);
        slot->counter = counter.function;
    }
    name = slot->usage & USE_DEVICE_ONLY ? NULL : word_argument(slot->rule, WORD_DEVICE, 0);
    if (!misfit && name && slot->shape == SHAPE_BUFFERS)
        return "the items of a list are on the 'device' either always or optionally";
    return misfit || !name ? misfit : link_question(plan, function, name, &slot->locator);
}
