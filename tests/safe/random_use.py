"""Threads that create, share, close and drop resources at random, while driver calls fail."""

import gc
import sysconfig
import threading
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from random import Random

import cubind
from cubind import safe
from cubind.safe import driver as cu
from model.captures import GLOBAL
from model.ledger import STATUS
from recipes import OWNED, RECIPES, SIZE, export_data, is_context, make, new_context, safe_function
from standin.recorder import PATIENCE
from standin.twins import on_a_twin

THREADS, SLOTS, FAILURE_RATE, PROGRESS_RATE = 4, 24, 0.03, 0.01

# A failure of these would rightly end in a leak, and a leak must be able to fail the test.
RELIABLE = (
    "cuCtxGet",
    "cuCtxPush",
    "cuCtxPop",
    "cuThread",
    "cuStreamGetCapt",
    "cuStreamGetCtx",
    "cuStreamIsCapturing",
    "cuStreamSynchronize",
    "cuStreamEndCapture",
    "cuUserObject",
    "cuGraphExecDestroy",
    "cuGraphRetainUserObject",
    "cuGraphReleaseUserObject",
)
# A range can be mapped, and an endpoint id used, only once.
USED_ONCE = ("cuMemAddressReserve", "cuLogicalEndpointIdReserve")
NAMES = [name for name in RECIPES if not is_context(name)]
WITH_PARENTS = [name for name in NAMES if RECIPES[name].parents]


def thread_in(model):
    """Gives the thread's stack of contexts and its capture mode, which change in place."""

    def prepare():
        model.enter_context()
        model.captures.mode.value = GLOBAL
        return model.contexts.stack, vars(model.captures.mode)

    has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")
    return nullcontext(prepare()) if has_gil else on_a_twin(model.standin, prepare)


class World:
    """What the threads share. names: for the id of an owner in a slot, its recipe."""

    def __init__(self, model):
        self.model, self.slots, self.contexts = model, [None] * SLOTS, []
        self.pool, self.exports = (
            make("cuMemPoolImportFromShareableHandle"),
            [export_data() for _ in "ab"],
        )
        self.graph_lock = threading.Lock()  # CUDA's graphs are not for two threads at once
        self.names, self.done = {}, []
        self.end = threading.Barrier(THREADS, timeout=PATIENCE)


