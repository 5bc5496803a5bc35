"""The files of templates/math, run on NumPy arrays.

They hold no branch, so they need only NumPy in the place of their elementary parts. That way a
function that NumPy lacks is written once, for generated code and for the interpreter.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from symfit.files import TEMPLATES

# A piece makes hundreds of temporary arrays. At this length they stay in the processor's cache.
_BLOCK = 4096
_SPLITTER = 2.0**27 + 1


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _product_low(a: Any, b: Any) -> Any:
    """Dekker's, since NumPy has no fused multiply-add: halves of 26 bits multiply exactly."""
    a_high, b_high = (x * _SPLITTER - (x * _SPLITTER - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


# By the name under which a piece is called, which is that of its file but for an underscore.
_ELEMENTARY: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "power": np.power,
    "_fabs": np.abs,
    "_fma": lambda a, b, c: a * b + c,
    "_polynomial": _polynomial,
    "_product_low": _product_low,
    "_round": np.rint,
    "_select": np.where,
    "_sin_cos": lambda x: (np.sin(x), np.cos(x)),
}


def source_of(name: str) -> tuple[list[str], str]:
    """The pieces that one needs, and its own text."""
    needs, source = (TEMPLATES / "math" / f"{name}.py.jinja").read_text("utf-8").split("\n", 1)
    return re.findall(r"\w+", needs)[1:], source


@cache
def definitions_of(name: str) -> dict[str, Any]:
    """All that a piece and those it needs define."""
    needs, source = source_of(name)
    library = SimpleNamespace(**vars(math) | {"copysign": np.copysign, "sqrt": np.sqrt})
    found = {"np": np, "math": library, "exact": lambda function: function, **_ELEMENTARY}
    for need in needs:
        if need not in found and f"_{need}" not in found:
            found |= definitions_of(need)
    exec(compile(f"\n{source}", f"<{name}>", "exec"), found)
    return found


def on_arrays(piece: str, name: str = "", part: int | None = None) -> Callable[..., Any]:
    """A piece's function, or one part of its result, which broadcasts as NumPy's own do."""

    def run(*arrays: Any) -> Any:
        result = definitions_of(piece)[name or piece](*arrays)
        return result if part is None else result[part]

    @np.errstate(all="ignore")  # both sides of each choice are computed
    def evaluate(*args: Any) -> Any:
        arrays = [np.asarray(arg, dtype=float) for arg in args]
        rows = np.broadcast(*arrays)
        if rows.size <= _BLOCK:
            return run(*arrays)[()]
        flat = [np.broadcast_to(array, rows.shape).ravel() for array in arrays]
        blocks = ([array[at : at + _BLOCK] for array in flat] for at in range(0, rows.size, _BLOCK))
        return np.concatenate([run(*block) for block in blocks]).reshape(rows.shape)

    return evaluate
