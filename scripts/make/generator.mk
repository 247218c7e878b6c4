# cubind-gen, and generated/.

generator_sources := $(sort $(shell find generator -name '*.c'))
generated_objects := $(generator_folder)/embedded.o $(generator_folder)/history.o
generator_objects := $(generator_sources:%.c=$(generator_folder)/%.o) $(generated_objects)
version := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' bindings/cubind/__init__.py)
generator_flags := -std=c11 -O2 -Igenerator -D_XOPEN_SOURCE=700 -DCUBIND_VERSION=\"$(version)\"
# A link to libclang's prefix, which is not known until system-packages has run.
llvm := $(generator_folder)/llvm
llvm_prefix = $(shell readlink -f $(llvm))
libclang_place = -DLIBCLANG_FOLDER='"$(llvm_prefix)/lib"'
libclang_flags = -isystem $(llvm)/include $(libclang_place)
compile_generator = $(CC) $(generator_flags) $(warnings) $(sanitizer_flags) $(CFLAGS)
link_generator = $(CC) $(sanitizer_flags) $(LDFLAGS) $(generator_objects) -ldl

# What `generate --library` copies into a user's project.
copied := $(shell find bindings/core bindings/safe -name '*.[ch]') $(addprefix bindings/cubind/,\
    _bridge.py _failures.py _foreign.py _int_handle.py _libraries.py _long_list.py \
    _native.pyi _typing.pyi safe/_layer.py safe/_layer.pyi)
embedded := $(wildcard templates/*.m4) $(copied) \
    $(shell find generator -name '*.rules' -o -path 'generator/libraries/*.h')

.PHONY: generator generate check-generated bump pin-wheels install

generator: $(generator) ## build cubind-gen

$(generator_folder)/compile-command: FORCE | system-packages
	$(call remember,$(compile_generator) $(llvm_prefix))

$(generator_folder)/link-command: FORCE | system-packages
	$(call remember,$(link_generator))

$(generated_objects:.o=.c): FORCE
	$(quiet)$(PYTHON) scripts/embed.py $@ $(if $(filter %/embedded.c,$@),$(embedded))

$(generated_objects): %.o: %.c $(generator_folder)/compile-command
	$(call say,CC,$<) $(compile_generator) -MMD -MP -c $< -o $@

$(generator_folder)/%.o: %.c $(generator_folder)/compile-command
	@mkdir -p $(@D)
	$(call say,CC,$<) $(compile_generator) $(if $(filter generator/parse/%,$<),$(libclang_flags)) \
	    -MMD -MP -c $< -o $@

$(generator): $(generator_objects) $(generator_folder)/link-command
	$(call say,LINK,$@) $(link_generator) -o $@

-include $(generator_objects:.o=.d)

# The generator carries the manifests. If one changes, it is relinked before it writes the bindings.
generate: $(generator) $(venv_made) ## rewrite generated/; ALL=1 includes every release's manifest
	$(quiet)$(venv_python) scripts/generated.py manifests $(generator) generated $(ALL)
	@$(MAKE) generator
	$(quiet)$(venv_python) scripts/generated.py update $(generator) generated

check-generated: $(generator) $(venv_made) ## fail with a diff if generated/ is not what the generator makes
	$(quiet)$(venv_python) scripts/generated.py check $(generator) generated $(ALL)

bump: $(generator) $(venv_made) ## RELEASE=13.N: report on that release, regenerate and pin it
	$(quiet)$(venv_python) scripts/bump.py $(generator) $(call quote,$(RELEASE))
	@$(MAKE) generate

pin-wheels: $(venv_made) ## record the versions of a new library's wheels, for every release
	$(quiet)$(venv_python) scripts/toolkit.py --pin

install: $(generator) ## install cubind-gen under PREFIX
	install -D -m 755 $(generator) $(call quote,$(DESTDIR)$(PREFIX)/bin/cubind-gen)
