"""Errors in x and implicit curves beside odrpack, and how often their intervals hold the truth."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import symfit
from benchmarks.harness import Case, Entry

_ROWS, _SETS, _SET_ROWS = 100_000, 2000, 30
_START_MISS = 1.1


class Job(NamedTuple):
    formula: str
    truth: dict[str, float]
    function: Callable[..., Any]  # of x and the parameters, as odrpack takes it
    sigma_x: float
    sigma: float


JOBS = {
    "line": Job("a + b*x", {"a": 1, "b": 2}, lambda x, p: p[0] + p[1] * x, 0.2, 0.3),
    "decay": Job(
        "a*exp(-k*x) + c",
        {"a": 5, "k": 0.5, "c": 1},
        lambda x, p: p[0] * np.exp(-p[1] * x) + p[2],
        0.05,
        0.05,
    ),
    "Gaussian": Job(
        "a*exp(-(x-m)**2/(2*s**2)) + c",
        {"a": 3, "m": 5, "s": 1.2, "c": 1},
        lambda x, p: p[0] * np.exp(-((x - p[1]) ** 2) / (2 * p[2] ** 2)) + p[3],
        0.05,
        0.05,
    ),
    "circle": Job(
        "0 = (x-a)**2 + (y-b)**2 - r**2",
        {"a": 2, "b": -1, "r": 3},
        lambda x, p: (x[0] - p[0]) ** 2 + (x[1] - p[1]) ** 2 - p[2] ** 2,
        0.05,
        0.08,
    ),
}


def _data(job: Job, shape: tuple[int, ...]) -> dict[str, Any]:
    """The keywords of `fit`."""
    rng, truth = np.random.default_rng(2027), [*job.truth.values()]
    sx, sy = (sigma * rng.uniform(0.5, 1.5, shape) for sigma in (job.sigma_x, job.sigma))
    x = np.linspace(0, 10, shape[-1])
    if job.formula.startswith("0"):
        x, y = truth[0] + truth[2] * np.cos(x / 2), truth[1] + truth[2] * np.sin(x / 2)
        return {"x": rng.normal(x, sx), "y": rng.normal(y, sy), "sigma_x": {"x": sx, "y": sy}}
    y = job.function(x, truth)
    return {"x": rng.normal(x, sx), "y": rng.normal(y, sy), "sigma_x": sx, "sigma": sy}


def _case(job: Job) -> Case:
    from odrpack import odr_fit

    data = _data(job, (_ROWS,))
    start = {name: _START_MISS * value for name, value in job.truth.items()}
    if "sigma" in data:
        arrays = data["x"], data["y"]
        how = {"weight_x": data["sigma_x"] ** -2, "weight_y": data["sigma"] ** -2}
    else:
        arrays = np.array([data["x"], data["y"]]), np.zeros(_ROWS)
        how = {"weight_x": np.array([*data["sigma_x"].values()]) ** -2, "task": "implicit-ODR"}
    first = np.array([*start.values()])
    return Case(
        lambda: symfit.fit(job.formula, **data, start=start).outcome.params,
        {"odrpack": lambda: odr_fit(job.function, *arrays, first, **how).beta},
    )


def entries() -> Iterator[Entry]:
    for name, job in JOBS.items():
        yield Entry(f"Errors in x, {name}", "Python", _ROWS, partial(_case, job))


def coverage() -> Iterator[tuple[str, list[float]]]:
    """For each parameter, the share of simulated data sets whose 95% interval holds the truth."""
    for name, job in JOBS.items():
        fits = symfit.fit_many(job.formula, **_data(job, (_SETS, _SET_ROWS)))
        reach = fits[0].quantile(0.95)
        misses = (abs(fits.params[n] - value) / fits.stderr[n] for n, value in job.truth.items())
        yield name, [float(np.mean(miss <= reach)) for miss in misses]


if __name__ == "__main__":
    for kind, shares in coverage():
        print(kind, ", ".join(f"{share:.1%}" for share in shares))
