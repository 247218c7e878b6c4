# Each folder of tests/ runs in a process of its own, because a process can hold only one library
# of each name: the stand-in or the real one.

test_folders := $(sort $(patsubst tests/%/,%,$(dir $(wildcard tests/*/test_*.py))))
# These start first, so that the short ones keep every core busy at the end.
slowest_folders := generator safe sweeps own_library release typing install
TESTS ?= $(slowest_folders) $(filter-out $(slowest_folders),$(test_folders))
MARKS ?= not matrix

# Python itself is not instrumented, so a sanitizer's runtime has to be loaded ahead of it. The C++
# runtime follows, for the sanitizer to find the functions that it wraps.
sanitizer := $(if $(findstring address,$(SANITIZE)),asan,$(if $(findstring thread,$(SANITIZE)),tsan))
runtime_path = $(shell $(CC) -print-file-name=$1)
sanitizer_runtime = $(call runtime_path,$(if $(findstring clang,$(CC)),$\
    libclang_rt.$(sanitizer)-$(shell uname -m).so,lib$(sanitizer).so))
run_environment = $(if $(sanitizer),$(sanitizer_environment))
sanitizer_environment = LD_PRELOAD='$(sanitizer_runtime) $(call runtime_path,libstdc++.so.6)' \
    TSAN_OPTIONS=ignore_noninstrumented_modules=1:allocator_may_return_null=1 \
    ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0:allocator_may_return_null=1 \
    $(if $(filter asan,$(sanitizer)),PYTHONMALLOC=malloc)

# Tests that run make start afresh, whatever options this make was given. Without stored bytecode,
# each of the hundreds of Pythons that tests start would compile NumPy again.
test_environment = env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS -u PYTHONDONTWRITEBYTECODE \
    CUBIND_GEN="$$PWD/$(generator)" CUBIND_TOOLKIT="$$PWD/$(toolkit)" \
    CUBIND_WHEEL="$$(realpath -m $(wheel))" CUBIND_SANITIZE=$(SANITIZE)
pytest = $(venv_python) -m pytest -m $(call quote,$(MARKS)) $(PYTEST_ARGS) tests/$1
# pytest's exit status when nothing is selected. With MARKS or PYTEST_ARGS given, that is fine for
# one folder of several; `ran` then shows whether any folder had a test.
nothing_selected := 5
filtered := $(or $(PYTEST_ARGS),$(filter-out file,$(origin MARKS)))
ran := $(package_folder)/tests-ran

.PHONY: test check-pip test-packages bench benchmark $(test_folders:%=test-%) $(test_folders:%=pytest-%)

test: package $(generator) $(toolkit)/linked test-packages ## run every test that this machine can run
	@rm -f $(ran)
	@$(MAKE) --keep-going --output-sync=target $(TESTS:%=pytest-%)
	@[ -e $(ran) ] || { echo 'error: no test was selected' >&2; exit 2; }

# It compiles both majors afresh, which is too slow for `make test` but too important for the matrix alone.
check-pip: ## install from a git URL with pip, and try both CUDA majors
	@$(MAKE) test-install MARKS=matrix PYTEST_ARGS='-k git_url'

test-packages: $(venv_made) | system-packages
	$(system) git zstd sqlite
	$(install_packages) test test-tools oracle

test-%: ## run one folder of tests/, as in `make test-real`
	@echo 'no tests in tests/$*; the folders are: $(test_folders)' >&2; exit 2

$(filter-out test-generator,$(test_folders:%=test-%)): package
$(test_folders:%=test-%): test-%: $(generator) $(toolkit)/linked test-packages
	$(quiet)$(test_environment) $(run_environment) $(call pytest,$*)

$(test_folders:%=pytest-%): pytest-%:
	$(call say,TEST,tests/$*) $(test_environment) $(run_environment) $(call pytest,$*) \
	    && mkdir -p $(dir $(ran)) && touch $(ran) $(if $(filtered),|| [ $$? = $(nothing_selected) ])

# The benchmark measures the build that `make wheel` ships.
bench: ## measure call overhead; BENCH_ARGS goes to the benchmark
	@$(MAKE) benchmark PLATFORM=$(if $(WHEEL),,$(wheel_platform))

benchmark: package $(toolkit)/linked test-packages
	$(test_environment) $(venv_python) tests/bench/run.py $(BENCH_ARGS)
