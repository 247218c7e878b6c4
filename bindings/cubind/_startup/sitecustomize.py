"""Switches a child process where cubind's .pth file does not run, as after `pip install --target`.

The switch then puts this folder on PYTHONPATH. The child can be any Python, so one that does not
have cubind is left as it is.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec


def _switch() -> None:
    if not find_spec("cubind") and os.environ.get("CUBIND_SWITCHED_PREFIX") == sys.prefix:
        # The parent is this same Python, and found cubind on a path of its own.
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    if find_spec("cubind") and os.environ.get("CUBIND_SWITCH") != "0":
        import_module("cubind").install()


def _run_the_hidden_sitecustomize() -> None:
    ours = os.path.join("cubind", "_startup")
    spec = PathFinder.find_spec(__name__, [path for path in sys.path if not path.endswith(ours)])
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    try:
        _switch()
    finally:
        _run_the_hidden_sitecustomize()
