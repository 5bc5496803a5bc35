"""Generated systems of differential equations, with data from SciPy's integrator."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.system_families import FAMILIES

_FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")}
_FUNCTIONS |= {"where": lambda test, a, b: a if test else b, "max": max, "min": min}


class Plain(NamedTuple):
    """A model as Python functions, read without symfit. Its responses are plain formulas."""

    states: list[str]
    origin: float
    rates: Callable[..., Any]  # of the time, the states, and then each parameter
    initial: Callable[..., Any]  # of each parameter
    observe: Callable[..., Any]  # as the rates, but for arrays

    def solved(
        self, times: Any, values: Any, tolerance: float = 1e-10, method: str = "LSODA"
    ) -> Any:
        """A row for each response."""
        distinct, places = np.unique(times, return_inverse=True)
        start = np.array(self.initial(*values), dtype=float)
        span, least = (self.origin, distinct[-1]), 1e-6 * tolerance * (abs(start).max() or 1.0)
        run = solve_ivp(
            self.rates,
            span,
            start,
            method,
            distinct,
            args=tuple(values),
            rtol=tolerance,
            atol=least,
        )
        return np.array(self.observe(distinct, run.y, *values))[:, places]


def plain(model: str, parameters: list[str], responses: list[str], library: Any = None) -> Plain:
    """The texts are the benchmarks' own, so they may be run."""
    sides = dict(re.fullmatch(r"\s*(.+?) = (.+)", line).groups() for line in model.split(";"))
    states = [match[1] for left in sides if (match := re.fullmatch(r"d(\w+)/dt", left))]
    origin = next(match[1] for left in sides if (match := re.fullmatch(r"\w+\((.+)\)", left)))
    defined = "".join(
        f"    {n} = {v}\n" for n, v in sides.items() if n.isidentifier() and n not in responses
    )
    head, scope = (
        f"(t, _y, {', '.join(parameters)}):\n    {', '.join(states)}, = _y\n",
        dict(library or _FUNCTIONS),
    )
    exec(
        f"def rates{head}{defined}    return [{', '.join(sides[f'd{s}/dt'] for s in states)}]\n"
        f"def observe{head}    return [{', '.join(sides.get(n, n) for n in responses)}]\n"
        f"def initial({', '.join(parameters)}):\n"
        f"    return [{', '.join(sides[f'{s}({origin})'] for s in states)}]\n",
        scope,
    )
    return Plain(states, float(origin), scope["rates"], scope["initial"], scope["observe"])


class Generated(NamedTuple):
    family: str
    model: str
    data: dict[str, Any]
    truth: dict[str, float]
    functions: Plain


def generate(name: str, seed: int) -> Generated:
    """Where every rate and time is marked, the unit of time is drawn too."""
    family, rng = FAMILIES[name], np.random.default_rng([seed, len(name)])
    unit = 10.0 ** rng.integers(-3, 5) if "/" in family.typical else 1.0
    truth = {}
    for key, value, mark in re.findall(r"(\w+)=([^\s/*]+)([/*]?)", family.typical):
        scale = {"/": 1 / unit, "*": unit, "": 1.0}[mark]
        truth[key] = float(value) * scale * float(np.exp(family.spread * rng.standard_normal()))
    responses, times = family.responses.split(), family.times * unit
    functions = plain(family.model, list(truth), responses)
    method = "DOP853" if "where" in family.model else "LSODA"  # which can stall at a switch
    curves = functions.solved(times, list(truth.values()), method=method)
    curves += family.noise * curves.std(axis=1, keepdims=True) * rng.standard_normal(curves.shape)
    return Generated(
        name, family.model, {"t": times} | dict(zip(responses, curves)), truth, functions
    )


def generated(seeds: range, words: list[str]) -> Iterator[Generated]:
    for name in FAMILIES:
        if all(word in name for word in words):
            yield from (generate(name, seed) for seed in seeds)
