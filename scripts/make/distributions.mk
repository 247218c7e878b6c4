# What users install. These wheels are compiled by Zig's C compiler, for a PLATFORM, so that they do
# not depend on the build machine's glibc. Naming CC or SANITIZE builds with that compiler instead.

own_compiler := $(or $(SANITIZE),$(filter-out default,$(origin CC)))
wheel_platform := $(or $(PLATFORM),$(if $(own_compiler),,$(filter $(host_platform),$(platforms))))
finished_folder := $(package_folder)/finished
platform_python := $(if $(filter-out $(host_platform),$(PLATFORM)),build/conda/$(PLATFORM)/conda-meta/history)

# $(call finish,FROM,TO) gives a Linux wheel the oldest manylinux tag that it qualifies for.
finish = $(call say,AUDIT,$2) rm -rf $2; mkdir -p $2; $(if $(filter windows%,$(PLATFORM)),cp $1/*.whl $2,\
    PATH="$$PWD/$(venv)/bin:$$PATH" auditwheel repair --wheel-dir $2 $1/*.whl > $2/log 2>&1 \
    || { cat $2/log; exit 1; })

.PHONY: platform-tools finished wheel bindings-wheel generator-wheel wheels sdist

platform-tools: portable-packages $(platform_python)

ifneq ($(platform_python),)
$(platform_python):
	$(call from_conda,--platform $(call of_platform,conda) python=3.11)
endif

finished: packed portable-packages
	$(call finish,$(wheel_folder),$(finished_folder))

bindings-wheel: finished
	@mkdir -p dist
	@cp -v $(finished_folder)/*.whl dist/

# Unlike the one in build/, this generator does not look in this machine's folder for libclang.
shipped_folder := build/generator/shipped-$(or $(PLATFORM),$(compiler_name))
shipped_compiler = $(if $(PLATFORM),CC="$$($(venv_python) scripts/platforms.py $(PLATFORM) compiler)")

generator-wheel: build-packages platform-tools
	@$(MAKE) generator generator_folder=$(shipped_folder) libclang_place= $(shipped_compiler)
	@rm -rf $(shipped_folder)/wheel
	$(quiet)export CUBIND_GEN="$$PWD/$(shipped_folder)/cubind-gen" CUBIND_PLATFORM=$(PLATFORM) \
	    CUBIND_VERSION=$(version); cd scripts/generator_wheel && $(call setuptools,build_wheel,$(shipped_folder)/wheel)
	$(call finish,$(shipped_folder)/wheel,$(shipped_folder)/finished)
	@mkdir -p dist
	@cp -v $(shipped_folder)/finished/*.whl dist/

wheel: ## build the wheels of cubind and cubind-gen in dist/, for glibc 2.28 and later
	@$(MAKE) bindings-wheel $(if $(filter windows%,$(PLATFORM)),,generator-wheel) PLATFORM=$(wheel_platform) ALL=1

wheels: ## build the wheels of every platform; needs micromamba
	$(call each,$(platforms),wheel PLATFORM=$$word)

sdist: build-packages ## build a source distribution in dist/
	$(quiet)$(call setuptools,build_sdist,dist)
