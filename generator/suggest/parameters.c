/* Guesses a parameter's rule from names and types, for a person to check. */
#include "suggest/view.h"

#include "suggest/sounds.h"
#include "support/text.h"

#include <limits.h>
#include <string.h>

static bool reads_out(const ParameterView *own) {
    return does(own, "get enumerate export query dump");
}

/* Scores for best_other */

static bool is_length(const ParameterView *own) {
    return is_count(own->type) && sounds_like_count(own->name) && !mentions(own->name, "sizes");
}

/* As `nsets` does for `sets`. */
static bool is_named_after(const ParameterView *count, const ParameterView *list) {
    return is_count(count->type) && *count->name == 'n' && equal(count->name + 1, list->name);
}

static int as_count(const ParameterView *own, const ParameterView *other) {
    /* `numThings` wins for `things`. For a list with no such match, a plain `count` wins. */
    if (is_named_after(other, own))
        return INT_MAX;
    return is_length(other) ? affinity(own, other) + 100 * equal(other->name, "count") : 0;
}

static int as_selector(const ParameterView *own, const ParameterView *other) {
    return has_kind(other, KIND_ENUM) ? affinity(own, other) : 0;
}

static int as_new_handle(const ParameterView *own, const ParameterView *other) {
    (void)own;
    return has_kind(other, KIND_OPAQUE) && is_writable(other);
}

static int as_context(const ParameterView *own, const ParameterView *other) {
    return points_at_void(other) ? affinity(own, other) + 1000 * sounds_like_context(other->name)
                                 : 0;
}

static int as_callback(const ParameterView *own, const ParameterView *other) {
    (void)own;
    return callback_signature(other->parameter->type) != NULL;
}

static int as_option_values(const ParameterView *own, const ParameterView *other) {
    return other->position == own->position + 1 && has_kind(own, KIND_ENUM) && own->pointee &&
           has_kind(other, KIND_ADDRESS) && other->pointee && !reads_out(own);
}

static int as_option_keys(const ParameterView *own, const ParameterView *other) {
    return as_option_values(other, own);
}

static int as_chosen(const ParameterView *own, const ParameterView *other) {
    return points_at_void(other) && does(own, "attribute");
}

/* Direction and extent */

/* By convention the outputs come first, or last if the first parameter is an input. */
static bool is_output(const ParameterView *own) {
    ParameterView first = view_at(own->plan, own->function, 0);
    if (!is_writable(own) || mentions(own->name, "out dst result ret"))
        return is_writable(own);
    if (own->position == 0 && does(own, "memset memcpy memmove fill"))
        return true;
    if (does(own, "set replace") && !reads_out(own))
        return false;
    if (has_kind(own, KIND_STRUCT) || points_at_void(own))
        return own->position ? reads_out(own) && !is_writable(&first)
                             : reads_out(own) || (own->type && does(own, "create encode split"));
    return true;
}

/* Whether `own` is one of a row of pointers that ends at `count`. */
static bool leads_to(const ParameterView *own, const ParameterView *count) {
    for (int i = own->position + 1; i < count->position; i++)
        if (!view_at(own->plan, own->function, (size_t)i).pointee)
            return false;
    return own->position < count->position;
}

static int as_next_length(const ParameterView *own, const ParameterView *other) {
    return other->position == own->position + 1 && may_be_length(other);
}

static int as_stride(const ParameterView *own, const ParameterView *other) {
    return has_kind(own, KIND_FLOAT) && !other->pointee && sounds_like_stride(other->name) &&
           other->position == own->position + 1;
}

static ParameterView count_of(const ParameterView *own) {
    if (!own->pointee || points_at_void(own) || is_length(own))
        return (ParameterView){0};
    bool holds_numbers = has_kind(own, KIND_FLOAT) || has_kind(own, KIND_INTEGER);
    ParameterView count = best_other(own, as_count), next = best_other(own, as_next_length);
    if (next.name && holds_numbers && !sounds_like_size(own->name))
        return next;
    if (!count.name)
        return count;
    bool is_made =
        own->position == 0 && is_writable(own) && !reads_out(own) && !has_kind(own, KIND_STRUCT);
    bool is_list = sounds_like_list(own->name) || (!is_made && leads_to(own, &count)) ||
                   (mentions(count.name, "rank") && is_count(own->type));
    return is_list ? count : (ParameterView){0};
}

static int as_measured(const ParameterView *own, const ParameterView *other) {
    ParameterView measure = is_buffer(*other) ? best_other(other, as_size) : count_of(other);
    bool is_lent = !is_buffer(*other) && !other->type;
    return is_writable(other) && !is_lent && measure.parameter == own->parameter;
}

/* Callbacks */

