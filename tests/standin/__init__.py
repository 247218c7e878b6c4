"""Stand-ins for libcuda, libnvrtc and libnvJitLink, built from the headers under CUBIND_TOOLKIT.

Nothing here uses the generator or its rules, so the tests have a second opinion.

    toolchain   runs the C compiler on the toolkit, and names the cache folder
    headers     the declarations, as the preprocessor and the compiler see them
    shapes      what each pointer parameter and member points at
    selectors   the C type behind a `void *` whose type an enumerator chooses
    memory      reads, writes and invents C values
    libraries   builds the shared libraries: one stub per symbol, each entering core.c
    calls       one call: its arguments, and the outputs that the stand-in gives it
    recorder    loads the libraries, records calls and lets a test steer them
    plain       simpler stand-ins, with no tables, for every further library

A pass on a stand-in shows what the bindings send and how they treat a reply. It says nothing
about a GPU.
"""
