# The options, and the folders that follow from them. No two configurations share an object file.
#
#: CUDA=12                the other major, at its pinned release
#: RELEASE=12.4           any release that NVIDIA's wheels offer
#: TOOLKIT=DIR            a toolkit on disk
#: LIBRARIES=13.0         the release of NVRTC and the other libraries to run with
#: CC=clang               the compiler; CFLAGS and LDFLAGS add flags
#: PYTHON=python3.14t     the interpreter
#: SANITIZE=address       the value of -fsanitize=
#: LIBCLANG=19            libclang's major version, or its prefix
#: WHEEL=FILE             install this wheel instead of building one
#: PLATFORM=linux-aarch64 what `make wheel` builds for; also linux-x86_64 and windows-x86_64
#: PYTEST_ARGS='-k name'  more options for pytest
#: CUBIND_CACHE=DIR       where downloads are kept; build/cache by default
#: V=1                    print every command

comma := ,
empty :=
space := $(empty) $(empty)
folder_name = $(subst $(space),_,$(subst /,_,$(subst $(comma),-,$(strip $1))))

# Names as common as these may be in the environment for another purpose.
$(foreach option,CUDA RELEASE TOOLKIT LIBRARIES SANITIZE WHEEL PLATFORM ALL,\
    $(if $(filter environment,$(origin $(option))),$(eval $(option) :=)))

settings := $(shell $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
    && $(PYTHON) scripts/configure.py --cuda=$(call quote,$(CUDA)) \
        --release=$(call quote,$(RELEASE)) --toolkit=$(call quote,$(TOOLKIT)) \
        --libraries=$(call quote,$(LIBRARIES)) --platform=$(call quote,$(PLATFORM)) || echo failed)
ifeq ($(settings),failed)
$(error cannot configure; if no reason is given above, PYTHON=$(PYTHON) is not Python 3.11 or later)
endif
$(foreach setting,$(settings),$(eval $(setting)))
releases := $(subst $(comma), ,$(releases))
platforms := $(subst $(comma), ,$(platforms))

sanitizer_suffix := $(if $(SANITIZE),-$(call folder_name,$(SANITIZE)))
compiler_name := $(call folder_name,$(CC))$(sanitizer_suffix)
generator_folder := build/generator/$(compiler_name)$(if $(LIBCLANG),-$(call folder_name,$(LIBCLANG)))
generator := $(if $(filter build/generator/cc,$(generator_folder)),build,$(generator_folder))/cubind-gen
toolkit := build/toolkits/$(toolkit_name)
staged := build/generated/$(toolkit_name)
package_folder := build/package/$(toolkit_name)-$(python_tag)-$(or $(PLATFORM),$(compiler_name))

# .venv holds the usual configuration. Any other has an environment of its own.
usual := $(and $(filter file,$(origin PYTHON)),$(filter $(default_release)+$(default_release)+,\
    $(toolkit_name)+$(libraries)+$(sanitizer_suffix)))
venv := $(if $(usual),.venv,build/venvs/$(toolkit_name)-$(python_tag)-with-$(libraries)$(sanitizer_suffix))
venv_python := $(venv)/bin/python

warnings := -Wall -Wextra -Wcast-qual -Werror
sanitizer_flags := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=undefined \
    -fno-omit-frame-pointer -g)
