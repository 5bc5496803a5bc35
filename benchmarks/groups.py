"""Reading samples off a curve; and, as a program, how often the test between groups errs."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, stats

import symfit
from benchmarks.harness import Case, Entry

HILL = "low + (high-low)/(1 + (x/ic50)**h)"
_PEER_VALUES = 200
# Each group's number of rows, and its noise.
_DESIGNS = {
    "equal noise, 2 groups": [(12, 2), (12, 2)],
    "equal noise, 6 groups": [(10, 2)] * 6,
    "noise 1 : 2, the noisier group half as large": [(24, 1.5), (12, 3)],
    "noise 1 : 4, the noisier group half as large": [(24, 1), (12, 4)],
    "noise 1 : 4, the noisier group twice as large": [(12, 1), (24, 4)],
    "one of 6 groups 4 times as noisy": [(12, 1)] * 5 + [(12, 4)],
}


def _doses(count: int) -> Any:
    return np.geomspace(0.01, 100, count)


def _inversion(count: int) -> Case:
    rng, x = np.random.default_rng(0), _doses(24)
    fit = symfit.fit(HILL, x=x, y=100 / (1 + x**1.2) + rng.normal(0, 2, 24))
    values, (low, high, ic50, h) = rng.uniform(5, 95, count), fit.params.values()

    def miss(x: float, value: float) -> float:
        return low + (high - low) / (1 + (x / ic50) ** h) - value

    def peer() -> list[float]:
        return [optimize.brentq(miss, 0.01, 100, (value,)) for value in values[:_PEER_VALUES]]

    peers = {"SciPy brentq, no intervals": peer}
    return Case(lambda: fit.invert(values).x, peers, _PEER_VALUES / count)


def entries() -> Iterator[Entry]:
    for count in (1000, 1_000_000):
        yield Entry("invert samples, with intervals", "Python", count, partial(_inversion, count))


def rejections(design: list[tuple[int, float]], trials: int) -> Any:
    """The shares of trials with p < 0.05, with a pooled p < 0.05, and with weights."""
    rng, found = np.random.default_rng(0), []
    x = np.concatenate([_doses(size) for size, _ in design])
    sizes, noises = zip(*design)
    groups, noise = np.repeat(np.arange(len(design)), sizes), np.repeat(noises, sizes)
    for _ in range(trials):
        data = {"g": groups, "x": x, "y": 100 / (1 + x**1.2) + noise * rng.normal(size=len(x))}
        apart, together = (symfit.fit_many(HILL, data, by="g", shared=s) for s in ([], ["ic50"]))
        test, extra, dof = apart.test("ic50"), len(design) - 1, apart.dof.sum()
        pooled = (together.total_sse / apart.total_sse - 1) * dof / extra
        found.append([test.p < 0.05, stats.f.sf(pooled, extra, dof) < 0.05, test.is_weighted])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Groups with one IC50 | Rejected | If pooled | Weighted in |\n|---|--:|--:|--:|")
    for name, design in _DESIGNS.items():
        shares = rejections(design, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
