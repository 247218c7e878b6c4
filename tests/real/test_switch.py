"""Programs that import cuda.bindings run on cubind, with NVIDIA's package installed or not."""

import sys
import textwrap
from importlib import metadata
from pathlib import Path

import pytest

from described import LIBRARIES, RELEASE

# On CUDA 12, an installed cuda-bindings keeps its own NVML.
MODULES = [name for name in (*LIBRARIES, "utils") if (name, RELEASE[0]) != ("nvml", 12)]
RUN = ("-m", "cubind", "run")
OUR_VERSION = "{}.{}.0".format(*RELEASE)
WHOSE = "from cuda.bindings import driver; print(driver.__name__, flush=True)"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")


@pytest.fixture(params=["with NVIDIA's package", "without"])
def either(request, python):
    if request.param == "without":
        python.keep_only_cubind()
    return python


def test_every_form_of_import_gives_our_module(either):
    code = "import importlib, importlib.util, pickle, cuda.bindings\ncuda.bindings.utils\n"
    for name in MODULES:
        code += textwrap.dedent(f"""
            assert importlib.util.find_spec("cuda.bindings.{name}")
            import cuda.bindings.{name} as first
            from cuda.bindings import {name} as second
            from cuda.bindings.{name} import *
            third = importlib.import_module("cuda.bindings.{name}")
            assert first is second is third is cuda.bindings.{name} is cubind.{name}
            assert first.__spec__.name == first.__name__
            print(first.__name__)
        """)
    code += "assert pickle.loads(pickle.dumps(CUresult(1))) is CUresult(1)"
    assert either.switched(code) == [f"cubind.{name}" for name in MODULES]


def test_threads_that_import_at_once_all_get_our_module(python):
    code = """
        import importlib, sys
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-6)
        found = ThreadPoolExecutor(8).map(importlib.import_module, ["cuda.bindings.driver"] * 8)
        print(*{module.__name__ for module in found})
    """
    assert python.switched(code) == ["cubind.driver"]


VERSIONS = """
    import cuda.bindings, importlib.metadata as m
    print(cuda.bindings.__version__, m.version("cuda-bindings"), m.version("cuda_bindings"))
    print(sum(found.name == "cuda-bindings" for found in m.distributions()))
"""


def test_the_version_without_nvidias_package_is_our_release(python):
    python.keep_only_cubind()
    assert python.switched(VERSIONS) == [OUR_VERSION] * 3 + ["0"]
    status, _, errors = python(*RUN, "-c", "import cuda.bindings.cufile")
    assert status == 1 and "No module named 'cuda.bindings.cufile'" in errors


def test_an_installed_package_keeps_its_metadata(python):
    assert python.switched(VERSIONS)[1:] == [metadata.version("cuda-bindings")] * 2 + ["1"]


@pytest.mark.parametrize(
    ("installed", "reported"),
    [(f"{RELEASE[0]}.0.3",) * 2, (f"{RELEASE[0]}.99.0", OUR_VERSION), ("11.8.7", OUR_VERSION)],
)
def test_the_version_promises_no_more_than_either_package_has(python, installed, reported):
    python.keep_only_cubind()
    python.write("site/cuda/bindings/__init__.py", f"__version__ = {installed!r}")
    assert python.switched("import cuda.bindings as b; print(b.__version__)") == [reported]


def test_what_we_lack_still_comes_from_nvidia(python):
    code = f"""
        import cuda.bindings, importlib, pkgutil
        for found in pkgutil.iter_modules(cuda.bindings.__path__):
            if found.name not in {MODULES} and found.name[0] != "_":
                print(importlib.import_module("cuda.bindings." + found.name).__name__)
    """
    assert "cuda.bindings.cydriver" in python.switched(code)


def test_children_and_their_children_are_switched(either):
    either.write(
        "parent.py",
        f"""
        import multiprocessing, os, subprocess, sys

        def grandchild():
            {WHOSE}
            subprocess.run([sys.executable, "-c", {WHOSE!r}], check=True)

        if __name__ == "__main__":
            import cubind
            cubind.install()
            cubind.install()
            os.chdir("elsewhere")
            for method in multiprocessing.get_all_start_methods():
                child = multiprocessing.get_context(method).Process(target=grandchild)
                child.start()
                child.join()
        """,
    )
    (either.folder / "elsewhere").mkdir()
    assert either.prints("parent.py") == ["cubind.driver"] * (2 if sys.platform == "win32" else 6)


