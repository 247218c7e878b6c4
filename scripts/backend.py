"""setuptools' build back end, with one more setting: `--config-settings cuda=12`.

The CUDA major decides the distribution's name and which of NVIDIA's wheels hold the headers.
setup.py learns it from CUBIND_CUDA. As a program, this file builds one distribution for make.
"""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any

from setuptools import build_meta

import libraries
import pins
from common import ROOT, BuildError, run_script

Settings = dict[str, Any] | None


def chosen_release() -> str:
    """An sdist holds the bindings of one major only."""
    present = [major for major in pins.PINNED if (ROOT / "generated" / f"cuda{major}").is_dir()]
    default = pins.DEFAULT_MAJOR if pins.DEFAULT_MAJOR in present else present[0]
    release = pins.pinned_release(os.environ.get("CUBIND_CUDA") or default)
    if pins.major_of(release) not in present:
        raise BuildError(f"these sources hold no bindings for CUDA {pins.major_of(release)}")
    return release


def apply(settings: Settings) -> Settings:
    if settings and "cuda" in settings:
        os.environ["CUBIND_CUDA"] = settings["cuda"]
    # Only the strict mode can merge the hand-written and the generated modules into one package.
    return {**(settings or {}), "editable_mode": "strict"}


def with_settings(hook: Callable[..., str]) -> Callable[..., str]:
    def wrapper(directory: str, config_settings: Settings = None, *more: Any, **named: Any) -> str:
        return hook(directory, apply(config_settings), *more, **named)

    return wrapper


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    apply(config_settings)
    release = chosen_release()
    return [libraries.requirement(wheel, release) for wheel in libraries.build_wheels(release)]


get_requires_for_build_editable = get_requires_for_build_wheel
prepare_metadata_for_build_wheel = with_settings(build_meta.prepare_metadata_for_build_wheel)
prepare_metadata_for_build_editable = with_settings(build_meta.prepare_metadata_for_build_editable)
build_wheel = with_settings(build_meta.build_wheel)
build_editable = with_settings(build_meta.build_editable)
build_sdist = with_settings(build_meta.build_sdist)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=("wheel", "sdist"))
    parser.add_argument("out", type=os.path.abspath)
    parser.add_argument("--project", default=ROOT, help="the folder with setup.py")
    options = parser.parse_args()
    # With a fixed date the same input gives the same wheel, which make need not install again.
    os.environ.setdefault("SOURCE_DATE_EPOCH", "1577836800")
    sys.dont_write_bytecode = False  # setuptools would warn of it, though a wheel has no byte code
    os.chdir(options.project)
    build = build_wheel if options.product == "wheel" else build_sdist
    build(options.out, {"--global-option": "--quiet"})


if __name__ == "__main__":
    run_script(main)
