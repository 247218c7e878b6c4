/* In C, a function such as cuMemHostRegister has no output. In cubind.safe it returns an owner, and
 * dropping that undoes the call. A program that was ported from C may do so by mistake, so we warn
 * if the owner dies on the very line that made it, and no call has been given it. */
#include "core/support/python.h"
#include "safe/owners.h"

/* In an owner's `generation`, which the first pin overwrites. */
static const unsigned NEVER_PINNED = UINT_MAX;

/* The pointers are only compared. */
static _Thread_local struct {
    const cb_owner *owner;
    const PyFrameObject *frame;
    int line;
    const char *function;
} latest;

void cb_watch_for_discard(const cb_call *call, cb_owner *owner) {
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame)
        return;
    owner->may_be_discarded = true;
    owner->handle.generation = NEVER_PINNED;
    latest.owner = owner;
    latest.frame = frame;
    latest.line = PyFrame_GetLineNumber(frame);
    latest.function = cb_called_name(call);
}

void cb_warn_if_discarded(const cb_owner *owner) {
    if (owner != latest.owner || owner->handle.generation != NEVER_PINNED)
        return;
    latest.owner = NULL;
    PyObject *pending = cb_take_error();
    PyFrameObject *frame = pending ? NULL : PyEval_GetFrame();
    if (frame && frame == latest.frame && PyFrame_GetLineNumber(frame) == latest.line &&
        PyErr_WarnFormat(cb_exception("CUDAWarning"), 1,
                         "%s was undone, since its result was dropped: keep the result for as "
                         "long as it is needed, or detach() it",
                         latest.function) < 0)
        cb_report_error(NULL); /* a warning that a filter has made an error */
    cb_restore_error(pending);
}
