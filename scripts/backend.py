"""The PEP 517 backend. It compiles the committed generated/, so it needs no m4 and no libclang.

The headers come from NVIDIA's wheels, as build requirements. `--config-settings cuda=12` builds
another major. CC, CFLAGS and LDFLAGS are honoured.
"""

import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distribution
import pins
import toolkit
from common import ROOT, BuildError, run

Settings = dict[str, str] | None


def chosen_release(settings: Settings) -> str:
    """An sdist's major is in its name."""
    named = distribution.PROJECT["name"].partition("-cu")[2]
    return pins.pinned_release((settings or {}).get("cuda") or named or pins.DEFAULT_MAJOR)


def installed_headers(release: str) -> list[Path]:
    for entry in map(Path, sys.path):
        for root in (entry / "nvidia" / f"cu{pins.major_of(release)}", entry / "nvidia"):
            try:
                if toolkit.release_of(root) == release:
                    return toolkit.include_folders(root)
            except BuildError:
                continue
    wheels = " ".join(pins.requirement(component, release) for component in pins.WHEELS)
    raise BuildError(f"the build needs the headers of CUDA {release}: pip install {wheels}")


def flags_from(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def compile_extension(release: str, generated: Path, scratch: Path) -> Path:
    compiler = flags_from("CC") or ["cc"]
    if not shutil.which(compiler[0]):
        raise BuildError(f"no C compiler '{compiler[0]}': install one, or name one in CC")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise BuildError("no Python.h: install Python's headers (python3-dev on Debian)")
    flags = distribution.compile_flags(generated, installed_headers(release)) + flags_from("CFLAGS")

    def compile_one(source: Path) -> Path:
        result = scratch / f"{'-'.join(source.parts)}.o"
        run(*compiler, *flags, "-c", source, "-o", result)
        return result

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(compile_one, distribution.sources(generated)))
    extension = scratch / distribution.EXTENSION_NAME
    link_flags = [*distribution.LINK_FLAGS, *flags_from("LDFLAGS")]
    run(*compiler, *link_flags, *objects, *distribution.LINK_LIBRARIES, "-o", extension)
    return extension


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    release = chosen_release(config_settings)
    return [pins.requirement(component, release) for component in pins.WHEELS]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    major = pins.major_of(chosen_release(config_settings))
    info = Path(metadata_directory, f"{distribution.stem(major)}.dist-info")
    info.mkdir()
    (info / "METADATA").write_bytes(distribution.metadata(major))
    return info.name


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    release = chosen_release(config_settings)
    major = pins.major_of(release)
    generated = Path("generated", f"cuda{major}")
    if not (ROOT / generated).is_dir():
        raise BuildError(f"these sources hold no bindings for CUDA {major}")
    with tempfile.TemporaryDirectory() as scratch:
        extension = compile_extension(release, generated, Path(scratch))
        return distribution.write_wheel(major, generated, extension, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    major = pins.major_of(chosen_release(config_settings))
    return distribution.write_sdist(major, Path(sdist_directory)).name
