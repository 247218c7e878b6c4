"""Each layer of bindings/ works with only the layers below it."""

import shlex
import sys

import pytest

from checkout import from_make, run

NO_LIBRARIES = {
    "core": '#include "core/tables.h"\ncb_library *const cb_libraries[] = {NULL};\n',
    "safe": '#include "safe/tables.h"\nconst cb_safe_library *const cb_safe_libraries[] = {0};\n',
}


def names_in_extension(folder, *layers):
    """Links it from the object files that make has compiled."""
    build = from_make("CUBIND_WHEEL").parent.parent
    if not (build / "compile-command").exists():
        pytest.skip("a prebuilt wheel comes without the object files")
    linked = shlex.split((build / "link-command").read_text())
    objects = [word for word in linked for layer in layers if f"/bindings/{layer}/" in word]
    (folder / "tables.c").write_text("".join(map(NO_LIBRARIES.get, layers)))
    compiler = shlex.split((build / "compile-command").read_text())
    run(*compiler, "-shared", folder / "tables.c", *objects, "-ldl", "-o", folder / "_native.so")
    # The import fails if any symbol is left undefined.
    return run(sys.executable, "-c", "import _native; print(*dir(_native))", cwd=folder).split()


def test_the_core_works_alone_and_with_the_safe_layer(tmp_path):
    core = names_in_extension(tmp_path, "core")
    assert "populate" in core and "own" not in core
    safe = names_in_extension(tmp_path, "core", "safe")
    assert "own" in safe and "notes" not in safe
