"""Reading samples off a curve; and, as a program, how often the test between groups errs."""

from __future__ import annotations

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
# By parameter: the formula, and the true curve at some doses.
_MODELS = {
    "m": ("m*log(x) + b", lambda x: 10 * np.log(x)),
    "ic50": (HILL, lambda x: 100 / (1 + x**1.2)),
}
# The parameter that is tested, the trials, and each group's number of rows and noise.
_DESIGNS = {
    "slope; equal noise": ("m", 2000, [(12, 2), (12, 2)]),
    "slope; equal noise in 6 groups": ("m", 2000, [(10, 2)] * 6),
    "slope; a group of 12 twice as noisy as one of 24": ("m", 2000, [(24, 1.5), (12, 3)]),
    "slope; a group of 8 four times as noisy as one of 24": ("m", 2000, [(24, 1), (8, 4)]),
    "slope; one of 6 groups four times as noisy": ("m", 2000, [(12, 1)] * 5 + [(12, 4)]),
    "IC50; equal noise": ("ic50", 400, [(12, 2), (12, 2)]),
    "IC50; a group of 12 four times as noisy as one of 24": ("ic50", 400, [(24, 1), (12, 4)]),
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


def rejections(name: str, trials: int, design: list[tuple[int, float]]) -> Any:
    """The shares of trials with p < 0.05, with a pooled p < 0.05, and with weights."""
    rng, (formula, truth), found = np.random.default_rng(0), _MODELS[name], []
    (sizes, noises), extra = zip(*design), len(design) - 1
    x = np.concatenate(list(map(_doses, sizes)))
    groups, noise = np.repeat(np.arange(len(design)), sizes), np.repeat(noises, sizes)
    for _ in range(trials):
        data = {"g": groups, "x": x, "y": truth(x) + noise * rng.normal(size=len(x))}
        fit = partial(symfit.fit_many, formula, data, by="g", threads=1)
        test = (apart := fit()).test(name)
        pooled, dof = test.p, apart.dof.sum()
        if test.is_weighted:
            rise = fit(shared=name).total_sse / apart.total_sse - 1
            pooled = stats.f.sf(rise * dof / extra, extra, dof)
        found.append([test.p < 0.05, pooled < 0.05, test.is_weighted])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Case | Trials | Rejected | If always pooled | Weighted |\n|---|--:|--:|--:|--:|")
    for case, design in _DESIGNS.items():
        shares = " | ".join(f"{share:.1%}" for share in rejections(*design))
        print(f"| {case} | {design[1]:,} | {shares} |", flush=True)
