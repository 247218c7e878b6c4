"""Turns make's options into the settings of one configuration, printed as NAME=value words."""

import argparse
import hashlib
import sys
from pathlib import Path

import extension
import pins
import platforms
import toolkit
from common import BuildError, run_script, version


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--cuda", "--release", "--toolkit", "--libraries", "--platform"):
        parser.add_argument(option, default="")
    options = parser.parse_args()

    if options.toolkit:
        folder = Path(options.toolkit).expanduser().resolve()
        release = toolkit.release_of(folder)
        name = f"{release}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    else:
        name = release = options.release or pins.pinned_release(options.cuda or pins.DEFAULT_MAJOR)
    major = pins.major_of(release)
    libraries = options.libraries or (
        pins.PINNED.get(major, release) if options.toolkit else release
    )
    if options.cuda and options.cuda != str(major):
        raise BuildError(f"CUDA={options.cuda} does not fit headers of release {release}")
    if pins.major_of(libraries) != major:
        raise BuildError(f"LIBRARIES={libraries} does not fit headers of release {release}")

    if extension.FREE_THREADED and options.platform not in ("", platforms.HOST):
        raise BuildError(f"a free-threaded Python cannot build for {options.platform}")

    threading = "t" if extension.FREE_THREADED else ""
    settings = {
        "major": major,
        "toolkit_name": name,
        "release": release,
        "libraries": libraries,
        "pinned": pins.PINNED.get(major, ""),
        "default_release": pins.PINNED[pins.DEFAULT_MAJOR],
        "releases": ",".join(pins.RELEASES),
        "python_tag": f"cp{sys.version_info.major}{sys.version_info.minor}{threading}",
        "extension_name": extension.file_name(options.platform),
        "platforms": ",".join(platforms.PLATFORMS),
        "glibc": platforms.GLIBC,
        "host_platform": platforms.HOST,
        "conda_platform": options.platform and platforms.named(options.platform).conda,
        "version": version(),
    }
    print(*(f"{key}:={value}" for key, value in settings.items()))


if __name__ == "__main__":
    run_script(main)
