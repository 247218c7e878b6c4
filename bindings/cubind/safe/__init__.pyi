from cubind.safe._adoption import borrow, own
from cubind.safe._capture import capture
from cubind.safe._compile import compile
from cubind.safe._kernels import Kernel, strided
from cubind.safe._layer import HostMemory, Owner
from cubind.safe._using import using

__all__ = [
    "HostMemory",
    "Kernel",
    "Owner",
    "borrow",
    "capture",
    "compile",
    "own",
    "strided",
    "using",
]
