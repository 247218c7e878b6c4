"""A PyTorch operator with a backward pass, which works in torch.compile and torch.cuda.graph."""

from typing import Any

import torch

from cubind import safe
from helpers import report

SOURCE = """
extern "C" __global__ void forward(float *y, const float *x, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        y[i] = x[i] / (1 + expf(-x[i]));
}

extern "C" __global__ void backward(float *dx, const float *dy, const float *x, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        float sigmoid = 1 / (1 + expf(-x[i]));
        dx[i] = dy[i] * sigmoid * (1 + x[i] * (1 - sigmoid));
    }
}
"""
BLOCK = 256
FORWARD, BACKWARD = safe.compile(SOURCE, "forward", "backward")


def run(kernel: safe.Kernel, *inputs: torch.Tensor) -> torch.Tensor:
    inputs = tuple(tensor.contiguous() for tensor in inputs)
    output = torch.empty_like(inputs[0])
    kernel(-(-output.numel() // BLOCK), BLOCK, output, *inputs, output.numel())
    return output


def define(name: str, function: Any) -> Any:
    operator = torch.library.custom_op(name, function, mutates_args=(), device_types="cuda")
    operator.register_fake(lambda first, *_: first.new_empty(first.shape))  # for torch.compile
    return operator


def forward(x: torch.Tensor) -> torch.Tensor:
    return run(FORWARD, x)


def gradient_of(gradient: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return run(BACKWARD, gradient, x)


def save_input(ctx: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs)


def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
    return silu_backward(gradient, *ctx.saved_tensors)


silu, silu_backward = define("example::silu", forward), define("example::backward", gradient_of)
silu.register_autograd(backward, setup_context=save_input)


def step(function: Any, weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    loss = function(weights).square().sum()
    return loss.detach(), torch.autograd.grad(loss, weights)[0]


def is_right(results: tuple[torch.Tensor, ...], weights: torch.Tensor) -> bool:
    expected = step(torch.nn.functional.silu, weights)
    pairs = zip(results, expected, strict=True)
    return all(torch.allclose(ours, theirs, rtol=1e-4, atol=1e-5) for ours, theirs in pairs)


def main() -> None:
    weights = torch.nn.Parameter(torch.randn(1000, device="cuda"))
    report("forward and backward", is_right(step(silu, weights), weights))
    compiled = torch.compile(lambda x: silu(x), backend="aot_eager", fullgraph=True)
    report("compiled", is_right(step(compiled, weights), weights))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step(silu, weights)
    weights.data.normal_()
    graph.replay()
    report("replayed on new weights", is_right(results, weights))


if __name__ == "__main__":
    main()