def test_a_child_finds_a_cubind_that_its_parent_added_to_the_path(python):
    python.keep_only_cubind()
    python.environment["PYTHONPATH"] = ""
    code = "import subprocess, sys; sys.path.append('site'); import cubind; cubind.install()\n"
    code += f"subprocess.run([sys.executable, '-c', {WHOSE!r}])"
    assert python.prints("-c", code) == ["cubind.driver"]


def test_a_child_of_another_environment_is_left_alone(python):
    python.leave_environment()
    other, python.executable = python.executable, sys.executable
    child = "import sys; print('cubind' in sys.modules)"
    code = f"import subprocess; subprocess.run([{other!r}, '-c', {child!r}])"
    assert python.switched(code) == ["False"]


PROGRAM = """
    import sys
    print(__name__, __file__, __spec__ and __spec__.name, sys.argv, sys.path, sys.flags)
    print(sys.warnoptions, sys.stdin.read(), getattr(sys.modules.get("sitecustomize"), "mark", 0))
    def fail():
        raise ValueError("the program's own")
    exec(sys.argv[1])
"""


@pytest.mark.parametrize(
    "command",
    [
        ["tool/program.py", "sys.exit(7)", "-h", "--", "", "a b", "-m", "run"],
        ["tool/program.py", "fail()"],
        ["tool/program.py", "sys.exit('a message')"],
        ["tool/program.py", "raise KeyboardInterrupt"],
        pytest.param(["tool/program.py", "import os; os.kill(os.getpid(), 15)"], marks=posix_only),
        ["-m", "tool.program", "fail()", "--help"],
        ["-c", "import sys; print(sys.argv); 1 / 0", "x"],
        ["broken.py"],
        ["missing.py"],
        ["-m", "missing"],
    ],
    ids=lambda command: " ".join(command[:2]),
)
def test_a_program_behaves_as_under_plain_python(python, command):
    python.write("tool/program.py", PROGRAM)
    python.write("broken.py", "def (")
    python.write("own/sitecustomize.py", "mark = 'customized'")
    python.environment["PYTHONPATH"] = str(python.folder / "own")
    plain = python(*command, text="typed")
    assert plain[0] != 0
    assert python(*RUN, *command, text="typed") == plain


@pytest.mark.parametrize(
    "start", ["-O -W error -m cubind", "-W error -Om cubind", "-Werror -Omcubind"]
)
def test_the_interpreters_options_reach_the_program(python, start):
    code = f"import sys; print(sys.flags.optimize, *sys.warnoptions); {WHOSE}"
    assert python.prints(*start.split(), "run", "-c", code) == ["1", "error", "cubind.driver"]


@pytest.mark.parametrize("arguments", [RUN, (*RUN, "-I", "x.py"), ("-S", *RUN, "x.py")])
def test_a_command_that_would_not_switch_is_refused(python, arguments):
    python.keep_only_cubind()
    status, _, errors = python(*arguments)
    assert status == 2 and "error: run " in errors


@pytest.mark.parametrize("imported", ["cuda.bindings.driver", "cuda.bindings.nvrtc"])
def test_too_late_an_install_says_so_and_changes_nothing(python, imported):
    code = f"""
import os, sys, cubind, {imported}
before = dict(os.environ), sys.meta_path[:]
try:
    cubind.install()
except RuntimeError as error:
    print("imported" in str(error), before == (dict(os.environ), sys.meta_path))
{WHOSE}"""
    assert python.prints("-c", code) == ["True", "True", "cuda.bindings.driver"]


@pytest.mark.parametrize("options", [(), ("-I",), ("-E", "-s")])
def test_the_variable_switches_any_python(python, options):
    python.environment["CUBIND_SWITCH"] = "1"
    assert python.prints(*options, "-c", WHOSE) == ["cubind.driver"]


@pytest.mark.parametrize("value", ["", "0", "false"])
def test_without_the_variable_nothing_of_cubind_is_imported(python, value):
    python.environment["CUBIND_SWITCH"] = value
    code = f"import sys; {WHOSE}; print(*(name for name in sys.modules if 'cubind' in name))"
    assert python.prints("-c", code) == ["cuda.bindings.driver", *["_cubind_switch"] * bool(value)]


def test_run_works_in_isolated_mode(python):
    assert python.prints("-I", *RUN, "-c", WHOSE) == ["cubind.driver"]


def child(options="", path=None):
    environment = "None" if path is None else f"{{**os.environ, 'PYTHONPATH': {path}}}"
    command = f"[sys.executable, *{options.split()}, '-c', {WHOSE!r}]"
    return f"import os, subprocess, sys; subprocess.run({command}, env={environment})"