class User:
    def __init__(self, world, seed):
        self.world, self.random, self.slots = world, Random(seed), world.slots
        self.stream = cu.cuStreamCreate(1)  # only this thread captures on it
        self.structs = []

    def run(self, steps):
        with thread_in(self.world.model) as (stack, mode):
            for action in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=steps):
                with suppress(cubind.CUDAError, cubind.ClosedError, LookupError):
                    action(self)
                    self.world.done.append(action.__name__)
                assert (stack, mode["value"]) == ([self.world.model.context], GLOBAL)
            self.world.end.wait()  # until then, the others may hand drops back to this thread

    def put(self, name, owner):
        self.world.names[id(owner)] = name
        self.slots[self.random.randrange(SLOTS)] = owner

    def pick(self, *names):
        found = [(self.world.names[id(owner)], owner) for owner in self.slots[:] if owner]
        return self.random.choice([pair for pair in found if not names or pair[0] in names])

    def some(self, name):
        if name not in USED_ONCE:
            with suppress(IndexError):
                return self.pick(name)[1]
        made = self.build(name)
        if name not in USED_ONCE and not is_context(name):
            self.put(name, made)
        return made

    def build(self, name):
        if is_context(name):
            self.world.contexts.append(context := make(name))
            return context
        parents = [self.some(parent) for parent in RECIPES[name].parents]
        with self.world.graph_lock if "Graph" in name else nullcontext():
            return make(name, *parents)

    def memory(self):
        return self.pick("cuMemAlloc", "cuMemAllocAsync", "cuMemPoolImportPointer")[1]

    def create(self):
        name = self.random.choice(self.random.choice([NAMES, WITH_PARENTS, ["cuMemAlloc"]]))
        self.put(name, self.build(name))

    def create_context(self):
        retains = self.random.random() < 0.5
        self.world.contexts.append(cu.cuDevicePrimaryCtxRetain(1) if retains else new_context())

    def create_in_another_context(self):
        chosen = self.random.choice(self.world.contexts)
        with safe.borrow(chosen) as context:
            cu.cuCtxPushCurrent(context)
            try:
                self.create()
            finally:
                cu.cuCtxPopCurrent()

    def close_context(self):
        self.random.choice(self.world.contexts[-4:]).close()

    def allocate_on_own_stream(self):
        self.put("cuMemAllocAsync", cu.cuMemAllocAsync(SIZE, self.stream))

    def import_memory(self):
        exported = self.random.choice(self.world.exports)
        self.put("cuMemPoolImportPointer", cu.cuMemPoolImportPointer(self.world.pool, exported))

    def share(self):
        name, owner = self.pick()
        self.put(name, self.random.choice([safe.borrow, lambda same: same])(owner))

    def put_in_struct(self):
        self.structs[:-2] = []
        copy = cu.CUDA_MEMCPY2D(srcDevice=self.memory(), dstDevice=self.memory())
        copy.srcMemoryType = copy.dstMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
        self.structs.append(copy)

    def use(self):
        cu.cuMemsetD8Async(self.memory(), 0, 1, self.some("cuStreamCreate"))

    def launch_on_temporaries(self):
        stream, other = self.some("cuStreamCreate"), self.some("cuStreamCreate")
        temporary = cu.cuMemAllocAsync(SIZE, other)
        cu.cuMemcpyDtoDAsync(temporary, self.memory(), 1, stream)
        cu.cuMemcpyHtoDAsync(temporary, cu.cuMemAllocHost(1), self.stream)

    def use_struct(self):
        cu.cuMemcpy2D(self.random.choice(self.structs))

    def add_node_and_instantiate(self):
        graph, fill = self.some("cuGraphCreate"), cu.CUDA_MEMSET_NODE_PARAMS(dst=self.memory())
        with self.world.graph_lock:
            cu.cuGraphAddMemsetNode(graph, [], fill, 0)
            self.put("cuGraphInstantiate", cu.cuGraphInstantiate(graph, 0))

    def capture(self):
        with safe.capture(self.stream, GLOBAL) as recording:
            fork = recording.fork()
            cu.cuMemsetD8Async(self.memory(), 0, 1, fork)
            self.drop()
            recording.join(fork)
        self.put("cuGraphCreate", recording.graph)

    def close(self):
        self.pick()[1].close()

    def destroy_by_function(self):
        name, owner = self.pick(*OWNED)
        safe_function(OWNED[name].destroy)(*OWNED[name].also(owner))

    def drop(self):
        self.slots[self.random.randrange(SLOTS)] = None

    def drop_in_cycle(self):
        index = self.random.randrange(SLOTS)
        cycle, self.slots[index] = [self.slots[index]], None
        cycle.append(cycle)

    def collect(self):
        gc.collect(0)


WEIGHTS = {
    User.create: 8,
    User.create_context: 1,
    User.create_in_another_context: 4,
    User.close_context: 1,
    User.allocate_on_own_stream: 2,
    User.import_memory: 2,
    User.share: 3,
    User.put_in_struct: 2,
    User.use: 4,
    User.launch_on_temporaries: 3,
    User.use_struct: 2,
    User.add_node_and_instantiate: 2,
    User.capture: 2,
    User.close: 3,
    User.destroy_by_function: 2,
    User.drop: 2,
    User.drop_in_cycle: 2,
    User.collect: 1,
}


def use_at_random(model, seed, steps=250):
    """Gives the faults that the model saw, what is left, and how often each thing happened."""
    world, dice = World(model), Random(seed)

    def sabotage(call):
        if dice.random() < PROGRESS_RATE:
            model.queues.run_all()
        if not call.function.name.startswith(RELIABLE) and dice.random() < FAILURE_RATE:
            world.done.append("injected failure")
            return STATUS["CUDA_ERROR_OUT_OF_MEMORY"]
        return None

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        users = [User(world, f"{seed}.{number}") for number in range(THREADS)]
        sound, model.sabotage = model.sabotage, sabotage
        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(lambda user: user.run(steps), users))
        model.sabotage = sound
        for owner in (*world.contexts, world.pool):
            owner.close()
        users.clear()
        world.slots.clear()
        gc.collect()
        for _ in range(3):  # a release can queue a free, or uncover the next
            model.finish()
            cu.cuInit(0)  # runs what was held back
    messages = [str(each.message) for each in caught if each.category is cubind.CUDAWarning]
    assert all(text.endswith("(2)") for text in messages), messages
    return (
        model.ledger.faults,
        model.ledger.left(),
        Counter(world.done + ["warning"] * len(messages)),
    )
