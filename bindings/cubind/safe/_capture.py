"""Stream capture that always ends, and leaves no fork open."""

from cubind import _native
from cubind.safe import driver as cu


class capture(_native.capture_base()):  # type: ignore[misc]
    """Records the work given to `stream` in a `with` block, as `graph`.

    If `graph` is given, the nodes are added to that one, after its nodes in `dependencies`.
    """

    def __init__(
        self,
        stream: cu.CUstream,
        mode: int = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        *,
        graph: cu.CUgraph | None = None,
        dependencies: list[cu.CUgraphNode] | None = None,
    ) -> None:
        if dependencies is not None and graph is None:
            raise TypeError("capture() takes dependencies only with the graph that they are in")
        self._prepare(cu, stream, mode, graph, dependencies)
