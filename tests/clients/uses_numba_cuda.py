"""numba-cuda's own tests of its driver layer. pytest would import them under the wrong name."""

import pkgutil
from importlib import import_module

import pytest
from numba.cuda.tests import cudadrv


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """Its tests ask for this, which is in a file that its wheel lacks."""
    request.cls._dump_failed_filechecks = False


for found in pkgutil.iter_modules(cudadrv.__path__):
    module = import_module(f"{cudadrv.__name__}.{found.name}")
    for name, thing in vars(module).items():
        if name.lower().startswith("test") or isinstance(thing, type):
            if getattr(thing, "__module__", None) == module.__name__:
                globals()[f"{name}_in_{found.name}"] = thing
del thing
