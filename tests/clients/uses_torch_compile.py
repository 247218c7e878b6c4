"""PyTorch compiles in worker processes, whose PYTHONPATH it makes from sys.path."""

import torch
from cuda.bindings import driver
from torch._inductor.async_compile import AsyncCompile


def test_a_compiled_function_runs():
    compiled = torch.compile(lambda x: (x * 2 + 1).sum(), fullgraph=True)
    assert compiled(torch.ones(100, device="cuda")).item() == 300


def test_the_compilers_workers_have_the_same_bindings():
    whose = "__import__('importlib').import_module('cuda.bindings.driver').__name__"
    assert AsyncCompile.process_pool().submit(eval, whose).result(60) == driver.__name__
