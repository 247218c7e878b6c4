"""Switches a Python that starts with CUBIND_SWITCH set. _cubind_switch.pth imports this.

cubind cannot be imported yet: it picks its CUDA major from sys.path, which later .pth files and
site folders still extend. The path is complete when Python looks for `sitecustomize`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec


class _Starter:
    has_started = False
    failure = ""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        if name in ("sitecustomize", "cuda.bindings") and not self.has_started:
            self.has_started = True
            try:
                from cubind import _switch

                _switch.install()
                return _switch.FIRST_FINDER.find_spec(name, path)
            except Exception as error:
                # Python goes on, or pip could not run to mend it.
                self.failure = f"CUBIND_SWITCH is set, but the switch cannot work. {error}"
                print(self.failure, file=sys.stderr)
        if name == "cuda.bindings" and self.failure:
            raise ImportError(self.failure)
        return None


if os.environ.get("CUBIND_SWITCH", "").strip().lower() not in ("", "0", "false", "no", "off"):
    sys.meta_path.insert(0, _Starter())
