# `make help` lists the targets and options.

PYTHON ?= python3
PREFIX ?= /usr/local
export CC LIBCLANG

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-print-directory
ifeq ($(MAKELEVEL)$(filter clean distclean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

include scripts/make/recipes.mk
include scripts/make/settings.mk
include scripts/make/setup.mk
include scripts/make/generator.mk
include scripts/make/package.mk
include scripts/make/distributions.mk
include scripts/make/test.mk
include scripts/make/lint.mk
include scripts/make/matrix.mk
include scripts/make/platforms.mk

.PHONY: all help clean distclean FORCE

all: package ## set up, generate, compile, install into .venv and run an example
	$(run_environment) $(venv_python) bindings/examples/vector_add.py

clean: ## remove what was built, but keep the downloads, .venv and an editable install
	rm -rf dist $(filter-out build/cache build/__editable__%,$(wildcard build/*))

distclean: ## remove all that make created
	rm -rf dist build .venv

help:
	@sed -n 's/^\([a-z0-9%-]*\):.* ## /\1|/p' $(MAKEFILE_LIST) \
	    | while IFS='|' read -r target text; do printf '  %-24s %s\n' "$$target" "$$text"; done
	@echo; sed -n 's/^#: /  /p' scripts/make/settings.mk
