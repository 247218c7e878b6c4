"""What goes into the extension, the wheel and the sdist. Both make and pip build from this."""

import argparse
import base64
import gzip
import hashlib
import io
import platform
import re
import shlex
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pins
import toolkit
from common import ROOT, BuildError, files_under, run_script

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PACKAGE = ROOT / "bindings" / "cubind"
SOURCE_FOLDERS = (Path("bindings/core"), Path("bindings/safe"), Path("bindings/cuda"))
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
EXTENSION_NAME = "_native" + (
    sysconfig.get_config_var("EXT_SUFFIX") if FREE_THREADED else ".abi3.so"
)
LINK_FLAGS = ("-shared", "-pthread")
LINK_LIBRARIES = ("-ldl", "-lm")
OLDEST_GLIBC_MINOR = 17
# Archives carry one fixed date, so that the same input gives the same bytes.
ARCHIVE_DATE = (2020, 1, 1, 0, 0, 0)
ARCHIVE_SECONDS = 1577836800


def sources(generated: Path) -> list[Path]:
    """The extension's C files, relative to the checkout if `generated` is."""
    folders = (generated, *SOURCE_FOLDERS)
    found = (folder / path for folder in folders for path in files_under(ROOT / folder))
    return [path for path in found if path.suffix == ".c"]


def compile_flags(generated: Path, includes: list[Path]) -> list[str]:
    python = dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude"))
    return [
        *("-std=c11", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-plt"),
        *("-Ibindings", f"-I{generated}"),
        *(word for folder in (*includes, *python) for word in ("-isystem", str(folder))),
        *([] if FREE_THREADED else ["-DPy_LIMITED_API=0x030b0000"]),
    ]


def name(major: int) -> str:
    return "cubind" if major == pins.DEFAULT_MAJOR else f"cubind-cu{major}"


def version() -> str:
    source = PACKAGE / "__init__.py"
    match = re.search(r'^__version__\b.*= "(.+)"', source.read_text(), re.MULTILINE)
    if not match:
        raise BuildError(f"{source} does not set __version__")
    return match[1]


def stem(major: int) -> str:
    return f"{name(major).replace('-', '_')}-{version()}"


def metadata(major: int) -> bytes:
    libraries = (pins.wheel_name(component, major) for component in pins.LIBRARIES)
    fields = [
        "Metadata-Version: 2.2",
        f"Name: {name(major)}",
        f"Version: {version()}",
        f"Summary: {PROJECT['description']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Classifier: {classifier}" for classifier in PROJECT["classifiers"]),
        *(f"Requires-Dist: {requirement}" for requirement in PROJECT["dependencies"]),
        "Provides-Extra: toolkit",
        *(f'Requires-Dist: {library}=={major}.*; extra == "toolkit"' for library in libraries),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", ""]).encode() + Path(ROOT, PROJECT["readme"]).read_bytes()


def wheel_tag(extension: bytes) -> str:
    """The extension links only glibc, so its newest symbol version decides where it runs."""
    minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", extension)]
    system = f"manylinux_2_{max(OLDEST_GLIBC_MINOR, *minors)}" if minors else "linux"
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    interface = f"{python}-{python}t" if FREE_THREADED else "cp311-abi3"
    return f"{interface}-{system}_{platform.machine()}"


def record_line(path: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return f"{path},sha256={digest.decode()},{len(content)}\n"


def write_wheel(major: int, generated: Path, extension: Path, folder: Path) -> Path:
    binary = extension.read_bytes()
    tag = wheel_tag(binary)
    info = f"{stem(major)}.dist-info"
    modules = [path for path in files_under(generated) if path.suffix in (".py", ".pyi")]
    files = {
        **{f"cubind/{path}": (PACKAGE / path).read_bytes() for path in files_under(PACKAGE)},
        **{f"cubind/{path}": (generated / path).read_bytes() for path in modules},
        f"cubind/{EXTENSION_NAME}": binary,
        f"{info}/METADATA": metadata(major),
        f"{info}/WHEEL": (
            f"Wheel-Version: 1.0\nGenerator: cubind\nRoot-Is-Purelib: false\nTag: {tag}\n"
        ).encode(),
    }
    record = "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()

    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{stem(major)}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path, ARCHIVE_DATE)
            entry.external_attr = (0o100755 if path.endswith(".so") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def write_sdist(major: int, folder: Path) -> Path:
    """Holds what pip needs to build one major: no generator, since its output is included."""
    folders = ("bindings", "docs", f"generated/cuda{major}", "scripts")
    paths = [Path(top, path) for top in folders for path in files_under(ROOT / top)]
    files = {str(path): (ROOT / path).read_bytes() for path in [*paths, Path(PROJECT["readme"])]}
    settings = (ROOT / "pyproject.toml").read_text()
    renamed = settings.replace(f'name = "{PROJECT["name"]}"', f'name = "{name(major)}"', 1)
    files |= {"pyproject.toml": renamed.encode(), "PKG-INFO": metadata(major)}

    folder.mkdir(parents=True, exist_ok=True)
    sdist = folder / f"{stem(major)}.tar.gz"
    with (
        gzip.GzipFile(sdist, "wb", mtime=ARCHIVE_SECONDS) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for path, content in files.items():
            entry = tarfile.TarInfo(f"{stem(major)}/{path}")
            entry.size, entry.mtime = len(content), ARCHIVE_SECONDS
            archive.addfile(entry, io.BytesIO(content))
    return sdist


def print_make_settings(generated: Path, root: Path) -> None:
    flags = compile_flags(generated, toolkit.include_folders(root))
    print("extension_sources :=", *sources(generated))
    print("extension_flags :=", shlex.join(flags))
    print("extension_link_flags :=", *LINK_FLAGS)
    print("extension_libraries :=", *LINK_LIBRARIES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=("settings", "wheel", "sdist"))
    parser.add_argument("--major", type=int)
    for option in ("--generated", "--toolkit", "--extension", "--out"):
        parser.add_argument(option, type=Path)
    options = parser.parse_args()
    if options.product == "settings":
        print_make_settings(options.generated, options.toolkit)
    elif options.product == "wheel":
        write_wheel(options.major, options.generated, options.extension, options.out)
    else:
        print(write_sdist(options.major, options.out))


if __name__ == "__main__":
    run_script(main)
