cbm_note([|The C function that CUDA calls in place of a Python callable.

cbm_trampoline(NAME, C TYPE, PARAMETERS, TOKEN, FORWARDED ARGUMENTS, RESULT C TYPE, RESULT TYPE, ANSWER AFTER A FAILURE, PASSES)
RESULT TYPE is empty for void.|])
m4_define([|cbm_trampoline|], [|
static $6 trampoline_$1($3) {
    cb_invocation run;
m4_ifelse($7, , , [|    $6 reply = 0;
|])m4_dnl
    if (cb_callback_enter(&run, $4)) {
        if (run.callback->native) {
            PyThreadState *thread = PyEval_SaveThread();
            m4_ifelse($7, , , [|reply = |])(($2)run.callback->native)($5);
            PyEval_RestoreThread(thread);
        } else {
$9[||]m4_dnl
m4_ifelse($7, , [|            cb_callback_call(&run, NULL, NULL);
|], [|            if (!cb_callback_call(&run, &$7, &reply))
                reply = ($6)$8;
|])m4_dnl
        }
        cb_callback_leave(&run);
    }
m4_ifelse($7, , , [|    return reply;
|])m4_dnl
}
|])

cbm_note([|cbm_pass(TYPE, POINTER), cbm_pass_text(TEXT, LENGTH)|])
m4_define([|cbm_pass|], [|            cb_callback_pass(&run, &$1, $2);
|])
m4_define([|cbm_pass_text|], [|            cb_callback_pass_text(&run, $1, $2);
|])
m4_define([|cbm_pass_data|], [|            cb_callback_pass_data(&run);
|])

cbm_note([|cbm_pass_list(TYPE, POINTER, COUNT)|])
m4_define([|cbm_pass_list|], [|            cb_callback_pass_list(&run, &$1, $2, $3);
|])

cbm_note([|cbm_context_getter(NAME, LIBRARY, SYMBOL), for a callback that must ask for its context|])
m4_define([|cbm_context_getter|], [|
static void *context_of_$1(const void *handle) {
    static void *entry;
    void *(*get)(const void *) = cb_cached_symbol(&entry, &cb_library_$2, "$3");
    return get ? get(handle) : NULL;
}
|])
