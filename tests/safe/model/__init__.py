"""A driver that keeps track of lifetimes, behind the stand-in libraries of tests/standin.

    tables      what each function creates, lends and destroys
    ledger      the resources, and the faults that their use can show
    contexts    each thread's stack of contexts
    captures    stream capture, as measured on a real driver
    pools       peer access on two devices, exports and imports
    kernels     parameter sizes, launches and host functions
    driver      puts them together, and lets a test fail or pause a call

It restates CUDA's documentation and measured behaviour, and owes nothing to cubind's rules.
"""
