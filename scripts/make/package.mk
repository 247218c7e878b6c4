# The package. It is built from fresh output under build/, never by rewriting generated/, so that
# a build cannot hide that generated/ is stale.

wheel_folder := $(package_folder)/wheel
# The shell finds the wheel, whose name setuptools chooses.
wheel := $(if $(WHEEL),$(call quote,$(WHEEL)),$(wheel_folder)/*.whl)
extension := $(package_folder)/$(extension_name)
extension_settings := $(package_folder)/settings.mk

.PHONY: package extension packed

$(staged).stamp: $(generator) $(toolkit)/linked
	$(call say,GEN,$(staged)) $(PYTHON) scripts/generated.py stage $(generator) $(toolkit) $(staged) \
	    $(if $(TOOLKIT),,--strict)
	@touch $@

$(extension_settings): $(staged).stamp FORCE $(if $(PLATFORM),platform-tools)
	@mkdir -p $(@D)
	$(quiet)$(venv_python) scripts/extension.py $(staged) $(toolkit) --platform=$(PLATFORM) > $@

# A second make, because the list of sources is known only after generation.
extension: $(extension_settings) ## generate and compile, but do not install
	@$(MAKE) -f scripts/make/extension.mk folder=$(package_folder) extension=$(extension) \
	    checks='$(warnings) $(sanitizer_flags)'
ifeq ($(toolkit_name),$(pinned))
	$(quiet)$(PYTHON) scripts/generated.py compare $(staged) generated/cuda$(major)
endif

packed: extension build-packages
	@rm -rf $(wheel_folder)
	$(quiet)CUBIND_RELEASE=$(release) CUBIND_GENERATED=$(staged) CUBIND_EXTENSION=$(extension) \
	    CUBIND_PLATFORM=$(PLATFORM) $(venv_python) scripts/backend.py wheel $(wheel_folder)

package: $(if $(WHEEL),,packed) run-packages ## rebuild what changed and install it; run nothing
	$(install_packages) --wheel $(wheel)
