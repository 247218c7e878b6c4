#include "emit/extents.h"

#include "support/text.h"

const char *c_capacity(const Slot *count) {
    return !count->is_capacity          ? count->local
           : count->shape == SHAPE_ROOM ? format("%s_room.size", count->local)
                                        : format("%s_room", count->local);
}

const char *c_size_local(const Slot *slot) {
    return format("%s_size", slot->local);
}

const char *c_term(const Term *term) {
    static const char *const functions[] = {
        ['+'] = "cb_plus", ['-'] = "cb_minus", ['*'] = "cb_times", ['/'] = "cb_divide_up"};
    if (!term->sign)
        return format("%s%s", term->slot ? c_capacity(term->slot) : "", term->text);
    const char *left = c_term(term->operands[0]), *right = c_term(term->operands[1]);
    if (term->sign == '?')
        return format("(%s ? (int64_t)%s : (int64_t)%s)", left, right, c_term(term->operands[2]));
    return term->sign == '=' ? format("(%s == %s)", left, right)
                             : format("%s(%s, %s)", functions[(int)term->sign], left, right);
}

static const char *in_bytes(const Extent *extent, const Term *term) {
    return extent->unit ? format("cb_times(%s, %s)", c_term(term), c_term(extent->unit))
                        : c_term(term);
}

const char *c_extent(const Slot *slot) {
    const Extent *extent = &slot->extent;
    return extent->sizer.function ? c_size_local(slot)
           : extent->size         ? in_bytes(extent, extent->size)
                                  : "0";
}

enum {
    PITCH = 2,
    WIDTH,
    HEIGHT,
    SLICE_HEIGHT = 6,
    DEPTH
};

const char *c_rows(const Extent *extent) {
    List terms = {0};
    EACH(Term, term, extent->rows) {
        list_add(&terms, term_index == WIDTH ? in_bytes(extent, term) : c_term(term));
    }
    return format("(cb_rows){%s}", joined(&terms, ", "));
}

const char *c_matrix(const Extent *extent) {
    if (!extent->matrix.count)
        return format("(cb_matrix){%s, 1, 0, 1, 0}", c_term(extent->size));
    List terms = {0};
    EACH(Term, term, extent->matrix) {
        list_add(&terms, c_term(term));
    }
    return format("(cb_matrix){%s}", joined(&terms, ", "));
}

static const char *term_words(const Term *term);

static const char *operand_words(const Term *term) {
    return term->sign && term->sign != '/' ? format("(%s)", term_words(term)) : term_words(term);
}

static const char *term_words(const Term *term) {
    if (!term->sign && term->slot && term->slot->shape == SHAPE_PRESET)
        return term->slot->preset;
    if (!term->sign)
        return format("%s%s", term->slot ? (char *)term->slot->keywords.items[0] : "", term->text);
    const char *left = operand_words(term->operands[0]), *right = operand_words(term->operands[1]);
    switch (term->sign) {
    case '?':
        return format("%s if %s else %s", right, term_words(term->operands[0]),
                      operand_words(term->operands[2]));
    case '=':
        return format("%s == %s", left, right);
    case '/':
        return format("ceil(%s / %s)", left, right);
    default:
        return format("%s %c %s", left, term->sign, right);
    }
}

static const char *words_at(const List *terms, size_t index) {
    return operand_words(terms->items[index]);
}

static const char *rows_words(const List *terms, const char *unit) {
    const char *rows = equal(words_at(terms, DEPTH), "1")
                           ? words_at(terms, HEIGHT)
                           : format("%s * (%s - 1) + %s", words_at(terms, SLICE_HEIGHT),
                                    words_at(terms, DEPTH), words_at(terms, HEIGHT));
    return format("%s * (%s - 1) + %s%s", words_at(terms, PITCH), rows, unit,
                  words_at(terms, WIDTH));
}

static const char *matrix_words(const List *terms, const char *unit) {
    const char *others = equal(words_at(terms, 3), "1")
                             ? ""
                             : format("%s * (%s - 1) + ", words_at(terms, 4), words_at(terms, 3));
    return format("%s(%sabs(%s) * (%s - 1) + %s)", unit, others, words_at(terms, 2),
                  words_at(terms, 1), words_at(terms, 0));
}

const char *extent_words(const Extent *extent) {
    const char *unit = extent->unit ? format("%s * ", operand_words(extent->unit)) : "";
    if (extent->sizer.function)
        return format("%s()", extent->sizer.function->name);
    if (extent->rows.count)
        return rows_words(&extent->rows, unit);
    if (extent->matrix.count)
        return matrix_words(&extent->matrix, unit);
    if (!extent->size)
        return "0";
    return format("%s%s", unit, (extent->unit ? operand_words : term_words)(extent->size));
}
