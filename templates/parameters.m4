cbm_note([|What a wrapper does with each kind of parameter. wrapper.m4 explains the phases.
INDEX counts among the Python arguments, and POSITION among the outputs. TYPE names a cb_type.|])

cbm_note([|value(DECLARATION, C TYPE, INDEX, TYPE, CONVERTER): a number, an enum or a handle|])
cbm_step(value, values, [|    $1 = ($2)cb_in_$5(&call, $3, &$4);|])

cbm_note([|stream(DECLARATION, C TYPE, INDEX, TYPE, NAME)|])
cbm_step(stream, stream, [|    $1 = ($2)cb_in_handle(&call, $3, &$4);
    cb_note_stream_argument(&call, $3, &$5);|])

cbm_note([|flag(NAME, INDEX): an argument that C has no parameter for|])
cbm_step(flag, values, [|    bool $1 = call.args[$2] != Py_None && cb_in_any(&call, $2, &cb_bool);|])

cbm_note([|exclusive(DECLARATION, C TYPE, INDEX, TYPE, USE): a handle that no other call may use|])
cbm_step(exclusive, values, [|    $1 = ($2)cb_in_exclusive(&call, $3, &$4, $5);|])

cbm_note([|copied(DECLARATION, NAME, INDEX, TYPE): any value, converted into a local|])
cbm_step(copied, values, [|    $1 = {0};
    cb_in_value(&call, $3, &$4, &$2);|])
cbm_step(copied_unless_none, values, [|    $1 = {0};
    if (call.args[$3] != Py_None)
        cb_in_value(&call, $3, &$4, &$2);|])

