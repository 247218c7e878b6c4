"""Loads the stand-in libraries, records their calls and lets a test steer them."""

import ctypes
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from standin import libraries
from standin.calls import Call
from standin.headers import functions
from standin.shapes import REPORTED, Role, shapes
from standin.toolchain import HEADERS

PATIENCE = 60  # seconds before a wait counts as a hang

_Slots = ctypes.POINTER(ctypes.c_void_p)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, _Slots, ctypes.c_int)


class _Firing(ctypes.Structure):
    _fields_ = (
        ("callback", ctypes.c_void_p),
        ("arguments", ctypes.c_uint64 * 5),
        ("result", ctypes.c_uint64),
    )


@functools.cache
def load(without=()):
    """Loads the three libraries under their sonames, where the bindings then find them."""
    recorder = Recorder()
    for library in HEADERS:
        recorder.libraries[library] = ctypes.CDLL(str(libraries.build(library, without)))
    return recorder


class Recorder:
    """
    calls: every Call since the last reset.
    handlers: by function name. One takes the Call, with its outputs already answered, and gives a
        status, or None for success.
    unanswered: names of functions whose outputs only their handler writes.
    held_gil: the symbols that were called with the GIL held, since the last reset.
    arena: the memory that the stand-in has lent to callers.
    reported: the size that NVRTC and nvJitLink give for any output.
    """

    def __init__(self):
        self.libraries, self.calls, self.handlers, self.arena = {}, [], {}, []
        self.unanswered, self.reported = set(), REPORTED
        self.held_gil, self._errors = set(), []
        self._exports = list(libraries.exports().items())
        self.core = ctypes.CDLL(str(libraries.build_core()))
        sanitizer = getattr(ctypes.pythonapi, "__sanitizer_get_current_allocated_bytes", None)
        self._heap_in_use = sanitizer or self.core.standin_heap_in_use
        self._heap_in_use.restype = ctypes.c_size_t
        self._entry = _Entry(self.enter)
        self._set_pointer("standin_gil_check", ctypes.pythonapi.PyGILState_Check)
        self._set_pointer("standin_recorder", self._entry)
        masks = (ctypes.c_uint32 * len(self._exports)).in_dll(self.core, "standin_handle_outputs")
        masks[:] = [handle_outputs(function) for _, function in self._exports]

    def _set_pointer(self, name, function):
        address = ctypes.cast(function, ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(self.core, name).value = address

    def enter(self, number, slots, gil_held):
        symbol, function = self._exports[number]
        if gil_held:
            self.held_gil.add(symbol)
        try:
            call = Call(symbol, function, slots, bool(gil_held), self.arena, self.reported)
            self.calls.append(call)
            if self.unanswered.isdisjoint(names_of(function)):
                call.answer()
            handlers = [self.handlers[name] for name in names_of(function) if name in self.handlers]
            status = handlers[0](call) if handlers else None
        except BaseException as error:  # ctypes would only print it
            self._errors.append(error)
            status = 1
        return status or 0

    def reset(self):
        """Forgets calls and handlers, and raises what went wrong inside the stand-in."""
        errors, self.reported = self._errors[:], REPORTED
        for held in (self.calls, self.handlers, self.unanswered, self.arena, self._errors):
            held.clear()
        self.held_gil.clear()
        if errors:
            raise errors[0]

    def calls_of(self, name):
        return [call for call in self.calls if name in names_of(call.function)]

    def fail(self, name, status=1):
        """Makes a function poison its outputs and fail."""
        self.handlers[name] = lambda call: call.poison() or status

    def give(self, name, /, **outputs):
        """Makes a function succeed with these outputs."""
        self.handlers[name] = lambda call: call.give(**outputs)

    def take_back_loans(self):
        """Overwrites what the stand-in lent, as a driver does when it frees that memory."""
        for block in self.arena:
            ctypes.memset(block, 0xDD, len(block))

    @contextmanager
    def blocked(self, name, action):
        """Runs `action` on another thread, which waits inside the function `name` meanwhile.

        Gives the Call and a future for the action's result.
        """
        inside, leave, held = threading.Event(), threading.Event(), []

        def wait(call):
            del self.handlers[name]
            held.append(call)
            inside.set()
            assert leave.wait(PATIENCE)

        self.handlers[name] = wait
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(action)
            future.add_done_callback(lambda _: inside.set())
            try:
                assert inside.wait(PATIENCE)
                assert held, f"{name} was not reached: {future.result()}"
                yield held[0], future
            finally:
                leave.set()
        future.result()

    @contextmanager
    def native(self, status=0):
        """Keeps calls in C: each gives `status`, and on success fills its handle outputs.

        Gives a function that counts the calls so far.
        """
        ctypes.c_int.in_dll(self.core, "standin_status").value = status
        count = ctypes.c_long.in_dll(self.core, "standin_count")
        before = count.value
        self._set_pointer("standin_recorder", None)
        try:
            yield lambda: count.value - before
        finally:
            self._set_pointer("standin_recorder", self._entry)

    def fire(self, callback, *words, when="now"):
        """Calls a C function from a native thread: "now", "forever" or "at_exit"; or "here"."""
        if when == "here":
            return ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * len(words))(callback)(
                *words
            )
        firing = _Firing(callback, words)
        entry = "standin_fire" if when == "now" else f"standin_fire_{when}"
        getattr(self.core, entry)(ctypes.byref(firing))
        return firing.result

    def heap_in_use(self):
        """Bytes that malloc has handed out."""
        return self._heap_in_use()


@functools.cache
def names_of(function):
    """One symbol can have two public names."""
    found = [name for name, other in functions().items() if other.symbol == function.symbol]
    return found or [function.name]


def handle_outputs(function):
    """A bit for each parameter that receives one handle or 64-bit address."""
    mask = 0
    for index, (name, shape) in enumerate(shapes(function).items()):
        target = function.parameters[name].target
        if shape.role is Role.OUT and not shape.count and not shape.selector:
            wrapped = target.kind == "int" and target.size == 8 and target.name.startswith("CU")
            address = target.kind == "pointer" and target.target.kind == "void"
            mask |= (target.kind == "handle" or wrapped or address) << index
    return mask
