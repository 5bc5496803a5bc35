"""Records that Python and compiled code share.

A record is one stretch of memory: its numbers, and then its arrays and inner records. It finds
those by their distance from itself, so a copy of its memory is a working record.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

# A NumPy array in Python, and a pointer in compiled code.
Floats: TypeAlias = Any
Integers: TypeAlias = Any
Pairs: TypeAlias = Any
Number: TypeAlias = Any  # a float or a pair, or a pointer to either

_NUMBERS: dict[str, Any] = {"int": ctypes.c_int64, "float": ctypes.c_double, "bool": ctypes.c_bool}
CACHE_LINE = 8  # in floats


class Room(NamedTuple):
    """An array in a record. Its shape is given by the names of sizes."""

    element: str  # float, int, pair, pointer; or aligned, for floats that start on a cache line
    shape: tuple[str, ...]


def room(element: str, *shape: str) -> Any:
    return Room(element, shape)


def inner(kind: type[Record]) -> Any:
    return kind


class Record(ctypes.Structure):
    kinds: ClassVar[dict[str, Any]]  # by member: the name of a number, a Room, or a Record class
    memory: Floats


Kind = TypeVar("Kind", bound=Record)


def record(declared: type[Kind]) -> type[Kind]:
    """Give a class a C layout from its annotations."""
    members = declared.__annotations__.items()
    declared.kinds = {name: vars(declared).get(name, kind) for name, kind in members}
    declared._fields_ = [
        (name, _NUMBERS[kind]) if isinstance(kind, str) else (f"{name}_offset", ctypes.c_int64)
        for name, kind in declared.kinds.items()
    ]
    return declared


def _shape(kind: Room, sizes: Mapping[str, int]) -> tuple[int, ...]:
    return (*(sizes[name] for name in kind.shape), *([2] if kind.element == "pair" else []))


def floats_in(kind: Any, sizes: Mapping[str, int]) -> int:
    """The memory that a record or one of its members takes, besides its place among the numbers."""
    if isinstance(kind, str):
        return 0
    if isinstance(kind, Room):
        return math.prod(_shape(kind, sizes)) + (CACHE_LINE if kind.element == "aligned" else 0)
    numbers = -(-ctypes.sizeof(kind) // 8)
    return numbers + sum(floats_in(member, sizes) for member in kind.kinds.values())


def allocate(kind: type[Kind], sizes: Mapping[str, int], memory: Floats = None) -> Kind:
    """A record of zeros, or the one that `memory` holds."""
    memory = np.zeros(floats_in(kind, sizes)) if memory is None else memory
    made, place = kind.from_buffer(memory), -(-ctypes.sizeof(kind) // 8)
    made.memory = memory
    for name, member in kind.kinds.items():
        if isinstance(member, str):
            continue
        part = memory[place : place + floats_in(member, sizes)]
        if not isinstance(member, Room):
            setattr(made, name, allocate(member, sizes, part))
        elif member.element != "aligned":
            part = part.view(np.int64) if member.element in ("int", "pointer") else part
            setattr(made, name, part.reshape(_shape(member, sizes)))
        setattr(made, f"{name}_offset", 8 * place)
        place += floats_in(member, sizes)
    return made