cbm_note([|per_thread_flag(NAME, FLAG, OTHER FLAG): what the header's inline wrapper would add|])
cbm_step(per_thread_flag, ready, [|    if (cb_entry(&call, call.function) && cb_per_thread_streams && !($1 & $3))
        $1 |= $2;|])

cbm_note([|string(DECLARATION, INDEX, USAGE)|])
cbm_step(string, values, [|    $1 = cb_in_string(&call, $2, $3);|])

cbm_note([|struct(DECLARATION, INDEX, TYPE), and updated_struct(INDEX, TYPE) if CUDA sets lists in it|])
cbm_step(struct, values, [|    $1 = cb_in_struct(&call, $2, &$3);|])
cbm_step(updated_struct, result, [|            cb_adopt_argument(&call, $1, &$2);|])

cbm_note([|kernel_params(DECLARATION, INDEX, KERNEL INDEX) and launch_extra(DECLARATION, INDEX)|])
cbm_step(kernel_params, values, [|    $1 = cb_in_kernel_params(&call, $2, $3);|])
cbm_step(launch_extra, values, [|    $1 = cb_in_launch_extra(&call, $2);|])

cbm_note([|buffer(DECLARATION, INDEX, SIZE, USAGE)|])
cbm_step(buffer, memory, [|    $1 = cb_in_buffer(&call, $2, $3, $4);|])

cbm_note([|memory(DECLARATION, C TYPE, memory or rows, INDEX, TYPE, SIZE OR ROWS, USAGE): a pointer to memory that the call reads or writes|])
cbm_step(memory, memory, [|    $1 = ($2)cb_in_$3(&call, $4, &$5, $6, $7);|])

cbm_note([|pointer_in(INDEX, ROWS, USAGE): checks such a pointer inside a struct that is passed by value|])
cbm_step(pointer_in, memory, [|    cb_check_pointer_in(&call, $1, $2, $3);|])

cbm_note([|list(DECLARATION, INDEX, TYPE, COUNT, USAGE)|])
cbm_step(list, memory, [|    $1 = cb_in_list(&call, $2, &$3, $4, $5);|])

cbm_note([|numbers(DECLARATION, INDEX, TYPE, COUNT, USAGE, NAME): a list that is updated in place|])
cbm_step(numbers, memory, [|    $1 = cb_in_numbers(&call, $2, &$3, $4, $5);|])
cbm_step(numbers, result, [|            cb_return_numbers(&call, $2, &$3, $6, $4);|])

cbm_note([|matrix(DECLARATION, INDEX, MATRIX, ITEM SIZE, USAGE, ITEM TYPE)|])
cbm_step(matrix, memory, [|    $1 = cb_in_matrix(&call, $2, $3, $4, $5, $6);|])

cbm_note([|anywhere(DECLARATION, NAME, INDEX, TYPE, USAGE): one value, on the host or on the GPU|])
cbm_step(anywhere, memory, [|    $1 = {0};
    void *$2_place = cb_in_anywhere(&call, $3, &$4, &$2, $5);|])

cbm_note([|preset(DECLARATION, VALUE): a parameter that is no argument|])
cbm_step(preset, values, [|    $1 = $2;|])

cbm_note([|buffers(DECLARATION, INDEX, COUNT, SIZES, USAGE, TYPE): a list of buffers|])
cbm_step(buffers, room, [|    $1 = cb_in_buffers(&call, $2, &$6, $3, $4, $5);|])

cbm_note([|in_place(DECLARATION, INDEX, TYPE, USAGE)|])
cbm_step(in_place, values, [|    $1 = cb_in_place(&call, $2, &$3, $4);|])

cbm_note([|sized_by(DECLARATION, SYMBOL, FUNCTION, ARGUMENTS, RECEIVER, STATUS): asks another function for an output's size|])
cbm_step(sized_by, sizes, [|    $1 = 0;
    if (cb_entry(&call, call.function) && cb_entry(&call, &$3)) {
        __typeof__($2) *entry = cb_entry(&call, &$3);
        PyThreadState *thread = PyEval_SaveThread();
        $5entry($4);
        PyEval_RestoreThread(thread);
        cb_require(&call, $6);
    }|])

cbm_note([|chosen(NAME, CONVERTER, INDEX, CHOICES, SELECTOR INDEX, SELECTOR)|])
cbm_step(chosen, memory, [|    cb_chosen $1 = cb_in_$2(&call, $3, &$4, $5, $6);|])

cbm_note([|size_of(DECLARATION, CHOSEN VALUE)|])
cbm_step(size_of, ready, [|    $1 = $2.size;|])

cbm_note([|options(NAME, KEYS INDEX, INDEX, CHOICES, COUNT)|])
cbm_step(options, memory, [|    cb_options $1 = cb_in_options(&call, $2, $3, &$4, $5);|])
cbm_step(options, after, [|        cb_report_options(&call, $1.storage);|])

cbm_note([|options_live_until(TYPE, HANDLE, OPTIONS), and reports(TYPE, HANDLE) where CUDA then fills them|])
cbm_step(options_live_until, keep, [|            cb_attach_options(&call, &$1, $2, $3.storage);|])
cbm_step(reports, after, [|        cb_report_attached_options(&call, &$1, $2);|])

cbm_note([|callback(NAME, INDEX, CONTEXT INDEX, TYPE, ONCE)|])
cbm_step(callback, values, [|    cb_callback_argument $1 = cb_in_callback(&call, $2, $3, &$4, $5);|])

cbm_note([|turn_to_callback(NAME): the next step is about this one of several callbacks|])
cbm_step(turn_to_callback, keep, [|            if (cb_turn_to_callback(&call, $1))
    m4_dnl|])

cbm_note([|How long the callback lives: lives_in(stream or graph, HANDLE), lives_until(TYPE, HANDLE)|])
cbm_step(lives_once, keep, [|            cb_scope_once(&call);|])
cbm_step(lives_in, keep, [|            cb_hooks.scope_$1(&call, $2);|])
cbm_step(lives_in_node, ready, [|    cb_hooks.scope_node(&call, $1);|])
cbm_step(lives_until, keep, [|            cb_scope_handle(&call, &$1, $2);|])

cbm_note([|capacity(NAME OF THE COPY, NAME): saves a count that CUDA will overwrite|])
cbm_step(capacity, values, [|    const size_t $1 = $2;|])

cbm_note([|updated(POSITION, INDEX, TYPE, POINTER): an argument that is an output too|])
cbm_step(updated, result, [|            cb_return_updated(&call, $1, $2, &$3, $4);|])

cbm_note([|out(DECLARATION), with return_value(POSITION, TYPE, NAME) or return_handle(POSITION, TYPE, NUMBER)|])
cbm_step(out, room, [|    $1 = 0;|])
cbm_step(out_zeroed, room, [|    $1 = {0};|])
cbm_step(return_value, result, [|            cb_return_value(&call, $1, &$2, &$3);|])
cbm_step(return_handle, result, [|            cb_return_handle(&call, $1, &$2, $3);|])
cbm_step(value_on_error, salvage, [|            cb_return_value(&call, $1, &$2, &$3);|])

cbm_note([|return_integer(POSITION, NAME, IS SIGNED), also for an address|])
cbm_step(return_integer, result, [|            cb_return_integer(&call, $1, (uint64_t)$2, $3);|])

cbm_note([|destroy_on_error(POSITION, TYPE, NUMBER, FUNCTION): a handle that a failed call has made|])
cbm_step(destroy_on_error, salvage, [|            cb_return_log_and_destroy(&call, $1, &$2, $3, &$4);|])

cbm_note([|return_list(NAME, POSITION, TYPE, COUNT)|])
cbm_step(return_list, result, [|            cb_return_list(&call, $2, &$3, $1, $4);|])

cbm_note([|no_status: a function that returns no status always succeeds|])
cbm_step(no_status, enter, [|        const int status = 0;|])

cbm_note([|status_is(STATUS), os_error(ERROR NUMBER, STATUS) and judged(SYMBOL, FUNCTION): a status that follows from the result|])
cbm_step(status_is, leave, [|        const int status = $1;|])
cbm_step(os_error, enter, [|        errno = 0;|])
cbm_step(os_error, leave, [|        const int os_error = $1;
        const int status = os_error ? -1 : $2;|])
cbm_step(os_error, after, [|        cb_raise_os_error(&call, os_error);|])
cbm_step(judged, ready, [|    __typeof__($1) *judge = cb_entry(&call, &$2);|])
cbm_step(judged, leave, [|        const int status = judge(reply);|])

cbm_note([|sets_last_error and gives_last_error(RESETS): see core/calls/last_error.h|])
cbm_step(sets_last_error, leave, [|        cb_take_last_error(call.function->library, status);|])
cbm_step(gives_last_error, leave, [|        status = cb_last_error(call.function->library, status, $1);|])

cbm_note([|return_str(POSITION, NAME)|])
cbm_step(return_str, result, [|            cb_return_str(&call, $1, $2);|])

cbm_note([|return_text(POSITION, POINTER, ROOM), return_pointee(POSITION, TYPE, NAME), return_lent_bytes(POSITION, NAME, SIZE, USAGE)|])
cbm_step(return_text, result, [|            cb_return_text(&call, $1, $2, $3);|])
cbm_step(return_pointee, result, [|            cb_return_pointee(&call, $1, &$2, $3);|])
cbm_step(return_lent_bytes, result, [|            cb_return_lent_bytes(&call, $1, $2, $3, $4);|])

cbm_note([|frees(NAME, SYMBOL): memory that the library has given out, and that has been copied|])
cbm_step(frees, after, [|        static void *$1_freer;
        cb_free_output(&call, &$1_freer, "$2", $1);|])

cbm_note([|out_struct(NAME, TYPE) or larger_struct(NAME, TYPE, SIZE), with return_struct(NAME, POSITION)|])
cbm_step(out_struct, room, [|    cb_struct *$1 = cb_out_struct(&call, &$2);|])
cbm_step(larger_struct, room, [|    cb_struct *$1 = cb_out_larger_struct(&call, &$2, $3);|])
cbm_step(return_struct, result, [|            cb_return_struct(&call, $2, $1);|])
cbm_step(struct_on_error, salvage, [|            cb_return_struct(&call, $2, $1);|])

cbm_note([|request(NAME, TYPE) is an out_struct that is made once, however often the call is repeated.
It goes with member_argument(INDEX, TYPE, MEMBER, BYTES, ITS NAME, INDENT), growing_member(NAME, MEMBER, ITS NAME, TOO SMALL)
and return_member(POSITION, NAME, MEMBER, ITS NAME). unless_absent(INDEX) makes the next argument optional.|])
cbm_step(request, memory, [|    cb_struct *$1 = cb_out_struct(&call, &$2);|])
cbm_step(unless_absent, memory, [|    if (!cb_is_absent(call.args[$1]))|])
cbm_step(member_argument, memory, [|$6    cb_in_member(&call, $1, &$2.members[$3], $4); /* $5 */|])
cbm_step(growing_member, memory, [|    cb_room $1_room = {0};|])
cbm_step(growing_member, room, [|    cb_out_member(&call, $1, $2, &$1_room); /* $3 */|])
cbm_step(growing_member, retry, [|        if (cb_member_wants_more(&call, $1, $2, &$1_room, status, $4))
            goto again;|])
cbm_step(return_member, result, [|            cb_return_member(&call, $1, $2, $3); /* $4 */|])

cbm_note([|local_request(NAME, C TYPE) is a request on the stack. It also goes with local_preset(NAME, MEMBER, VALUE)
and local_member(INDEX, NAME, MEMBER, TYPE, CONVERTER, INDENT).|])
cbm_step(local_request, memory, [|    $2 $1;
    memset(&$1, 0, sizeof $1);|])
cbm_step(local_preset, memory, [|    CB_SET_MEMBER($1.$2, $3);|])
cbm_step(local_member, memory, [|$6    CB_SET_MEMBER($2.$3, cb_in_$5(&call, $1, &$4));|])

cbm_note([|room(DECLARATION, NAME, FIRST SIZE, TOO SMALL): the count of an output that grows|])
cbm_step(room, values, [|    cb_room $2_room = {.size = $3};|])
cbm_step(room, room, [|    $1 = $2_room.size;|])
cbm_step(room, retry, [|        if (cb_wants_more(&call, &$2_room, $2, status, $4))
            goto again;|])

cbm_note([|out_bytes(DECLARATION, SIZE, SIZE INDEX), with return_bytes(POSITION, NAME, SIZE)|])
cbm_step(out_bytes, room, [|    $1 = cb_out_bytes(&call, $3, $2);|])
cbm_step(return_bytes, result, [|            cb_return_bytes(&call, $1, $2, $3);|])

cbm_note([|out_list(DECLARATION, TYPE, COUNT, USAGE)|])
cbm_step(out_list, room, [|    $1 = cb_out_list(&call, &$2, $3, $4);|])

cbm_note([|out_chosen(NAME, POSITION, CHOICES, SELECTOR INDEX, SELECTOR, SIZE)|])
cbm_step(out_chosen, room, [|    cb_chosen $1 = cb_out_chosen(&call, &$3, $4, $5, $6);|])
cbm_step(out_chosen, result, [|            cb_return_chosen(&call, $2, $1);|])

cbm_note([|out_chosen_list(NAME, POSITION, CHOICES, SELECTORS INDEX, SELECTORS, SIZES, COUNT)|])
cbm_step(out_chosen_list, room, [|    cb_chosen_list $1 = cb_out_chosen_list(&call, &$3, $4, $5, $6, $7);|])
cbm_step(out_chosen_list, result, [|            cb_return_chosen_list(&call, $2, $1);|])

cbm_note([|assume(CONDITION, WORDS)|])
cbm_step(assume, check, [|            cb_assume(&call, $1, $2);|])

cbm_note([|These tell cubind.safe that an owner has lost references: releases(INDEX), moves(INDEX, FLAGS, FLAG, COUNT)|])
cbm_step(releases, ready, [|    cb_note_freeing(&call, $1);|])
cbm_step(releases, keep, [|            cb_note_released(&call, $1);|])
cbm_step(moves, keep, [|            if ($2 & $3)
                cb_note_moved(&call, $1, $4);|])

cbm_note([|hook(NAME, ARGUMENTS), plain_hook(NAME), and has_hooks once if the function has any|])
cbm_step(hook, hooks, [|    CB_HOOK(&call, $1, $2);|])
cbm_step(plain_hook, hooks, [|    CB_PLAIN_HOOK(&call, $1);|])
cbm_step(has_hooks, enter, [|        cb_before_entry(&call);|])
