# The slow checks. Each part is a target of its own. Parts share build folders, so they run one
# after another, each with all cores.

compilers := gcc clang
libclangs := 14 19
pythons := 3.12 3.13 3.14 3.15
free_threaded_python := 3.14
# tests/generator and tests/install do not depend on the interpreter or on the package's flags.
package_tests := $(filter-out generator install,$(test_folders))

matrix_parts := matrix-generated matrix-slow-tests matrix-libraries matrix-cuda12 matrix-releases \
    matrix-sanitizers matrix-pythons matrix-free-threaded matrix-thread-sanitizer \
    matrix-platforms

.PHONY: matrix matrix-tools $(matrix_parts)

build/conda/%t/bin/python:
	$(call from_conda,"python=$*.*=*_cp$(subst .,,$*)t")

build/conda/%/bin/python:
	$(call from_conda,python=$*)

build/conda/actionlint/bin/actionlint:
	$(call from_conda,actionlint)

.PRECIOUS: build/conda/%t/bin/python build/conda/%/bin/python

matrix: ## all of the parts below
	$(call each,$(matrix_parts),$$word)

matrix-tools: | system-packages
	$(system) clang clang-runtime
	$(quiet)for version in $(libclangs); do LIBCLANG=$$version $(PYTHON) scripts/system.py libclang || exit; done

matrix-generated: ## check-generated for every manifest, with libclang 14 and 19
	$(call each,$(libclangs),check-generated ALL=1 LIBCLANG=$$word)

matrix-slow-tests: matrix-tools build/conda/actionlint/bin/actionlint ## the tests marked `matrix`
	PATH="$$PATH:$$PWD/build/conda/actionlint/bin" $(MAKE) test MARKS=matrix

matrix-libraries: ## the pinned bindings with the oldest NVRTC and nvJitLink of their major
	$(call each,$(filter %.0,$(releases)),test-real CUDA=$${word%.0} LIBRARIES=$$word)

matrix-cuda12: ## the tests for CUDA 12
	$(MAKE) test CUDA=12 TESTS='$(filter-out generator,$(test_folders))'

matrix-releases: ## generate strictly and compile without warnings: every release, gcc and clang
	$(call each,$(releases:%=matrix-release-%),$$word)

matrix-release-%: matrix-tools ## the same for one release, as in `make matrix-release-12.4`
	$(call each,$(compilers),extension RELEASE=$* CC=$$word venv=$(venv))

# tests/bench runs cuda.bindings too, whose NVRTC fails under ASan.
matrix-sanitizers: ## the tests under ASan and UBSan
	$(MAKE) test SANITIZE=address,undefined TESTS='$(filter-out bench install,$(test_folders))'

matrix-pythons: ## one abi3 wheel on CPython 3.12 to 3.15
	$(call each,$(pythons:%=matrix-python-%),$$word)

matrix-python-%: build/conda/%/bin/python packed ## the same for one, as in `make matrix-python-3.13`
	$(MAKE) test PYTHON=$< WHEEL=$$(echo $(wheel)) TESTS='$(package_tests)'

matrix-free-threaded: build/conda/$(free_threaded_python)t/bin/python ## the tests without a GIL
	$(MAKE) test PYTHON=$< TESTS='$(package_tests)'

matrix-thread-sanitizer: build/conda/$(free_threaded_python)t/bin/python ## the stress tests under TSan
	$(MAKE) test-sweeps PYTHON=$< SANITIZE=thread PYTEST_ARGS='-k test_threads' MARKS=
