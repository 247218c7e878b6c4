# The package. It is built from fresh output under build/, never by rewriting generated/, so that
# a build cannot hide that generated/ is stale.

wheel_folder := $(package_folder)/wheel$(if $(ALL),-of-all)
# The shell finds the wheel, whose name setuptools chooses.
wheel := $(if $(WHEEL),$(call quote,$(WHEEL)),$(wheel_folder)/*.whl)
other_releases := $(if $(ALL),$(filter-out $(major).%,$(pinned_releases)))
built := $(release)=$(package_folder) $(foreach other,$(other_releases),$(other)=$(call package_folder_of,$(other)))

# $(call setuptools,HOOK,FOLDER) runs the back end. With a fixed date the same input gives the same
# wheel, which need not be installed again.
setuptools = SOURCE_DATE_EPOCH=$${SOURCE_DATE_EPOCH:-1577836800} PYTHONDONTWRITEBYTECODE= \
    $(call quote,$(CURDIR)/$(venv_python)) -X pycache_prefix=$(call quote,$(CURDIR)/build/pycache) -c \
    'import sys, setuptools.build_meta as m; m.$1(sys.argv[1], {"--global-option": "--quiet"})' \
    $(call quote,$(CURDIR)/$2)

.PHONY: package extension packed

$(staged).stamp: $(generator) $(toolkit)/linked
	$(call say,GEN,$(staged)) $(generator) generate --include $(toolkit) --out $(staged) $(if $(TOOLKIT),,--strict) >&2
	@touch $@

extension: $(staged).stamp $(if $(PLATFORM),platform-tools) ## generate and compile, but do not install
	$(quiet)$(venv_python) scripts/extension.py $(staged) $(toolkit) $(package_folder) \
	    '$(PLATFORM)' '$(warnings) $(sanitizer_flags)'
ifeq ($(toolkit_name),$(pinned))
	@diff -rq $(staged) generated/cuda$(major) > /dev/null \
	    || echo 'warning: generated/cuda$(major) is stale: run `make generate`' >&2
endif

packed: extension build-packages
	@for other in $(other_releases); do \
	    $(MAKE) extension RELEASE=$$other CUDA= TOOLKIT= LIBRARIES= venv=$(venv) || exit; done
	@rm -rf $(wheel_folder)
	$(quiet)CUBIND_BUILT='$(built)' CUBIND_PLATFORM=$(PLATFORM) $(call setuptools,build_wheel,$(wheel_folder))

package: $(if $(WHEEL),,packed) run-packages ## rebuild what changed and install it; run nothing
	$(install_packages) $(wheel)
