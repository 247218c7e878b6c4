"""Ways to let go of many buffers while the launches that use them are still queued.

Each takes a stream that does not advance, and a function that gives work on a new buffer.
"""

from cubind.safe import driver as cu
from graphs_in_use import foreign
from graphs_in_use.work import graph_of

# More than CUDA has connections, and more than it queues callbacks before it blocks a launch.
REQUESTS = 100
# The driver queues callbacks of its own for each launch of a graph with user objects.
FOREIGN_REQUESTS = 10


def _serve(executable, node, stream, requests):
    for made in requests:
        made.set_in(executable, node)
        foreign.launch(executable, stream)


def drop_each_buffer(stream, new_work):
    graph, node = graph_of(new_work())
    _serve(cu.cuGraphInstantiate(graph, 0), node, stream, (new_work() for _ in range(REQUESTS)))


def drop_the_buffers_at_the_end(stream, new_work):
    graph, node = graph_of(new_work())
    _serve(cu.cuGraphInstantiate(graph, 0), node, stream, [new_work() for _ in range(REQUESTS)])


def update_another_librarys_executable(stream, new_work):
    graph, node = graph_of(new_work())
    executable = foreign.instantiate(graph)
    _serve(executable, node, stream, (new_work() for _ in range(FOREIGN_REQUESTS)))
    cu.cuGraphExecDestroy(executable)


def drop_each_executable(stream, new_work):
    for _ in range(REQUESTS):
        cu.cuGraphLaunch(cu.cuGraphInstantiate(graph_of(new_work())[0], 0), stream)


# Each with the number of launches that it queues.
BACKLOGS = [
    (drop_each_buffer, REQUESTS),
    (drop_the_buffers_at_the_end, REQUESTS),
    (update_another_librarys_executable, FOREIGN_REQUESTS),
    (drop_each_executable, REQUESTS),
]
