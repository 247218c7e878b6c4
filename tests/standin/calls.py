"""One call to a stand-in: what it received, and the outputs that it is given."""

import ctypes
from random import Random

from standin import memory
from standin.selectors import ADDRESS, PATH, selected_type
from standin.shapes import Role, matches, shapes

LENT_ITEMS = 2  # in a list that the driver owns
POISON = 0xA5

# Functions whose answer sizes the buffer of another call.
SIZE_QUERIES = "nvrtcGet*IRSize nvrtcGet[PC][TU]*Size nvrtcGet*LogSize nvrtcGetNVVMSize"
SIZE_QUERIES += " nvrtcGetNumSupportedArchs nvJitLinkGet*Size"
TEXT_OUTPUTS = "cuDeviceGet*.name *.pciBusId *.log *.ptx *.buffer"


class Call:
    """
    symbol, function: what was reached.
    gil_held: whether the calling thread held the GIL (on free-threaded Python, was attached).
    words: each argument as C passed it, so a pointer is an address.
    inputs: each input's value, with pointers followed, as it was on entry.
    outputs: the value that each output was given.
    """

    def __init__(self, symbol, function, slots, gil_held, arena, reported):
        self.symbol, self.function, self.gil_held = symbol, function, gil_held
        self.shapes, self.arena, self.outputs = shapes(function), arena, {}
        self.reported = reported
        self.words = {
            name: memory.read(ADDRESS if declared.kind == "pointer" else declared, slots[index])
            for index, (name, declared) in enumerate(function.parameters.items())
        }
        self.inputs = self.read_inputs()

    def __repr__(self):
        return f"{self.symbol}({self.inputs})"

    def read_inputs(self):
        """Reads the inputs as they are now."""
        values = {}
        # Counts and selectors come before what depends on them.
        for name, shape in sorted(self.shapes.items(), key=lambda item: dependence(item[1])):
            if shape.role not in (Role.OUT, Role.FILL):
                values[name] = self.read_input(name, shape, values)
        return values

    def read_input(self, name, shape, values):
        word, item = self.words[name], self.function.parameters[name].target
        if shape.role is Role.IN_PLACE:
            return memory.read(item, word) if word else None
        if shape.role is Role.TEXT:
            return ctypes.string_at(word) if word else None
        if shape.count:
            return memory.read_items(item, word, shape.length(values) if word else 0)
        if shape.role not in (Role.IN, Role.UPDATE, Role.INOUT):
            return word
        if shape.selector:
            item = selected_type(self.function, shape, values[shape.selector])
        if item is PATH and word:
            return ctypes.string_at(word, values["size"]).partition(b"\0")[0]
        return memory.read(item, word) if word and item else None

    def output_slots(self, name):
        """Gives (type, address, count or None) for each place that an output is written to."""
        shape, word = self.shapes[name], self.words[name]
        count = shape.length(self.inputs, self.reported)
        if not shape.selector:
            item = self.function.parameters[name].target
            item = ADDRESS if item.kind == "void" and count is None else item
            return [(item, word, count)] if word else []
        keys, addresses = [self.inputs[shape.selector]], [word]
        if count is not None:
            keys, addresses = keys[0], memory.read_items(ADDRESS, word, count)
        found = [selected_type(self.function, shape, key) for key in keys]
        return [(item, at, None) for item, at in zip(found, addresses, strict=True) if item]

    def give(self, **outputs):
        """Writes outputs, by parameter name."""
        for name, value in outputs.items():
            self.outputs[name] = value
            shape = self.shapes[name]
            values = value if shape.selector and shape.count else [value]
            for (item, address, count), one in zip(self.output_slots(name), values, strict=False):
                store = memory.write if count is None else memory.write_items
                store(item, address, one, self.arena)

    def answer(self):
        """Gives every output a value, which depends only on the function and its inputs."""
        for name, shape in self.shapes.items():
            if shape.role not in (Role.OUT, Role.FILL, Role.INOUT):
                continue
            random = Random(f"{self.function.name}.{name}")
            values = [self.invent(name, random, *slot) for slot in self.output_slots(name)]
            if shape.selector and shape.count:
                self.give(**{name: values})
            elif values:
                self.give(**{name: values[0]})
            elif shape.count:
                self.outputs[name] = []
        if "GraphAddNode" in self.function.name:
            self.lend_conditional_graphs()

    def lend_conditional_graphs(self):
        if conditional := (self.inputs.get("nodeParams") or {}).get("conditional"):
            graphs = [16 * (index + 1) for index in range(conditional["size"])]
            params = self.function.parameters["nodeParams"].target
            value = {"conditional": {"phGraph_out": graphs}}
            memory.write(params, self.words["nodeParams"], value, self.arena)

    def invent(self, name, random, item, _address, count):
        function = self.function.name.replace("cuda", "cu", 1)
        if item is PATH:
            return b"core.%06d\0" % random.randrange(10**6)
        if matches(TEXT_OUTPUTS, f"{function}.{name}") and count:
            text = b"stand-in text " * count
            return text[: count - 1 if self.shapes[name].role is Role.FILL else count // 2] + b"\0"
        if (
            name == "active"
        ):  # or the bindings would retain that primary context to learn its handle
            return 0
        if name == "pCudaDevices":  # cuda.bindings takes them for unsigned
            return list(range(count))
        if count is not None:
            return memory.invent_items(item, random, count, LENT_ITEMS)
        if matches(SIZE_QUERIES, function) and "Heap" not in function:
            return self.reported
        if function.startswith("cuStreamGetCaptureInfo"):
            return self.invent_capture_info(name, random, item)
        if name == "size" and function.startswith("cuCoredump"):
            return selected_type(self.function, self.shapes["value"], self.inputs["attrib"]).size
        if name == "size" and function == "cuLogsDumpToMemory":
            return max(0, self.inputs[name] - 1)
        if any(name in other.count_names for other in self.shapes.values()):
            return self.inputs[name]
        value = memory.invent(item, random, LENT_ITEMS)
        if isinstance(value, dict) and "conditional" in value:
            value["conditional"]["phGraph_out"] = [16 * (n + 1) for n in range(LENT_ITEMS)]
        return value

    def invent_capture_info(self, name, random, item):
        # The bindings ask for the status and the graph themselves, and are told of no capture.
        if name == "captureStatus_out":
            return int(bool(self.words.get("dependencies_out")))
        if name == "numDependencies_out":
            return LENT_ITEMS
        if item.kind == "pointer":
            return memory.invent_items(item.target, random, LENT_ITEMS, LENT_ITEMS)
        return memory.invent(item, random, LENT_ITEMS)

    def poison(self):
        """Fills the outputs with bytes that make wild pointers, huge counts and endless text."""
        for name, shape in self.shapes.items():
            if shape.role in (Role.OUT, Role.INOUT):
                for item, address, count in self.output_slots(name):
                    ctypes.memset(address, POISON, item.size * (1 if count is None else count))


def dependence(shape):
    return bool(shape.count) + bool(shape.selector)