static const char *lifetime(const ParameterView *own) {
    ParameterView handle = best_other(own, as_handle), made = best_other(own, as_new_handle);
    if (made.name && does(own, "register"))
        return format("until(%s)", made.name);
    if (!handle.name)
        return "once";
    const char *word = mentions(handle.name, "stream")  ? "queued"
                       : mentions(handle.name, "exec")  ? "until"
                       : mentions(handle.name, "node")  ? "in_node"
                       : mentions(handle.name, "graph") ? "in_graph"
                                                        : "until";
    return format("%s(%s)", word, handle.name);
}

static const char *guess_callback(const ParameterView *own) {
    const char *context = best_other(own, as_context).name;
    return context ? format("callback(%s) %s", context, lifetime(own)) : "callback during_call";
}

/* Pointers */

static const char *guess_untyped(const ParameterView *own) {
    const char *sizer = format("%sSize", own->function->declared.name);
    const char *selector = best_other(own, as_selector).name;
    ParameterView size = best_other(own, as_size);
    bool is_text = !points_at_void(own);
    bool is_out = is_text ? is_writable(own) && reads_out(own) : is_output(own);
    const char *direction = is_out ? "out" : selector ? input_words(own) : safe_direction(own);
    EACH(Function, other, own->plan->api->functions) {
        if (is_out && equal(other->declared.name, sizer))
            return format("out size_from(%s)%s", sizer, mentions(own->name, "log") ? " text" : "");
    }
    if (selector && (does(own, "attribute") || mentions(own->name, "handle")))
        return format("%s chosen_by(%s)%s", direction, selector,
                      does(own, "import") ? " immediate" : "");
    if (size.name)
        return format("%s bytes(%s)%s", direction, size.name,
                      is_out && is_text && !size.pointee &&
                              equal(type_resolve(own->pointee)->name, "char")
                          ? " text"
                          : "");
    if (is_text && !is_writable(own))
        return "in address text";
    return format("%s address", is_out ? "inout" : safe_direction(own));
}

/* void ** that is no list of addresses */
static const char *guess_table(const ParameterView *own, const char *count) {
    const char *keys = best_other(own, as_option_keys).name;
    const char *kernel = best_other(own, as_handle).name,
               *selector = best_other(own, as_selector).name;
    if (keys && count)
        return format("inout options(%s) count(%s)", keys, count);
    if (mentions(own->name, "params") && does(own, "launch"))
        return format("%s kernel_params%s", input_words(own), kernel ? format("(%s)", kernel) : "");
    if (mentions(own->name, "extra"))
        return format("%s launch_extra", input_words(own));
    return selector && does(own, "attributes") ? format("out chosen_by(%s)", selector) : NULL;
}

static const char *guess_list(const ParameterView *own, const ParameterView *count) {
    bool selects = does(own, "attributes") && (has_kind(own, KIND_ENUM) || is_count(own->type));
    bool is_out = is_output(own) && !selects &&
                  (reads_out(own) || count->pointee || mentions(own->name, "out result"));
    if (!is_out)
        return format("%s count(%s)",
                      has_kind(own, KIND_FLOAT) ? safe_direction(own) : input_words(own),
                      count->name);
    const Type *lent = own->type ? NULL : pointee_of(own->plan, own->pointee);
    ParameterView item = *own;
    item.type = lent ? value_type(own->plan, lent) : own->type;
    return format("out count(%s)%s%s", count->name, count->pointee && !lent ? " query" : "",
                  guess_ownership(&item, false));
}

/* The caller fills in such a member even where the rest is an output. */
static bool has_version(const BoundType *type) {
    const char *first = type && type->fields.count ? ((Field *)type->fields.items[0])->name : "";
    return equal(first, "version") || (mentions(first, "struct cb") && mentions(first, "size"));
}

static const char *guess_single(const ParameterView *own) {
    const char *chosen = best_other(own, as_chosen).name;
    if (is_writable(own) && is_count(own->type) && chosen && sounds_like_size(own->name))
        return format("inout size_of(%s)", chosen);
    if (is_writable(own) && (does(own, "exchange") || best_other(own, as_measured).name))
        return "inout";
    if (is_writable(own) && own->position == 0 && does(own, "set replace") &&
        has_kind(own, KIND_STRUCT))
        return "inout";
    if (own->type && own->type->has_callback && !is_output(own))
        return format("%s %s", input_words(own), lifetime(own));
    if (!is_writable(own) ||
        (has_kind(own, KIND_STRUCT) && (!is_output(own) || has_version(own->type))))
        return safe_direction(own);
    return format("out%s", mentions(own->name, "error fail") ? " valid_on_error"
                                                             : guess_ownership(own, true));
}

/* For a parameter such as `float corners[4]`. */
static const char *guess_array(const ParameterView *own) {
    const char *length = declared_length(own->parameter);
    const Type *item = type_resolve(own->pointee);
    if (is_byte(item))
        return is_output(own)
                   ? format("out bytes(%s)%s", length, equal(item->name, "char") ? " text" : "")
                   : format("%s bytes(%s)", input_words(own), length);
    return is_output(own) ? format("out count(%s)%s", length, guess_ownership(own, false))
                          : format("%s count(%s)", input_words(own), length);
}

