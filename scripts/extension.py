"""Compiles the extension of one CUDA release. make runs this, and setup.py imports it."""

import functools
import os
import re
import shlex
import shutil
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platforms
from common import BuildError, files_under, run, run_script, write_if_changed

SOURCE_FOLDERS = (Path("bindings/core"), Path("bindings/safe"), Path("bindings/cuda"))
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def file_name(platform: str) -> str:
    if platforms.is_windows(platform):
        return "_native.pyd"
    return "_native" + (sysconfig.get_config_var("EXT_SUFFIX") if FREE_THREADED else ".abi3.so")


def words_of(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def flags(generated: Path, includes: list[Path], platform: str) -> list[str]:
    includes = [*includes, *platforms.python_includes(platform)]
    stable_abi = "-DPy_LIMITED_API=0x{:02x}{:02x}0000".format(*platforms.OLDEST_PYTHON)
    on_linux = ["-fPIC", "-fno-plt", "-fomit-frame-pointer"]
    return [
        *("-std=c11", "-O2", "-fvisibility=hidden", "-Ibindings", f"-I{generated}"),
        *(word for folder in includes for word in ("-isystem", str(folder))),
        *([] if FREE_THREADED else [stable_abi]),
        *(["-DMS_WIN64"] if platforms.is_windows(platform) else on_linux),
    ]


def compiler(platform: str) -> list[str]:
    command = platforms.compiler(platform) if platform else words_of("CC") or ["cc"]
    if not shutil.which(command[0]):
        raise BuildError(f"no C compiler '{command[0]}': install one, or name one in CC")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise BuildError("no Python.h: install Python's headers (python3-dev on Debian)")
    if FREE_THREADED and platform not in ("", platforms.HOST):
        raise BuildError(f"a free-threaded Python cannot build for {platform}")
    return command


def changed_at(path: str | Path) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else float("inf")


def stale(objects: list[Path], command: Path) -> list[Path]:
    """Those that are missing, or older than the command or than a file that the compiler read."""
    input_changed_at = functools.cache(changed_at)
    found = []
    for result in objects:
        listing = result.with_suffix(".d")
        rule = listing.read_text().partition(": ")[2] if listing.exists() else ""
        inputs = [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |[^\s\\])+", rule)]
        newest = max(map(input_changed_at, [command, *inputs]))
        if not inputs or not result.exists() or newest > changed_at(result):
            found.append(result)
    return found


def step(verb: str, subject: Path, command: list[str], result: Path) -> None:
    print(shlex.join(command) if os.environ.get("V") else f"  {verb:<7} {subject}", flush=True)
    partial = result.with_name(f"partial-{result.name}")
    partial.parent.mkdir(parents=True, exist_ok=True)
    result.unlink(missing_ok=True)
    run(*command, "-o", partial)
    partial.rename(result)


def build(
    generated: Path, includes: list[Path], folder: Path, platform: str = "", checks: str = ""
) -> None:
    """Makes folder/package, with the extension and the generated modules. Runs in the checkout."""
    paths = (top / path for top in (generated, *SOURCE_FOLDERS) for path in files_under(top))
    sources = {folder / path.with_suffix(".o"): path for path in paths if path.suffix == ".c"}
    cc, more = compiler(platform), shlex.split(checks)
    # A call passes through many small functions of the hand-written files. Wheels inline them.
    across_files = ["-flto", "-O2"] if platform and not platforms.is_windows(platform) else []
    compile_ = [*cc, *flags(generated, includes, platform), *more, *words_of("CFLAGS")]
    link = [*cc, "-shared", *across_files, *more, *words_of("LDFLAGS"), *map(str, sources)]
    if platforms.is_windows(platform):
        link.append(str(platforms.python(platform) / "libs/python3.lib"))
        link.append("-lc++")  # for its demangler
    else:
        link += ["-pthread", "-ldl", "-lm"]
    write_if_changed(folder / "compile-command", shlex.join(compile_).encode())
    write_if_changed(folder / "link-command", shlex.join(link).encode())

    def compile_one(result: Path) -> None:
        # -MD, not -MMD: CUDA's and Python's headers count as system headers.
        listing = ["-MD", "-MF", str(result.with_suffix(".d"))]
        own = across_files if not sources[result].is_relative_to(generated) else []
        step("CC", sources[result], [*compile_, *own, *listing, "-c", str(sources[result])], result)

    to_compile = stale(list(sources), folder / "compile-command")
    to_compile.sort(key=lambda result: -sources[result].stat().st_size)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_one, to_compile))
    extension = folder / file_name(platform)
    inputs = [folder / "link-command", *sources]
    if not extension.exists() or max(map(changed_at, inputs)) > changed_at(extension):
        step("LINK", extension, link, extension)

    shutil.rmtree(folder / "package", ignore_errors=True)
    for path in files_under(generated):
        if path.suffix in (".py", ".pyi"):
            write_if_changed(folder / "package" / path, (generated / path).read_bytes())
    shutil.copy(extension, folder / "package")


def main(generated: str, toolkit: str, folder: str = "", *options: str) -> None:
    """The toolkit is as toolkit.py lays it out. With no folder, this prints the flags."""
    includes = sorted(Path(toolkit).glob("nvidia/*/include"))
    if folder:
        build(Path(generated), includes, Path(folder), *options)
    else:
        print(shlex.join(flags(Path(generated), includes, "")))


if __name__ == "__main__":
    run_script(main)
