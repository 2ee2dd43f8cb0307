"""A DNG's opcode lists: corrections that its reader is to apply. They are big-endian in any file."""

import struct
from typing import NamedTuple

FIX_CONSTANT, FIX_LIST, MAP_POLYNOMIAL = 4, 5, 8


class Opcode(NamedTuple):
    kind: int
    header: bytes
    parameters: bytes


def split(data: bytes) -> list[Opcode]:
    opcodes, start = [], 4
    for _ in range(int.from_bytes(data[:4])):
        kind, size = struct.unpack_from(">I8xI", data, start)
        opcodes.append(Opcode(kind, data[start : start + 16], data[start + 16 : start + 16 + size]))
        start += 16 + size
    return opcodes


def join(opcodes: list[Opcode]) -> bytes:
    return len(opcodes).to_bytes(4) + b"".join(each.header + each.parameters for each in opcodes)


def bad_pixel_marks(data: bytes) -> list[int]:
    """The stored values that stand for a photosite with no reading."""
    return [int.from_bytes(each.parameters[:4]) for each in split(data) if each.kind == FIX_CONSTANT]


def needs_stored_values(data: bytes) -> bool:
    """Whether a first list, which acts before any scaling, would go wrong on scaled values."""
    return any(bad_pixel_marks(data)) or any(
        each.kind not in (FIX_CONSTANT, FIX_LIST) for each in split(data)
    )
