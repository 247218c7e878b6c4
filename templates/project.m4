cbm_note([|What makes the bindings of a user's own library a project that pip can install.|])

cbm_note([|cbm_project(PACKAGE, VERSION, DESCRIPTION)|])
m4_define([|cbm_project|], [|cbm_file(pyproject.toml)# cbm_banner
[build-system]
requires = ["setuptools>=70.1"]
build-backend = "setuptools.build_meta"

# The package also needs cubind. Named here, pip could fetch another project of that name.
[project]
name = "$1"
version = "$2"
description = $3
requires-python = ">=3.11"

[tool.setuptools]
package-dir = { "" = "python" }
packages = ["$1", "$1.safe"]
package-data = { "*" = ["*.pyi", "py.typed"] }
cbm_file(python/$1/py.typed)# cbm_banner
cbm_file(MANIFEST.in)# cbm_banner
graft c
|])

cbm_note([|cbm_setup(PACKAGE, ITEMS) of cbm_setup_list(NAME, ITEMS) of cbm_setup_item(LITERAL)|])
m4_define([|cbm_setup|], [|cbm_file(setup.py)# cbm_banner
import os
import sysconfig

from setuptools import Extension, setup
$2
# One build serves every later Python, unless this one is free-threaded.
is_stable = not sysconfig.get_config_var("Py_GIL_DISABLED")
stable_abi = [("Py_LIMITED_API", "0x030b0000")] if is_stable else []
# These come after CFLAGS, so they leave out what that has chosen.
chosen = {flag[:2] for flag in os.environ.get("CFLAGS", "").split()}
defaults = [flag for flag in ("-O2", "-g0") if flag[:2] not in chosen]

extension = Extension(
    "$1._native",
    SOURCES,
    include_dirs=["c", "c/generated", *HEADER_FOLDERS],
    define_macros=[("CB_PACKAGE", '"$1"'), *stable_abi],
    extra_compile_args=["-std=c11", *defaults, "-fvisibility=hidden"],
    libraries=["dl", "m", "pthread"],
    py_limited_api=is_stable,
)
setup(
    ext_modules=[extension],
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if is_stable else {},
        # The library's headers can change without any file here doing so.
        "build": {"force": True},
    },
)
|])
m4_define([|cbm_setup_list|], [|
$1 = [
$2]
|])
m4_define([|cbm_setup_item|], [|    $1,
|])
