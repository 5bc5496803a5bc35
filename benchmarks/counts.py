"""Poisson fits beside statsmodels, iminuit and SciPy, all from one start."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import symfit
from benchmarks.harness import Case, Entry, best_time

_SPOT = "b + a*exp(-((x1 - u)**2 + (x2 - v)**2)/(2*s**2))"
_LOOPED = 200


def _log_linear(rows: int) -> Case:
    import statsmodels.api as sm
    from iminuit import Minuit

    x, start = np.linspace(0, 5, rows), {"a": 1.5, "b": -0.5}
    y = np.random.default_rng(0).poisson(np.exp(2 - 0.7 * x)).astype(float)
    design, first = np.column_stack([np.ones(rows), x]), list(start.values())

    def ours() -> Any:
        return list(
            symfit.fit("exp(a + b*x)", x=x, y=y, noise="poisson", start=start).params.values()
        )

    def cost(a: float, b: float) -> float:
        logarithm = a + b * x
        return float(2 * (np.exp(logarithm).sum() - y @ logarithm))

    return Case(
        ours,
        {
            "statsmodels": lambda: sm.GLM(y, design, sm.families.Poisson()).fit(first).params,
            "iminuit": lambda: list(Minuit(cost, *first).migrad().values),
        },
    )


def _spots(count: int) -> Case:
    from scipy.optimize import least_squares
    from scipy.special import kl_div

    x1, x2 = (axis.ravel().astype(float) for axis in np.mgrid[:7, :7])
    rng, start = np.random.default_rng(0), {"b": 8.0, "a": 90.0, "u": 3.0, "v": 3.0, "s": 1.2}

    def spot(b: Any, a: Any, u: Any, v: Any, s: Any) -> Any:
        return b + a * np.exp(-((x1 - u) ** 2 + (x2 - v) ** 2) / (2 * s**2))

    truth = rng.uniform([5, 60, 2.5, 2.5, 1], [12, 140, 3.5, 3.5, 1.4], (count, 5))
    y = rng.poisson(spot(*truth.T[..., None])).astype(float)

    def ours(noise: str | None = "poisson") -> Any:
        return symfit.fit_many(_SPOT, x=[x1, x2], y=y, noise=noise, start=start).params["a"]

    def residuals(p: Any, counts: Any) -> Any:
        mean = spot(*p)
        return np.sign(counts - mean) * np.sqrt(2 * kl_div(counts, mean).clip(0))

    def looped() -> Any:
        first = list(start.values())
        return [least_squares(residuals, first, method="lm", args=(c,)).x[1] for c in y[:_LOOPED]]

    def remark() -> str:
        return f"{best_time(ours)[0] / best_time(lambda: ours(None))[0]:.2f}× least squares' time"

    return Case(ours, {"least_squares loop": looped}, _LOOPED / count, remark)


def entries() -> Iterator[Entry]:
    yield Entry("Poisson, log-linear", "Python", 1_000_000, lambda: _log_linear(1_000_000))
    yield Entry("Poisson, 100,000 spots", "Python", 49, lambda: _spots(100_000))
