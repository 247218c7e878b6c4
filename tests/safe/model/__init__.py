"""A driver that keeps track of lifetimes, behind the stand-in libraries of tests/standin.

    tables        what each function creates, lends and destroys
    ledger        the resources, and the faults that their use can show
    contexts      each thread's stack of contexts
    queues        the order of queued work, which runs only when something waits for it
    captures      work given to a stream, queued or captured
    nodes         what a graph consists of
    graphs        nodes, child graphs, conditional bodies and clones
    executables   instantiation, updates and launches
    user_objects  their references and destructors
    pools         each device's pool, peer access on two devices, exports and imports
    mappings      virtual memory
    kernels       parameter sizes and arguments
    runtime       the runtime's calls as the driver's
    driver        puts them together, and lets a test fail or pause a call

It restates CUDA's documentation and measured behaviour, and owes nothing to cubind's rules.
"""
