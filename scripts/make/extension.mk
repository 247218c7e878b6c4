# Compiles the extension. package.mk runs this with `folder`, `extension` and `checks` set.

include scripts/make/recipes.mk
include $(folder)/settings.mk

objects := $(extension_sources:%.c=$(folder)/%.o)
compile := $(extension_compiler) $(extension_flags) $(checks) $(CFLAGS)
link := $(extension_compiler) $(extension_link_flags) $(checks) $(LDFLAGS) $(objects) $(extension_libraries)

.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: FORCE

$(extension): $(objects) $(folder)/link-command
	$(call say,LINK,$@) $(link) -o $@

$(folder)/compile-command: FORCE
	$(call remember,$(compile))

$(folder)/link-command: FORCE
	$(call remember,$(link))

# -MD, not -MMD: CUDA's and Python's headers count as system headers.
$(folder)/%.o: %.c $(folder)/compile-command
	@mkdir -p $(@D)
	$(call say,CC,$<) $(compile) -MD -MP -c $< -o $@

-include $(objects:.o=.d)