static int as_size_output(const ParameterView *own, const ParameterView *other) {
    return is_writable(other) ? as_size(own, other) : 0;
}

/* The library's own function that frees any `void *`, or else C's. */
static const char *freeing_function(const ParameterView *own) {
    EACH(Function, other, own->plan->api->functions) {
        if (parameters_of(other)->count == 1 && mentions(other->declared.name, "free freemem")) {
            ParameterView only = view_at(own->plan, other, 0);
            if (points_at_void(&only))
                return other->declared.name;
        }
    }
    return "free";
}

/* For a pointer that the library gives out, and whose target is copied. */
static const char *guess_copied(const ParameterView *own, const char *text_words) {
    const Type *target = pointee_of(own->plan, own->pointee);
    if (!target)
        return NULL;
    const char *size = own->position < 0 ? best_other(own, as_size_output).name : NULL;
    const char *extent = !is_byte(type_resolve(target)) ? ""
                         : size                         ? format("bytes(%s) ", size)
                                                        : format("text %s", text_words);
    const char *ownership = type_is_const(target) ? ""
                            : sounds_like_create(own->function->declared.name)
                                ? format("owned(%s)", freeing_function(own))
                                : "borrowed";
    return format("out %s%s", extent, ownership);
}

/* The parameter after a string, or one that is named after it, as `srcSize` is for `src`. */
static int as_string_length(const ParameterView *own, const ParameterView *other) {
    if (!may_be_length(other))
        return 0;
    bool is_named_after =
        sounds_like_size(other->name) && *own->parameter->name &&
        (shared_terms(own->name, other->name) || starts_with(other->name, own->name));
    /* A name such as `nArg` counts something else. */
    bool counts_others = *other->parameter->name && !sounds_like_size(other->name) &&
                         terms_of(other->name).count > 1;
    return 2 * is_named_after + (other->position == own->position + 1 && !counts_others);
}

static const char *guess_string(const ParameterView *own) {
    const char *length = best_other(own, as_string_length).name;
    return length ? format("in bytes(%s) text", length) : "text";
}

/* A new version of a function mostly treats a parameter as an earlier one does. */
static const char *rule_of_other_version(const ParameterView *own) {
    const char *name = own->function->declared.name;
    size_t stem = length_without_version(name);
    const char *declaration = type_declare(own->parameter->type, own->name), *words = NULL;
    EACH(Function, other, own->plan->api->functions) {
        const char *version = other->declared.name;
        if (other == own->function || length_without_version(version) != stem ||
            strncmp(version, name, stem) != 0)
            continue;
        const Rule *rule = find_rule(own->plan->rules, own->plan->release, version, own->name);
        bool has_direction =
            has_word(rule, WORD_IN) || has_word(rule, WORD_OUT) || has_word(rule, WORD_INOUT);
        EACH(Parameter, theirs, *parameters_of(other)) {
            if ((has_direction || has_word(rule, WORD_CALLBACK)) &&
                equal(type_declare(theirs->type, theirs->name), declaration))
                words = rule->text;
        }
    }
    return words;
}

const char *guess_for_parameter(Plan *plan, const Function *function, const Parameter *parameter) {
    if (equal(parameter->name, "return")) {
        const ParameterView result = result_view(plan, function, parameter);
        return result.type && !has_kind(&result, KIND_STRING)
                   ? format("out%s", guess_ownership(&result, true))
                   : guess_copied(&result, "nullable ");
    }
    size_t position = 0;
    while (parameters_of(function)->items[position] != parameter)
        position++;
    const ParameterView view = view_at(plan, function, position), *own = &view;
    const char *words = rule_of_other_version(own);
    if (words)
        return words;
    if (callback_signature(parameter->type))
        return guess_callback(own);
    bool comes_first =
        position == 0 || (has_kind(own, KIND_OPAQUE) && !best_other(own, as_handle).name);
    if (comes_first && (words = guess_ending(own)))
        return words;
    if (declares_several_items(parameter))
        return guess_array(own);
    if (is_string(parameter->type))
        return guess_string(own);
    /* A callback's context and a list of option keys are named in their partner's rule. */
    if (!own->pointee || best_other(own, as_option_values).name ||
        (points_at_void(own) && best_other(own, as_callback).name))
        return NULL;
    if (is_buffer(view))
        return guess_untyped(own);
    ParameterView count = count_of(own);
    bool is_bulk = !count.name && !has_kind(own, KIND_ADDRESS) && own->type &&
                   own->type->is_portable &&
                   (ends_with(own->name, "data") || mentions(own->name, "buf buffer array"));
    if (is_bulk || best_other(own, as_stride).name)
        return format("%s address", safe_direction(own));
    if (has_kind(own, KIND_ADDRESS) && (words = guess_table(own, count.name)))
        return words;
    if (!count.name && !own->type && is_writable(own))
        return guess_copied(own, "");
    return count.name ? guess_list(own, &count) : guess_single(own);
}
