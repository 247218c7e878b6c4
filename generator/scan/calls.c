#include "scan/calls.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>

static void end_argument(OpenCall *call) {
    if (call->tokens == 1 && call->number >= 0) {
        int64_t *number = NEW(int64_t);
        *number = call->number;
        list_add(&call->use->call->numbers, number);
    }
    call->count += call->tokens > 0;
    call->tokens = 0;
}

/* A token that is not inside brackets of an argument's own. */
static void read_argument(OpenCall *call, Token token, bool is_python) {
    /* Python's *arguments, C's variadic macros, and commas that may be a template's. */
    call->is_uncountable |= is_python
                                ? (token.kind == '*' && !call->tokens) ||
                                      (token.kind == TOKEN_WORD && equal(token.word, "lambda"))
                                : equal(token.word, "...") || equal(token.word, "__VA_ARGS__") ||
                                      (token.kind == ',' && call->open_angles);
    call->open_angles += token.kind == '<';
    call->open_angles -= token.kind == '>' && call->open_angles;
    call->use->call->is_through_ctypes |= is_python && equal(token.word, "byref");
    if (token.kind == ',') {
        end_argument(call);
        return;
    }
    call->tokens++;
    call->number = token.kind == TOKEN_NUMBER ? strtoll(token.word, NULL, 0) : -1;
}

void read_call(Calls *calls, Token token, Language language) {
    Use *callee = calls->callee;
    bool follows_comma = calls->follows_comma;
    calls->follows_comma =
        callee && !follows_comma && token.kind == ',' && !is_like_python(language);
    calls->callee = calls->follows_comma ? callee : NULL;
    OpenCall *call = calls->depth ? &calls->open[calls->depth - 1] : NULL;
    if (callee && token.kind == '(' && calls->depth < DEEPEST_CALLS) {
        callee->call = NEW(Call);
        callee->call->argument_count = -1;
        calls->open[calls->depth++] = (OpenCall){.use = callee, .follows_comma = follows_comma};
    } else if (!call) {
        return;
    } else if (token.kind == TOKEN_DIRECTIVE) {
        /* The program chooses its arguments, most likely by the release. */
        call->is_uncountable = call->use->call->has_directive = true;
    } else if (token.kind == ')' || token.kind == ']' || token.kind == '}') {
        if (call->open_brackets--)
            return;
        end_argument(call);
        call->is_uncountable |= call->follows_comma && call->count < 2; /* it may be a cast */
        call->use->call->argument_count = call->is_uncountable ? -1 : call->count;
        calls->depth--;
    } else if (!call->open_brackets &&
               (token.kind == ';' || token.kind == TOKEN_END_OF_STATEMENT)) {
        calls->depth = 0;
    } else {
        if (!call->open_brackets)
            read_argument(call, token, is_like_python(language));
        call->open_brackets += token.kind == '(' || token.kind == '[' || token.kind == '{';
    }
}
