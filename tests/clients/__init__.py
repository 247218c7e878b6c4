"""Other people's packages, run once on cuda.bindings and once under the switch.

Each uses_*.py is a pytest file that exercises one package. It names no part of cubind.
"""
