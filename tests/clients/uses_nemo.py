import numpy as np
import torch
from cuda.bindings import runtime

from clients.alone import import_alone

nemo = import_alone(
    "nemo.core.utils.cuda_python_utils", "nemo.core.utils.optional_libs", "nemo.utils.exceptions"
)
CONDITION = """
typedef unsigned long long Handle;
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(Handle, unsigned);
extern "C" __global__ void below_ten(Handle handle, const float *count) {
    cudaGraphSetConditional(handle, *count < 10);
}
"""


def test_a_loop_runs_inside_a_graph():
    nemo.check_cuda_python_cuda_graphs_conditional_nodes_supported()
    count, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    kernel = nemo.run_nvrtc(CONDITION, b"below_ten", b"condition.cu")
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        stream = torch.cuda.current_stream().cuda_stream
        _, _, raw_graph, *_ = nemo.cu_call(runtime.cudaStreamGetCaptureInfo(stream))
        (handle,) = nemo.cu_call(runtime.cudaGraphConditionalHandleCreate(raw_graph, 0, 0))
        address = np.array([count.data_ptr()], np.uint64)
        arguments = np.array([handle.getPtr(), address.ctypes.data], np.uint64)
        with nemo.with_conditional_node(kernel, arguments, handle, count.device):
            count.add_(1)
    graph.replay()
    assert count.item() == 10
