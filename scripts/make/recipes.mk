# Helpers for recipes.

quote = '$(subst ','\'',$1)'
# $(call say,VERB,FILE) starts a recipe line: it prints those two words in place of the command.
say = $(if $(V),,@printf '  %-7s %s\n' $1 $2;)
quiet := $(if $(V),,@)
# $(call remember,TEXT) is a recipe that touches its target only when TEXT has changed.
remember = @mkdir -p $(@D); echo $(call quote,$1) | cmp -s - $@ || echo $(call quote,$1) > $@
