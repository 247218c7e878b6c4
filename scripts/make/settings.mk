# The options, and the folders that follow from them. No two configurations share an object file.
#
#: CUDA=12                the other major, at its pinned release
#: ALL=1                  both majors in the package; every release's manifest in generate and check-generated
#: RELEASE=12.4           any release that NVIDIA's wheels offer
#: TOOLKIT=DIR            headers on disk; a function with no rule is left out with a warning
#: LIBRARIES=13.0         the release of NVRTC and the other libraries to run with
#: CC=clang               the compiler; CFLAGS and LDFLAGS add flags
#: PYTHON=python3.14t     the interpreter
#: SANITIZE=address       the value of -fsanitize=
#: LIBCLANG=19            libclang's major version, or its prefix; the newest installed by default
#: WHEEL=FILE             install this wheel instead of building one
#: PLATFORM=linux-aarch64 what `make wheel` builds for; also linux-x86_64 and windows-x86_64
#: MARKS=matrix           the tests to run, as for pytest -m; `not matrix` by default
#: PYTEST_ARGS='-k name'  more options for pytest
#: CUBIND_CACHE=DIR       where downloads are kept, build/cache by default; checkouts can share it
#: V=1                    print every command

comma := ,
empty :=
space := $(empty) $(empty)
folder_name = $(subst $(space),_,$(subst /,_,$(subst $(comma),-,$(strip $1))))

# Names as common as these may be in the environment for another purpose.
$(foreach option,CUDA RELEASE TOOLKIT LIBRARIES SANITIZE WHEEL PLATFORM ALL,\
    $(if $(filter environment,$(origin $(option))),$(eval $(option) :=)))

python_tag := $(shell $(PYTHON) -c 'import sys; v = sys.version_info; \
    v >= (3, 11) and print("cp%d%d" % v[:2] + "t" * ("t" in sys.abiflags))')
$(if $(python_tag),,$(error PYTHON=$(PYTHON) is not Python 3.11 or later))

releases := $(shell sed -n 's/^ *"\([0-9.]*\)",/\1/p' scripts/pins.toml)
pinned_releases := $(shell sed -n 's/^[0-9]* = "\([0-9.]*\)"/\1/p' scripts/pins.toml)
majors := $(basename $(pinned_releases))
pinned_of = $(filter $1.%,$(pinned_releases))
default_release := $(call pinned_of,13)
platforms := linux-x86_64 linux-aarch64 windows-x86_64
host_platform := linux-$(shell uname -m)
# $(call of_platform,FIELD) is a field of PLATFORM's entry in platforms.py.
of_platform = $(shell $(PYTHON) scripts/platforms.py $(PLATFORM) $1)

ifdef TOOLKIT
release := $(shell $(PYTHON) scripts/toolkit.py --folder=$(call quote,$(TOOLKIT)))
$(if $(release),,$(error cannot use TOOLKIT=$(TOOLKIT)))
toolkit_name := $(release)-$(firstword $(shell realpath $(call quote,$(TOOLKIT)) | cksum))
else
release := $(or $(RELEASE),$(call pinned_of,$(or $(CUDA),13)))
toolkit_name := $(release)
endif
major := $(basename $(release))
pinned := $(call pinned_of,$(major))
libraries := $(or $(LIBRARIES),$(if $(TOOLKIT),$(pinned)),$(release))

$(if $(release),,$(error no release of CUDA '$(CUDA)' is pinned: choose from $(majors)))
$(if $(suffix $(release)),,$(error '$(release)' is no CUDA release: expected MAJOR.MINOR))
$(if $(filter-out $(major),$(CUDA)),$(error CUDA=$(CUDA) does not fit headers of release $(release)))
$(if $(filter-out $(major).%,$(libraries)),$(error LIBRARIES=$(libraries) does not fit headers of release $(release)))
$(if $(filter-out $(platforms),$(PLATFORM)),$(error no platform is called '$(PLATFORM)': choose from $(platforms)))

sanitizer_suffix := $(if $(SANITIZE),-$(call folder_name,$(SANITIZE)))
compiler_name := $(call folder_name,$(CC))$(sanitizer_suffix)
generator_folder := build/generator/$(compiler_name)$(if $(LIBCLANG),-$(call folder_name,$(LIBCLANG)))
generator := $(if $(filter build/generator/cc,$(generator_folder)),build,$(generator_folder))/cubind-gen
toolkit := build/toolkits/$(toolkit_name)
staged := build/generated/$(toolkit_name)
package_folder_of = build/package/$1-$(python_tag)-$(or $(PLATFORM),$(compiler_name))
package_folder := $(call package_folder_of,$(toolkit_name))

# .venv holds the usual configuration. Any other has an environment of its own.
usual := $(and $(filter file,$(origin PYTHON)),$(filter $(default_release)+$(default_release)+,\
    $(toolkit_name)+$(libraries)+$(sanitizer_suffix)))
venv := $(if $(usual),.venv,build/venvs/$(toolkit_name)-$(python_tag)-with-$(libraries)$(sanitizer_suffix))
venv_python := $(venv)/bin/python

warnings := -Wall -Wextra -Wcast-qual -Werror
sanitizer_flags := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=undefined \
    -fno-omit-frame-pointer -g)
