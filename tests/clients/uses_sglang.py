import torch

from clients.alone import import_alone

sglang = import_alone(
    "sglang.srt.model_executor.runner_backend.cuda_graph_dedup_mixin",
    "sglang.srt.model_executor.runner_backend_utils.breakable_cuda_graph.cuda_utils",
)


def test_graphs_of_one_shape_share_an_executable():
    registry, graphs = sglang.DedupedCudaGraphRegistry(), []
    tensors = [torch.zeros(4, device="cuda") for _ in range(3)]
    for amount, tensor in enumerate(tensors, 1):
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        with torch.cuda.graph(graph):
            tensor.add_(amount)
            tensor[2:].copy_(tensor[:2])
        graphs.append(registry.register(graph))
    assert registry.stats() == (3, 1)
    for graph in graphs * 2:
        graph.replay()
    assert [tensor.tolist() for tensor in tensors] == [[2] * 4, [4] * 4, [6] * 4]
    registry.close()
