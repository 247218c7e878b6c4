"""Raises KeyboardInterrupt from a real signal handler, at a chosen step or after a delay.

A step is a place where Python looks for signals. Inside a driver call it does not, although the
stand-in runs Python there, so a signal that comes during one is sent again when it returns.
"""

import _thread
import ctypes
import signal
import threading
from contextlib import contextmanager


class Resignal(int):
    """Sends SIGINT as it is dropped. No bytecode follows, so that arrives at the next step."""

    __del__ = staticmethod(_thread.interrupt_main)


class Interrupter:
    """steps_left: until the interrupt. None while signals are ignored."""

    def __init__(self, standin):
        self.standin, self.steps_left, self.has_raised = standin, None, False
        self._is_owed = False

    def _enter_driver(self, *arguments):
        status = self.standin.enter(*arguments)
        is_main = threading.current_thread() is threading.main_thread()
        # No step may come between reading the flag and returning.
        return Resignal(status) if is_main and self._is_owed else status

    def _is_in_driver(self, frame):
        while frame and frame.f_code is not Interrupter._enter_driver.__code__:
            frame = frame.f_back
        return frame is not None

    def _handle(self, _, frame):
        if self.steps_left is None:
            return None
        self._is_owed = self._is_in_driver(frame)
        if self._is_owed:
            return None
        if self.steps_left == 0:
            self.has_raised = True
            raise KeyboardInterrupt
        self.steps_left -= 1
        return Resignal()

    @contextmanager
    def installed(self):
        entry = type(self.standin._entry)(self._enter_driver)
        earlier = {x: signal.signal(x, self._handle) for x in (signal.SIGINT, signal.SIGALRM)}
        timer = signal.setitimer(signal.ITIMER_REAL, 0)  # pytest-timeout's
        self.standin._set_pointer("standin_recorder", ctypes.cast(entry, ctypes.c_void_p))
        try:
            yield self
        finally:
            self.standin._set_pointer("standin_recorder", self.standin._entry)
            signal.setitimer(signal.ITIMER_REAL, *timer)
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def run(self, action, step=0, delay=None):
        """Gives whether the action was interrupted. An interrupt that gets lost fails the test."""
        self.has_raised = self._is_owed = False
        try:
            self.steps_left = step
            signal.setitimer(signal.ITIMER_REAL, delay) if delay else _thread.interrupt_main()
            action()
            (lambda: None)()  # a step for an interrupt that the last destructor has put off
            self.steps_left = None
        except KeyboardInterrupt:
            self.steps_left = None
            return True
        finally:
            self.steps_left, self._is_owed = None, False
            signal.setitimer(signal.ITIMER_REAL, 0)
        assert not self.has_raised, f"the interrupt at step {step} was swallowed"
        return False
