# Linters, for all hand-written code. Tests' input and reference files are data, not code.

c_files := $(sort $(shell find $(wildcard generator bindings tests) -name '*.[ch]' \
    -not -path '*/fixtures/*' -not -path '*/golden/*' -not -path '*/corpus/*'))
c_headers := $(filter %.h,$(c_files))
tidied := $(patsubst %.c,build/lint/%.ok,$(filter %.c,$(c_files)))
typed := setup.py $(wildcard scripts/*.py) $(wildcard bindings/examples)
generator_tidy_flags = $(generator_flags) -isystem $(llvm)/include
extension_tidy_flags = $$($(venv_python) scripts/extension.py $(staged) $(toolkit))

.PHONY: lint lint-c lint-python lint-tools format

lint: lint-c lint-python ## clang-format, clang-tidy, ruff and mypy

lint-tools: $(venv_made) | system-packages
	$(system) clang-format clang-tidy
	$(install_packages) lint

lint-c: $(tidied) | lint-tools
	$(call say,FORMAT,C) clang-format --dry-run --Werror $(c_files)

tidy = $(call say,TIDY,$<) mkdir -p $(@D); clang-tidy --quiet $< -- $1 $(warnings) > $@ 2>&1 \
    || { cat $@; exit 1; }

build/lint/generator/%.ok: generator/%.c $(c_headers) .clang-tidy | lint-tools
	$(call tidy,$(generator_tidy_flags))

build/lint/tests/generator/%.ok: tests/generator/%.c $(c_headers) .clang-tidy | lint-tools
	$(call tidy,$(generator_tidy_flags))

build/lint/%.ok: %.c $(c_headers) .clang-tidy | lint-tools $(staged).stamp
	$(call tidy,$(extension_tidy_flags))

# mypy reads the installed package, where the hand-written modules lie beside the generated stubs.
lint-python: package | lint-tools
	$(call say,RUFF,Python) $(venv)/bin/ruff check --quiet && $(venv)/bin/ruff format --quiet --diff
	$(call say,MYPY,Python) $(venv)/bin/mypy $(typed) && $(venv)/bin/mypy scripts/generator_wheel \
	    && $(venv)/bin/mypy -p cubind && $(venv)/bin/mypy -c "$$(cat bindings/_cubind_switch.py)"

format: lint-tools ## reformat the C and the Python
	clang-format -i $(c_files)
	$(venv)/bin/ruff check --quiet --select I --fix
	$(venv)/bin/ruff format --quiet
