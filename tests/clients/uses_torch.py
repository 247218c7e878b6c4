"""PyTorch hands out raw graphs for the bindings to work on, and its test helpers check statuses."""

import pytest
import torch
from cuda.bindings import driver, runtime
from torch.testing._internal.common_utils import cuda_python_error_check as check


def captured(tensor):
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        tensor.add_(1).mul_(2)
    return graph


def test_a_raw_graph_is_inspected():
    graph = captured(torch.zeros(4, device="cuda"))
    _, count = check(runtime.cudaGraphGetNodes(graph.raw_cuda_graph()))
    nodes, _ = check(runtime.cudaGraphGetNodes(graph.raw_cuda_graph(), count))
    kinds = [check(runtime.cudaGraphNodeGetType(node))[0].name for node in nodes]
    assert kinds == ["cudaGraphNodeTypeKernel"] * 2
    (params,) = check(driver.cuGraphKernelNodeGetParams(nodes[0]))
    assert b"elementwise" in check(driver.cuFuncGetName(params.func))[0]


def test_a_raw_executable_is_launched():
    tensor = torch.zeros(4, device="cuda")
    graph = captured(tensor)
    graph.instantiate()
    stream = torch.cuda.current_stream().cuda_stream
    check(runtime.cudaGraphLaunch(graph.raw_cuda_graph_exec(), stream))
    assert tensor.tolist() == [2] * 4


def test_a_failure_is_raised_and_does_not_become_pytorchs():
    with pytest.raises(ValueError, match="CUDA failure"):
        check(runtime.cudaSetDevice(1000))
    assert torch.ones(3, device="cuda").sum().item() == 3
