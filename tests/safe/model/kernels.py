"""Kernels. A kernel's name gives its parameters' sizes: `kernel_8_4` has two."""

import ctypes

from model.ledger import Refusal
from standin import memory
from standin.selectors import ADDRESS


class Kernels:
    """
    launched: for each launch, the bytes of each argument.
    in_nodes: the same for each node, those that cubind adds to count the parameters included.
    declared: the sizes for a name that does not spell them.
    """

    def __init__(self, ledger):
        self.ledger, self.launched, self.in_nodes, self.declared = ledger, [], [], {}

    def name(self, function):
        found = self.ledger.mentioned(function)
        return found[0].made_with.get("name", b"") if found else b""

    def sizes(self, function):
        name = self.name(function)
        return self.declared.get(name) or [int(size) for size in name.split(b"_")[1:]]

    def cuFuncGetName(self, call):
        call.give(name=self.name(call.inputs["hfunc"]))

    cuKernelGetName = cuFuncGetName

    def cuFuncGetParamInfo(self, call):
        sizes = self.sizes(call.inputs.get("func") or call.inputs["kernel"])
        index, found = call.inputs["paramIndex"], self.ledger.mentioned(call.inputs)
        if not found or ("library" in found[0].made_with) != ("kernel" in call.inputs):
            raise Refusal("INVALID_HANDLE")
        if index >= len(sizes):
            raise Refusal("INVALID_VALUE")
        call.give(paramOffset=sum(sizes[:index]), paramSize=sizes[index])

    cuKernelGetParamInfo = cuFuncGetParamInfo

    def cuModuleGetFunctionCount(self, call):
        call.give(count=2)

    cuLibraryGetKernelCount = cuModuleGetFunctionCount

    def arguments(self, params, is_node):
        """Notes a launch or a node, and gives the bytes of each of its arguments."""
        if not params.get("kernelParams"):
            return []
        sizes = self.sizes(params.get("f") or params.get("func") or params["kern"])
        places = memory.read_items(ADDRESS, params["kernelParams"], len(sizes))
        found = [ctypes.string_at(*pair) for pair in zip(places, sizes, strict=True)]
        (self.in_nodes if is_node else self.launched).append(found)
        return found
