"""A new environment that has a C compiler and nothing else."""

import os
import re
import shutil
import sys
import venv

from checkout import CACHE, PINS, ROOT, run
from cubind import driver

MAJOR = driver.CUDA_VERSION // 1000
EXTRAS = {12: "toolkit-cu12", 13: "toolkit"}
EXTRA = EXTRAS[MAJOR]
# git's helpers are shell scripts, which want a few utilities.
PROGRAMS = ("cc", "as", "ld", "git", "git-upload-pack", "sh", "uname", "sed", "basename", "dirname")
HIDDEN = dict.fromkeys(("CC", "CUDA_HOME", "CUDA_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH"))
_PAGE = (ROOT / "docs" / "getting-started.md").read_text()
WITH_HEADERS = re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)[-1] + "print('compiled')"


class Machine:
    def __init__(self, folder):
        self.installer = "pip"
        self.folder, self.python = folder, folder / "env" / "bin" / "python"
        venv.create(folder / "env", symlinks=True)
        (folder / "bin").mkdir()
        for program in PROGRAMS:
            (folder / "bin" / program).symlink_to(shutil.which(program, path=os.defpath))

    def run(self, *command, **options):
        return run(*command, cwd=self.folder, PATH=self.folder / "bin", **HIDDEN, **options)

    def install(self, *arguments, status=0):
        links = [(CACHE / "wheels").as_uri(), *os.environ.get("PIP_FIND_LINKS", "").split()]
        command = {
            "pip": ["pip", "--python", self.python, "install", "--no-compile"],
            "uv": ["uv", "pip", "install", "--python", self.python, "--system-certs"],
        }[self.installer]
        command += [f"--find-links={link}" for link in links]
        # Optimising would show nothing more here, and takes most of the time.
        return self.run(
            sys.executable,
            "-m",
            *command,
            *arguments,
            status=status,
            CFLAGS="-O0",
            PYTHONDONTWRITEBYTECODE=1,
        )

    def assert_works(self, major=MAJOR, **variables):
        report = self.run(self.python, "-m", "cubind", **variables)
        fields = dict(re.findall(r"^(\w+) +(.*)", report, re.MULTILINE))
        assert fields["cubind"].endswith(f"generated from CUDA {PINS['pinned'][str(major)]}")
        for library in ("NVRTC", "nvJitLink"):
            assert fields[library].startswith(f"{major}.")
            assert str(self.folder / "env") in fields[library]
        for label in ("nvvm", "nvfatbin", "runtime", "headers"):
            assert str(self.folder / "env") in fields[label]
        more = WITH_HEADERS.replace("#include", "#include <mma.h>\n#include", 1)
        assert self.run(self.python, "-c", more, **variables) == "compiled\n"
        whose = "from cuda.bindings import nvrtc; print(nvrtc.nvrtcVersion()[1])"
        switched = self.run(self.python, "-I", "-c", whose, CUBIND_SWITCH=1, **variables)
        assert switched == f"{major}\n"
        assert fields["kernel"].startswith("compiled and linked")
        assert "devices" in fields or "Install NVIDIA's driver" in report
