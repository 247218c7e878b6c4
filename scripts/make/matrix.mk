# The slow checks. Each part is a target of its own.
