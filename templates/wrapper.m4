cbm_note([|
The shape of every wrapper. Its steps, from parameters.m4, are replayed once for each phase:

    stream   the stream, first, because array arguments are ordered against it
    values   arguments that stand alone
    sizes    calls that ask how large an output will be
    memory   arguments whose length is another argument
    room     storage for outputs
    ready    steps that need all arguments converted
    hooks    hand-written C that a rule names
    enter    without the GIL, just before the call
    leave    without the GIL, just after it
    retry    if the room was too small, the phases from `room` on are repeated
    keep     after a success: what CUDA now refers to is kept alive
    check    the assumptions about a success
    result   its outputs
    salvage  after a failure: the outputs that are valid even so
    after    whether the call succeeded or not
|])

cbm_note([|cbm_phase(PHASE, STEPS)|])
m4_define([|cbm_phase|], [|m4_define([|cbm_current|], [|$1|])$2|])
m4_define([|cbm_length|], [|m4_len([|$*|])|])
cbm_note([|cbm_if_any(PHASES, THEN, ELSE), where PHASES are calls of cbm_phase.|])
m4_define([|cbm_if_any|], [|m4_ifelse(cbm_length($1), 0, [|$3|], [|$2|])|])

cbm_note([|cbm_wrapper(NAME, SYMBOL, RECEIVER OF THE RESULT, ARGUMENTS, STATUS, STEPS)|])
m4_define([|cbm_wrapper|], [|
static PyObject *wrap_$1(cb_mode call_mode, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    cb_call call;
    if (!cb_begin(&call, &cb_function_$1, call_mode, args, nargs, keywords))
        return NULL;
cbm_phase(stream, [|$6|])m4_dnl
cbm_phase(values, [|$6|])m4_dnl
cbm_phase(sizes, [|$6|])m4_dnl
cbm_phase(memory, [|$6|])m4_dnl
cbm_if_any([|cbm_phase(retry, [|$6|])|], [|again:;
|])m4_dnl
cbm_phase(room, [|$6|])m4_dnl
cbm_phase(ready, [|$6|])m4_dnl
cbm_phase(hooks, [|$6|])m4_dnl
    __typeof__($2) *entry = cb_entry(&call, &cb_function_$1);
    if (entry) {
        PyThreadState *thread = PyEval_SaveThread();
cbm_phase(enter, [|$6|])m4_dnl
        $3entry($4);
cbm_phase(leave, [|$6|])m4_dnl
        cb_after_entry(&call, $5);
        PyEval_RestoreThread(thread);
cbm_phase(retry, [|$6|])m4_dnl
cbm_if_any([|cbm_on_success([|$6|])|], [|m4_dnl
        if (cb_succeeded(&call, $5)) {
cbm_on_success([|$6|])m4_dnl
        }cbm_if_any([|cbm_phase(salvage, [|$6|])|], [| else {
cbm_phase(salvage, [|$6|])m4_dnl
        }|])|], [|        cb_succeeded(&call, $5);|])
cbm_phase(after, [|$6|])m4_dnl
    }
    return cb_finish(&call);
}
|])
m4_define([|cbm_on_success|],
[|cbm_phase(keep, [|$1|])cbm_phase(check, [|$1|])cbm_phase(result, [|$1|])|])

cbm_note([|cbm_description(NAME, PYTHON NAME, LIBRARY, PARAMETERS, COUNTS, SYMBOL, RELEASE, DOC, DETAILS)|])
m4_define([|cbm_description|], [|
CB_DEFINE_METHOD(method_$1, wrap_$1, CB_STATUS_CALL)

const cb_function cb_function_$1 = {
    "$2", "$4", $5,
    .c_name = "$1", .symbol = "$6", .added = $7,
    .library = &cb_library_$3, .cache = &(cb_function_cache){0}, .wrapper = wrap_$1, .method = method_$1,
$9    .doc = $8,
};
|])
