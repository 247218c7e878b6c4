# Helpers for recipes.

quote = '$(subst ','\'',$1)'
# $(call say,VERB,FILE) starts a recipe line: it prints those two words in place of the command.
say = $(if $(V),,@printf '  %-7s %s\n' $1 $2;)
quiet := $(if $(V),,@)
# $(call remember,TEXT) is a recipe that touches its target only when TEXT has changed.
remember = @mkdir -p $(@D); echo $(call quote,$1) | cmp -s - $@ || echo $(call quote,$1) > $@

# $(call each,WORDS,ARGUMENTS) runs make once for each $$word, and fails at the end if any run did.
each = +@failed=; for word in $1; do echo "== make" $2; $(MAKE) $2 || failed="$$failed $$word"; done; \
    [ -z "$$failed" ] || { echo "$@ failed:$$failed" >&2; exit 1; }

# $(call from_conda,SPECIFICATION) is a recipe for build/conda/NAME/FOLDER/FILE.
from_conda = @command -v micromamba > /dev/null \
        || { echo 'error: $@ comes from conda-forge: install micromamba' >&2; exit 2; }; \
    echo '  CONDA   $1'; \
    micromamba create --quiet --yes --override-channels --channel conda-forge \
        --prefix "$$PWD/$(dir $(@D))" $1