@pytest.mark.parametrize(
    "code", [child("-I"), child("-E"), child(path="''")], ids=["I", "E", "path"]
)
def test_a_child_is_switched_whatever_its_path(python, code):
    assert python.switched(code) == python.prints(*RUN, "-c", code) == ["cubind.driver"]


def test_a_child_whose_path_is_made_from_its_parents_is_switched(either):
    code = child(path="os.pathsep.join(sys.path)")
    assert either.switched(code) == either.prints(*RUN, "-c", code) == ["cubind.driver"]


HOOKS = {
    "asks the others": """
        class Hook:
            def find_spec(self, name, path, target=None):
                others = [finder for finder in sys.meta_path if finder is not self]
                return next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
    """,
    "asks importlib": """
        class Hook:
            busy = set()
            def find_spec(self, name, path, target):
                if name not in self.busy:
                    self.busy.add(name)
                    try:
                        return importlib.util.find_spec(name)
                    finally:
                        self.busy.remove(name)
    """,
    "searches the path itself": """
        from importlib.machinery import PathFinder as Hook
    """,
    "has no find_spec": """
        class Hook:
            def find_module(self, name, path=None):
                return None
    """,
}


@pytest.mark.parametrize("hook", HOOKS)
def test_another_import_hook_works_beside_ours(either, hook):
    start = "import importlib.util, sys, cubind" + textwrap.dedent(HOOKS[hook])
    steps = ["cubind.install()", "sys.meta_path.insert(0, Hook())"]
    for order in (steps, steps[::-1]):
        assert either.prints("-c", "\n".join([start, *order, WHOSE])) == ["cubind.driver"]


def test_a_sitecustomize_that_imports_the_bindings_gets_ours(python):
    python.write("own/sitecustomize.py", "from cuda.bindings import driver")
    python.environment["PYTHONPATH"] = str(python.folder / "own")
    code = "import sitecustomize; print(sitecustomize.driver.__name__)"
    assert python.prints(*RUN, "-c", code) == ["cubind.driver"]


def test_a_pth_file_that_imports_the_bindings_gets_ours(python):
    python.leave_environment()
    (site,) = python.folder.glob("env/lib/python*/site-packages")
    ours = metadata.distribution("cubind").locate_file("")
    (site / "_a.pth").write_text(f"import site; site.addsitedir({str(ours)!r})\n")
    (site / "early.pth").write_text("import cuda.bindings.driver\n")
    python.environment["CUBIND_SWITCH"] = "1"
    assert python.prints("-c", WHOSE) == ["cubind.driver"]


MEND = "pip install 'cuda-bindings=={}.{}.*'".format(*RELEASE)
INSTALL = "import cubind; cubind.install()\n"


def each_way_to_switch(python, code):
    yield python(*RUN, "-c", code)
    yield python("-c", INSTALL + code)
    python.environment["CUBIND_SWITCH"] = "1"
    yield python("-c", code)


@pytest.mark.parametrize("major", [11, 25 - RELEASE[0], 99])
def test_nvidias_package_of_another_major_is_refused(python, major):
    python.pretend_installed(f"cuda_bindings-{major}.0.0")
    python.environment["CUBIND_CUDA"] = str(RELEASE[0])
    for status, output, errors in each_way_to_switch(python, WHOSE):
        assert status != 0 and output == "" and MEND in errors
    # pip must still run, to mend it.
    status, output, errors = python("-c", "print('ran')")
    assert (status, output) == (0, "ran\n") and errors.count(MEND) == 1


def test_a_newer_package_of_nvidias_is_named_at_once(python):
    python.pretend_installed(f"cuda_bindings-{RELEASE[0]}.99.0")
    for status, _, errors in each_way_to_switch(python, "pass"):
        assert status == 0 and errors.count(MEND) == 1


def test_a_cubind_that_cannot_be_imported_does_not_leave_nvidias_in_its_place(python):
    python.environment |= {"CUBIND_SWITCH": "1", "CUBIND_CUDA": "twelve"}
    status, output, errors = python("-c", WHOSE)
    assert (status, output) == (1, "") and "CUBIND_CUDA is 'twelve'" in errors


def test_nothing_happens_unless_asked_for(python):
    code = f"import cubind.driver, cubind.utils, cubind.safe; {WHOSE}"
    assert python.prints("-c", code) == ["cuda.bindings.driver"]


def test_the_program_in_the_manual(python):
    page = (Path(__file__).parents[2] / "docs" / "switch.md").read_text()
    code = page.partition("```python")[2].partition("```")[0]
    assert python.prints("-c", code + WHOSE) == ["cubind.driver"]
