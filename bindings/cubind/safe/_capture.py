"""Stream capture that always ends, and leaves no fork open."""

from __future__ import annotations

import os
import warnings

from cubind import CUDAWarning, _native
from cubind.safe import driver as cu
from cubind.safe._adoption import borrow

TYPE_CHECKING = False  # importing typing would take longer than importing the bindings
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType

_NON_BLOCKING = cu.CUstream_flags.CU_STREAM_NON_BLOCKING
_NO_TIMING = cu.CUevent_flags.CU_EVENT_DISABLE_TIMING


def _order(earlier: cu.CUstream, later: cu.CUstream) -> None:
    with cu.cuEventCreate(_NO_TIMING) as owner:
        event = int(owner)  # as a number, so that the graph does not keep it
        cu.cuEventRecord(event, earlier)
        cu.cuStreamWaitEvent(later, event, 0)


def _attempt(step: Callable[[], object], first: BaseException | None) -> BaseException | None:
    """Runs one step of a clean-up, and gives the first failure so far."""
    try:
        step()
    except BaseException as error:
        if first is None:
            return error
        from cubind._failures import note_second_failure

        note_second_failure(first, error)
    return first


class capture:
    """Records the work given to `stream` in a `with` block, as `graph`."""

    def __init__(
        self,
        stream: cu.CUstream,
        mode: int = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
    ) -> None:
        self._origin: cu.CUstream | None = None
        self._given: cu.CUstream | None = stream
        self._mode = mode
        self._id = 0
        self._process = 0
        self._forks: list[cu.OwnedCUstream] = []
        self._graph: cu.OwnedCUgraph | None = None

    def __enter__(self) -> capture:
        if self._given is None:
            raise RuntimeError("a capture can be entered only once")
        given, self._given = self._given, None
        # The recording keeps the stream, so that it can still be ended if the caller closes that.
        with borrow(given if isinstance(given, cu.CUstream) else cu.CUstream(given), given) as kept:
            origin = cu.CUstream(kept)
            cu.cuStreamBeginCapture(origin, self._mode)
            try:
                self._origin, self._process = origin, os.getpid()
                self._id = _native.begin_recording(kept)
            except BaseException as error:
                self._end(error)
                raise
        return self

    def __exit__(
        self,
        exception_type: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._end(exception)

    def __del__(self) -> None:
        if getattr(self, "_origin", None) is None:
            return
        dropped = CUDAWarning("a capture was dropped while it was open")
        self._end(dropped)
        if failures := getattr(dropped, "__notes__", None):
            warnings.warn("\n".join([str(dropped), *failures]), CUDAWarning, 2)

    @property
    def graph(self) -> cu.OwnedCUgraph:
        """The result, once the block has ended well."""
        if self._graph is None:
            if self._given is not None:
                raise RuntimeError("there is no graph: the capture has not begun; use it in `with`")
            state = "is still open" if self._origin else "has not ended well"
            raise RuntimeError(f"there is no graph: the capture {state}")
        return self._graph

    def fork(self) -> cu.OwnedCUstream:
        """A new stream whose work follows what has been captured so far. It must be joined."""
        origin = self._open_origin()
        try:
            fork = cu.cuStreamCreate(_NON_BLOCKING)
            self._forks.append(fork)
            _order(origin, fork)
        except BaseException as error:
            self._end(error)
            raise
        return fork

    def join(self, *forks: cu.OwnedCUstream) -> None:
        """Makes later work follow that of the forks, and closes them."""
        origin = self._open_origin()
        try:
            for fork in forks:
                int(fork)  # refuses a closed one
                if fork not in self._forks:
                    raise ValueError(f"{fork!r} is not an open fork of this capture")
                _order(fork, origin)
                self._forks.pop(self._forks.index(fork)).close()
        except BaseException as error:
            self._end(error)
            raise

    def _open_origin(self) -> cu.CUstream:
        if self._origin is None:
            raise RuntimeError("the capture is not open")
        return self._origin

    def _end(self, cause: BaseException | None) -> None:
        """Takes every step whatever fails. Raises only if there was no `cause` to add notes to."""
        origin, self._origin = self._origin, None
        if origin is None or self._process != os.getpid():
            return
        graphs: list[cu.OwnedCUgraph] = []
        first = _attempt(lambda: graphs.append(cu.cuStreamEndCapture(origin)), cause)
        while self._forks:
            first = _attempt(self._forks.pop().close, first)
        heir = graphs[0] if graphs else None
        first = _attempt(lambda: _native.end_recording(self._id, heir), first)
        if first is None:
            self._graph = heir
            return
        for graph in graphs:
            _attempt(graph.close, first)
        if first is not cause:
            raise first
