# The package. It is built from fresh output under build/, never by rewriting generated/, so that
# a stale generated/ stays in sight.

wheel_folder := $(package_folder)/wheel
# The shell finds the wheel, whose name depends on what the extension links.
wheel := $(if $(WHEEL),$(call quote,$(WHEEL)),$(wheel_folder)/*.whl)
extension := $(package_folder)/$(extension_name)
extension_settings := $(package_folder)/settings.mk

.PHONY: package extension packed wheel sdist

$(staged).stamp: $(generator) $(toolkit)/linked
	$(call say,GEN,$(staged)) $(PYTHON) scripts/generated.py stage $(generator) $(toolkit) $(staged) \
	    $(if $(TOOLKIT),,--strict)
	@touch $@

$(extension_settings): $(staged).stamp FORCE
	@mkdir -p $(@D)
	$(quiet)$(PYTHON) scripts/distribution.py settings --generated $(staged) --toolkit $(toolkit) > $@

# A second make, because the list of sources is known only after generation.
extension: $(extension_settings) ## generate and compile, but do not install
	@$(MAKE) -f scripts/make/extension.mk folder=$(package_folder) extension=$(extension) \
	    checks='$(warnings) $(sanitizer_flags)'
ifeq ($(toolkit_name),$(pinned))
	$(quiet)$(PYTHON) scripts/generated.py compare $(staged) generated/cuda$(major)
endif

packed: extension
	@rm -rf $(wheel_folder)
	$(quiet)$(PYTHON) scripts/distribution.py wheel --major $(major) --generated $(staged) \
	    --extension $(extension) --out $(wheel_folder)

package: $(if $(WHEEL),,packed) run-packages ## rebuild what changed and install it; run nothing
	$(install_packages) --wheel $(wheel)

wheel: packed ## build a wheel in dist/
	@mkdir -p dist
	@cp -v $(wheel) dist/

sdist: ## build a source distribution in dist/
	$(quiet)$(PYTHON) scripts/distribution.py sdist --major $(major) --out dist
