"""Imports single modules of a large project, whose other modules need more than is installed."""

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from unittest.mock import MagicMock


class EverythingElse:
    """Makes a mock of each module of the project that is not wanted."""

    def __init__(self, wanted):
        self.wanted, self.project = wanted, wanted[0].partition(".")[0]

    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] != self.project or name in self.wanted:
            return None
        spec, real = ModuleSpec(name, self), PathFinder.find_spec(name, path)
        spec.submodule_search_locations = list(real and real.submodule_search_locations or [])
        return spec

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        module.__getattr__ = MagicMock().__getattr__


def import_alone(name, *needed):
    sys.meta_path.insert(0, EverythingElse([name, *needed]))
    return importlib.import_module(name)
