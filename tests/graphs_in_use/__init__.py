"""Programs that use graphs through cubind.safe. The model of tests/safe and a GPU both run them.

work      each kind of node, and each way to add, capture and change it
foreign   another library, which calls the driver without cubind
backlogs  many buffers that are dropped behind a stream that does not advance
stock     the resources of a random program, with a canary in each allocation
plain_work  its launches and copies outside graphs, on temporaries and another library's arrays
program   a seeded random program
"""
