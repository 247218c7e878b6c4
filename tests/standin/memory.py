"""Reads, writes and invents C values, laid out as the compiler says.

A value is plain data: a number, `bytes` for text and byte arrays, a list for other arrays, and a
dict for a struct. A pointer is its address, or the text or list that it points at.
"""

import ctypes
import struct

from standin.shapes import NODE_ARMS, Role, matches, member_shape, upper_case

FLOAT_FORMATS = {4: "f", 8: "d"}
UNUSED_MEMBERS = "reserved* pad* _* asBytes nextResource customStorageInfo_out"


def is_byte(declared):
    return declared.kind == "void" or declared.kind == "int" and declared.name.endswith("char")


def is_string(declared):
    return declared.kind == "pointer" and declared.target.name == "char" and declared.target.const


def limits(declared):
    bits = 8 * declared.size
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if declared.signed else (0, 2**bits - 1)


def node_arms(declared):
    """Maps each node type to its union arm, if `declared` holds the parameters of any node."""
    if not {"CUgraphNodeParams", "cudaGraphNodeParams"} & set(declared.names):
        return {}
    values = declared.members["type"].type.values
    kinds = {upper_case(name).partition("_TYPE_")[2]: value for name, value in values.items()}
    return {kinds[kind]: arm for kind, arm in NODE_ARMS.items() if kind in kinds}


def read(declared, address, follow=True):
    """With `follow`, a struct's pointer members give their lists instead of their addresses."""
    if declared.kind == "record":
        return read_record(declared, address, follow)
    if declared.kind == "array":
        return read_items(declared.target, address, declared.length, follow)
    data = ctypes.string_at(address, declared.size)
    if declared.kind == "float":
        return struct.unpack(FLOAT_FORMATS[declared.size], data)[0]
    number = int.from_bytes(data, "little", signed=declared.signed)
    if is_string(declared):
        return ctypes.string_at(number) if number else None
    return number


def read_items(item, address, count, follow=True):
    if is_byte(item):
        return ctypes.string_at(address, count)
    return [read(item, address + index * item.size, follow) for index in range(count)]


def read_record(declared, address, follow):
    members = declared.members
    if arms := node_arms(declared):
        selected = ("type", arms.get(read(members["type"].type, address)))
        members = {name: member for name, member in members.items() if name in selected}
    values = {name: read(at.type, address + at.offset, follow) for name, at in members.items()}
    for name, member in members.items():
        shape = member_shape(name, member.type)
        if follow and shape.count:
            count = shape.length(values) if values[name] else 0
            values[name] = read_items(member.type.target, values[name], count)
    return values


def write(declared, address, value, arena):
    """What a pointer points at is allocated in `arena`, a list that keeps it alive."""
    if declared.kind == "record":
        for name, inner in value.items():
            member = declared.members[name]
            write(member.type, address + member.offset, inner, arena)
    elif declared.kind == "array":
        write_items(declared.target, address, value, arena)
    elif declared.kind == "float":
        ctypes.memmove(address, struct.pack(FLOAT_FORMATS[declared.size], value), declared.size)
    else:
        if isinstance(value, bytes | list):
            value = allocate(declared.target, value, arena)
        data = (value or 0).to_bytes(declared.size, "little", signed=declared.signed)
        ctypes.memmove(address, data, declared.size)


def write_items(item, address, values, arena):
    if isinstance(values, bytes):
        ctypes.memmove(address, values, len(values))
        return
    for index, value in enumerate(values):
        write(item, address + index * item.size, value, arena)


def allocate(item, values, arena):
    block = ctypes.create_string_buffer(item.size * len(values) + 1)
    arena.append(block)
    write_items(item, ctypes.addressof(block), values, arena)
    return ctypes.addressof(block)


def invent(declared, random, length):
    """A value that uses the type's whole width and sign. Lists get `length` items."""
    if declared.kind == "record":
        return invent_record(declared, random, length)
    if declared.kind == "array":
        return invent_items(declared.target, random, declared.length, length)
    if declared.kind == "enum":
        return random.choice(sorted(declared.values.values()))
    if declared.kind == "float":
        return random.randrange(1, 4096) / 8
    if declared.name in ("bool", "enumerator"):
        return 1
    if is_string(declared):
        return b"text%d" % random.randrange(10**6)
    if declared.kind != "int":
        return 0x7F00_0000_0000 + 256 * random.randrange(1, 2**24)
    least, most = limits(declared)
    if declared.name == "EGLint":  # cuda.bindings takes it for unsigned
        return random.randint(1, most)
    return random.randint(least, -2) if declared.signed else random.randint(most // 2 + 1, most - 1)


def invent_items(item, random, count, length):
    if is_byte(item):
        return bytes(random.randrange(1, 256) for _ in range(count))
    return [invent(item, random, length) for _ in range(count)]


def invent_record(declared, random, length):
    """Fills every member in use; of members that overlap, the first."""
    if arms := node_arms(declared):
        kind, arm = random.choice(list(arms.items()))
        return {"type": kind, arm: invent(declared.members[arm].type, random, length)}
    values, end = {}, 0
    for name, member in declared.members.items():
        unused = matches(UNUSED_MEMBERS, name) and len(declared.members) > 1
        role = member_shape(name, member.type).role
        if member.offset >= end and not unused and role is not Role.KERNEL_ARGUMENTS:
            values[name] = invent(member.type, random, length)
            end = member.offset + member.type.size
    for name in list(values):
        member = declared.members[name]
        shape = member_shape(name, member.type)
        values |= dict.fromkeys(shape.count_names, length)
        if shape.role is Role.OUT:
            del values[name]
        elif shape.count:
            values[name] = invent_items(member.type.target, random, shape.length(values), length)
    return values


def contains(actual, expected):
    """Equality, except that an expected struct may leave members out."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(name in actual and contains(actual[name], expected[name]) for name in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(actual) == len(expected) and all(map(contains, actual, expected))
    return actual == expected
