# Tests a PLATFORM's finished wheel without that platform's hardware.

emulated := build/conda/tests-$(toolkit_name)-$(PLATFORM)
emulator := $(if $(filter windows%,$(PLATFORM)),wine,$(if $(filter-out $(host_platform),$(PLATFORM)),qemu))
old_system = $(if $(filter linux%,$(PLATFORM)),sysroot_$(call of_platform,conda)=$(call of_platform,glibc) libstdcxx)
platform_tests := $(if $(filter file,$(origin TESTS)),real sweeps,$(TESTS))

.PHONY: matrix-platforms platform-python platform-tests

matrix-platforms: ## every wheel on its platform: on glibc 2.28, under qemu and under Wine
	$(call each,$(foreach cuda,$(majors),$(platforms:%=$(cuda)/%)),$\
	    matrix-platform-$$(basename $$word) CUDA=$${word%/*})

matrix-platform-%: ## the same for one, as in `make matrix-platform-linux-aarch64`
	@$(MAKE) platform-tests PLATFORM=$* ALL=1

$(emulated)/conda-meta/history:
	$(call from_conda,--platform $(call of_platform,conda) python=3.11 $(old_system))

platform-python: finished test-packages $(emulated)/conda-meta/history
	$(if $(emulator),$(system) $(emulator))
	$(call say,PYTHON,$(emulated)) $(venv_python) scripts/platform_python.py $(PLATFORM) $(release) \
	    $(emulated) $(finished_folder)/*.whl

# Wine needs pipes or a terminal, and not files, for Python's standard streams.
platform-tests: SHELL := bash -o pipefail
platform-tests: platform-python
	$(quiet)status=0; for folder in $(platform_tests); do \
	    : | $(test_environment) $(emulated)/run-python -m pytest -p no:cacheprovider $(PYTEST_ARGS) \
	        tests/$$folder 2>&1 | cat || status=1; \
	done; exit $$status
