# System packages, the virtual environment and NVIDIA's headers.

system = $(quiet)$(PYTHON) scripts/system.py
install_packages = $(quiet)$(venv_python) scripts/environment.py $(libraries)
venv_made := $(venv)/made-by-$(python_tag)

.PHONY: system-packages run-packages build-packages portable-packages

system-packages:
	$(quiet)LIBCLANG_LINK=$(generator_folder)/llvm $(PYTHON) scripts/system.py libc venv python-headers m4 libclang

$(venv_made): | system-packages
	$(call say,VENV,$(venv)) $(PYTHON) -m venv --clear $(venv)
	@touch $@

run-packages: $(venv_made)
	$(install_packages) run libraries

build-packages portable-packages: %-packages: $(venv_made)
	$(install_packages) $*

# A toolkit on disk can change at any time.
$(toolkit)/linked: $(wildcard generator/libraries/*/library.rules generator/libraries/*/wheels.txt) \
    $(if $(TOOLKIT),FORCE) | $(venv_made)
	$(quiet)$(venv_python) scripts/toolkit.py --link $(toolkit) \
	    $(if $(TOOLKIT),--folder=$(call quote,$(TOOLKIT)),$(toolkit_name))
	@touch $@
