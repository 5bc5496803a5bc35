"""Batches whose curves have local minima, to compare each curve with its lone fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import symfit
from benchmarks.families import FAMILIES, as_function

_PEAK = "a*exp(-(x-m)**2/(2*s**2))"
_HARD = {
    "wave on a trend": (
        "a*sin(w*x+p)+m*x+c",
        {"a": (1, 2), "w": (1, 12), "p": (-3, 3), "m": (0.3, 1), "c": (-1, 1)},
    ),
    "two waves": (
        "a*sin(w*x+p)+b*sin(v*x+q)",
        {"a": (1, 2), "w": (1, 3), "p": (-3, 3), "b": (0.2, 0.5), "v": (4, 12), "q": (-3, 3)},
    ),
    "narrow peak on a slope": (
        f"{_PEAK}+b*x+c",
        {"a": (1, 2), "m": (1, 9), "s": (0.1, 0.2), "b": (0.3, 1), "c": (-1, 1)},
    ),
    "faint peak": (f"{_PEAK}+c", {"a": (0, 0.6), "m": (1, 9), "s": (0.1, 1), "c": (0, 5)}),
    "two decays": (
        "a*exp(-j*x)+b*exp(-k*x)",
        {"a": (1, 3), "j": (0.1, 0.4), "b": (2, 5), "k": (1, 4)},
    ),
}


class Batch(NamedTuple):
    name: str
    formula: str
    x: Any
    curves: Any


def generate(count: int, seed: int, rows: int | None = None) -> Iterator[Batch]:
    """The noise differs between the curves of a batch by a factor of 30."""
    rng = np.random.default_rng(seed)
    for name, (formula, ranges) in (_HARD | FAMILIES).items():
        x = np.linspace(0.05, 10, rows or (60 if name in _HARD else 150))
        truth = [rng.uniform(*ends, (count, 1)) for ends in ranges.values()]
        clean = as_function(formula, ["x", *ranges])(x, *truth)
        size = 1.0 if name in _HARD else clean.std(axis=1, keepdims=True)
        noise = size * 10 ** rng.uniform(-2.2, -0.7, (count, 1))
        yield Batch(name, formula, x, clean + noise * rng.normal(size=clean.shape))


def matches(batch: Batch, **options: Any) -> tuple[Any, Any]:
    """Masks of the curves that reach their lone fit's error, and that have its status."""
    fits = symfit.fit_many(batch.formula, x=batch.x, y=batch.curves, **options)
    alone = [symfit.fit(batch.formula, x=batch.x, y=y, **options) for y in batch.curves]
    reached = fits.sse <= np.array([fit.sse for fit in alone]) * (1 + 1e-6)
    return reached, fits.status == [fit.status for fit in alone]
