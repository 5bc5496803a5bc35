"""Many curves at once."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import curve_fit, least_squares
from scipy.sparse import csr_array

import symfit
from benchmarks.families import as_function
from benchmarks.harness import Case, Entry
from benchmarks.single import GAUSSIAN, polynomial

_LOOPED = 2000  # a loop's time is linear in the curves, so the peers run on this many
START = {"a": 3.0, "m": 5.0, "s": 1.0, "c": 1.0}
gaussian = as_function(GAUSSIAN, ["x", "a", "m", "s", "c"])


def _optimistix(x: Any, curves: Any, start: Any) -> Callable[[], Any]:
    import jax
    import optimistix

    jax.config.update("jax_enable_x64", True)

    def residuals(p: Any, y: Any) -> Any:
        return p[0] * jax.numpy.exp(-((x - p[1]) ** 2) / (2 * p[2] ** 2)) + p[3] - y

    solver = optimistix.LevenbergMarquardt(rtol=1e-8, atol=1e-8)
    fit = jax.jit(
        jax.vmap(lambda y: optimistix.least_squares(residuals, solver, start, y, throw=False).value)
    )
    return lambda: np.asarray(fit(curves))


def gaussian_curves(count: int, is_varied: bool) -> tuple[Any, Any, Any]:
    """x, the curves, and their true values."""
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 64)
    ranges = (
        [(1, 5), (1, 9), (0.2, 2), (0, 2)]
        if is_varied
        else [(2.5, 3.5), (4.7, 5.3), (0.9, 1.2), (0.8, 1.2)]
    )
    truth = np.column_stack([rng.uniform(*ends, count) for ends in ranges])
    return x, gaussian(x, *truth.T[:, :, None]) + rng.normal(0, 0.1, (count, 64)), truth


def gaussians(count: int, is_varied: bool) -> Case:
    (x, curves, truth), start = gaussian_curves(count, is_varied), np.array([*START.values()])
    given, looped = None if is_varied else START, min(count, _LOOPED)

    def ours() -> Any:
        return symfit.fit_many(GAUSSIAN, x=x, y=curves, start=given).outcome.params

    def loop(count: int = looped) -> Any:
        starts = truth if is_varied else np.broadcast_to(start, truth.shape)
        return np.array([curve_fit(gaussian, x, y, p)[0] for y, p in zip(curves[:count], starts)])

    def share_solved() -> str:
        some = min(count, 10 * _LOOPED)
        errors = [
            ((gaussian(x, *p[:some].T[:, :, None]) - curves[:some]) ** 2).sum(1)
            for p in (ours(), loop(some))
        ]
        return f"{np.mean(errors[0] <= errors[1] * (1 + 1e-6)):.2%} reach its error"

    peers: dict[str, Callable[[], Any]] = {"curve_fit loop": loop}
    if not is_varied and importlib.util.find_spec("optimistix"):
        peers["Optimistix vmap"] = _optimistix(x, curves[:looped], start)
    return Case(ours, peers, looped / count, share_solved if is_varied else None)


def cubics(count: int) -> Case:
    x, curves = np.linspace(0, 10, 64), np.random.default_rng(0).normal(size=(count, 64))
    return Case(
        lambda: symfit.fit_many(polynomial(3), x=x, y=curves).outcome.params,
        {"polyfit on a matrix": lambda: np.polyfit(x, curves.T, 3, cov=True)[0].T},
    )


def shared(count: int) -> Case:
    rng, group = np.random.default_rng(0), np.repeat(np.arange(count), 20)
    x, size = np.tile(np.linspace(0, 5, 20), count), 20 * count
    y = rng.uniform(1, 5, count)[group] * np.exp(-0.8 * x) + rng.uniform(0, 1, count)[group]
    y += rng.normal(0, 0.05, size)
    columns = np.column_stack([np.zeros(size, int), 1 + group, 1 + count + group]).ravel()

    pattern = csr_array((np.ones(3 * size), columns, 3 * np.arange(size + 1)))

    def jacobian(p: Any) -> Any:
        decay = np.exp(-p[0] * x)
        entries = np.column_stack([-p[1 + group] * x * decay, decay, np.ones(size)]).ravel()
        return csr_array((entries, columns, 3 * np.arange(size + 1)))

    def theirs(**derivatives: Any) -> Any:
        start = np.concatenate([[1.0], np.full(count, 2.0), np.full(count, 0.5)])
        return least_squares(
            lambda p: p[1 + group] * np.exp(-p[0] * x) + p[1 + count + group] - y,
            start,
            # With its defaults it stops at five digits; this gives about eight.
            ftol=1e-12,
            tr_options={"atol": 1e-9, "btol": 1e-9},
            **derivatives,
        ).x[:1]

    data, start = {"group": group, "x": x, "y": y}, {"a": 2.0, "k": 1.0, "c": 0.5}
    return Case(
        lambda: symfit.fit_many(
            "a*exp(-k*x)+c", data, by="group", shared=["k"], start=start
        ).params["k"],
        {
            "sparse least_squares, Jacobian by hand": partial(theirs, jac=jacobian),
            "given only its sparsity": partial(theirs, jac_sparsity=pattern),
        },
    )


def entries() -> Iterator[Entry]:
    for count in (30, 100_000):
        yield Entry(
            f"{count:,} Gaussians, same start",
            "Python",
            64 * count,
            partial(gaussians, count, False),
        )
        job = f"{count:,} varied Gaussians, no start (the peer has the true values)"
        yield Entry(job, "Python", 64 * count, partial(gaussians, count, True))
    yield Entry("100,000 cubics", "Python", 6_400_000, partial(cubics, 100_000))
    for count in (10, 1000, 10_000, 100_000):
        yield Entry(
            f"{count:,} groups, one shared parameter", "Python", 20 * count, partial(shared, count)
        )
