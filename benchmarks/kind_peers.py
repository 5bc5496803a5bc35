"""What a user would write for each kind of model, given a table and a start.

Scripts import this, so each function imports only what it needs.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def decay(x: Any, a: Any, k: Any, c: Any) -> Any:
    return a * np.exp(-k * x) + c


def share(x: Any, m: Any, s: Any) -> Any:
    return 1 / (1 + np.exp((m - x) / s))


def arc(x: Any, r0: Any, r1: Any, tau: Any) -> Any:
    return r0 + r1 / (1 + 1j * x * tau)


def reaction(x: Any, a: Any, j: Any, k: Any) -> tuple[Any, Any]:
    first = a * np.exp(-j * x)
    return first, j / (k - j) * (first - a * np.exp(-k * x))


def line(x: Any, area: Any, centre: Any, gauss: Any, lorentz: Any, c: Any) -> Any:
    from scipy.special import voigt_profile

    return area * voigt_profile(x - centre, gauss / np.sqrt(8 * np.log(2)), lorentz / 2) + c


def growth(x: Any, r: float, most: float, death: float, first: float) -> Any:
    from scipy.integrate import odeint

    def rates(state: Any, _: float) -> tuple[float, float]:
        cells, waste = state
        return r * cells * (1 - cells / most) - death * waste * cells, cells

    return odeint(rates, (first, 0.0), np.append(0.0, x), rtol=1e-8, atol=1e-10)[1:, 0]


def _squares(residuals: Any, start: Any) -> Any:
    """MINPACK's own interface, which is the quickest, and gives the covariance."""
    from scipy.optimize import leastsq

    return leastsq(residuals, start, full_output=True)[0]


def _minuit(cost: Any, start: Any) -> Any:
    from iminuit import Minuit

    return np.array(Minuit(cost, start).migrad().values)


def _reweighted(misses: Any, deviations: Any, start: Any) -> Any:
    """Four rounds settle the weights to about six digits."""
    for _ in range(4):
        sigma = deviations(start)
        start = _squares(lambda p, sigma=sigma: misses(p) / sigma, start)
    return start


def poisson(t: Any, start: Any) -> Any:
    def cost(p: Any) -> float:
        mean = decay(t["x"], *p)
        return float(2 * (mean.sum() - t["y"] @ np.log(mean)))

    return _minuit(cost, start)


def binomial(t: Any, start: Any) -> Any:
    failures = t["n"] - t["y"]

    def cost(p: Any) -> float:
        chance = share(t["x"], *p)
        return float(-2 * (t["y"] @ np.log(chance) + failures @ np.log1p(-chance)))

    return _minuit(cost, start)


def relative(t: Any, start: Any) -> Any:
    return _reweighted(lambda p: decay(t["x"], *p) - t["y"], lambda p: decay(t["x"], *p), start)


def sigma_of_fit(t: Any, start: Any) -> Any:
    return _reweighted(
        lambda p: decay(t["x"], *p) - t["y"], lambda p: 0.5 + 0.02 * decay(t["x"], *p), start
    )


def responses(t: Any, start: Any) -> Any:
    observed = np.array([t["A"], t["B"]])
    return _squares(lambda p: (reaction(t["x"], *p) - observed).ravel(), start)


def impedance(t: Any, start: Any) -> Any:
    observed = t["re"] + 1j * t["im"]
    return _squares(lambda p: (arc(t["x"], *p) - observed).view(float), start)


def voigt(t: Any, start: Any) -> Any:
    return _squares(lambda p: line(t["x"], *p) - t["y"], start)


def system(t: Any, start: Any) -> Any:
    return _squares(lambda p: growth(t["x"], *p.tolist()) - t["N"], start)


def errors_in_x(t: Any, start: Any) -> Any:
    from odrpack import odr_fit

    weights = {"weight_x": t["sx"] ** -2, "weight_y": t["sy"] ** -2}
    return odr_fit(lambda x, p: decay(x, *p), t["x"], t["y"], start, **weights).beta


def circle(t: Any, start: Any) -> Any:
    from odrpack import odr_fit

    def formula(x: Any, p: Any) -> Any:
        return (x[0] - p[0]) ** 2 + (x[1] - p[1]) ** 2 - p[2] ** 2

    points = np.array([t["x"], t["y"]])
    return odr_fit(formula, points, np.zeros(len(t["x"])), start, task="implicit-ODR").beta
