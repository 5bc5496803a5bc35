"""The outside problems with known answers, and how a fit of one is judged."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parents[2] / "shared" / "reference"


def problems(*folders: str) -> list[dict[str, Any]]:
    """Each with its `path` and its `data` added. None, where the folder is absent."""
    found = []
    for folder in folders if FOLDER.is_dir() else ():
        for problem in json.loads((FOLDER / folder / "problems.json").read_text()):
            path = FOLDER / folder / f"{problem['name']}.csv"
            table = np.genfromtxt(path, delimiter=",", names=True)
            data = {name: table[name].copy() for name in table.dtype.names or ()}
            found.append(problem | {"path": path, "data": data, "folder": folder})
    return found


def response_name(problem: dict[str, Any]) -> str:
    left, equals, _ = problem["model"].partition("=")
    return left.strip().removeprefix("log(").removesuffix(")") if equals else "y"


def digits(values: dict[str, float], certified: dict[str, float]) -> float:
    """The worst over the parameters; absolute where the certified value is 0."""
    errors = [abs(values[name] - true) / (abs(true) or 1) for name, true in certified.items()]
    return min(-math.log10(max(error, 1e-16)) if error == error else 0 for error in errors)


def is_solved(sse: float, reference: float, response: Any) -> bool:
    return bool(sse <= reference * (1 + 1e-6) + 1e-18 * np.sum(response**2))
