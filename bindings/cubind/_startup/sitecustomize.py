"""Switches a child process to cubind. `cubind.install()` puts this folder on PYTHONPATH.

The child can be any Python, so one that does not have cubind is left as it is.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

_FOLDER = os.path.dirname(__file__)


def _switch() -> None:
    if not find_spec("cubind") and os.environ.get("CUBIND_SWITCHED_PREFIX") == sys.prefix:
        # The parent is this same Python, and found cubind on a path of its own.
        sys.path.append(os.path.dirname(os.path.dirname(_FOLDER)))
    if find_spec("cubind"):
        import_module("cubind").install()


def _run_the_hidden_sitecustomize() -> None:
    this_module = sys.modules.pop(__name__)
    try:
        if find_spec(__name__):
            import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this_module)


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    try:
        _switch()
    finally:
        _run_the_hidden_sitecustomize()
