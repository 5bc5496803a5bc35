"""One curve, from Python and through the emitted module."""

from __future__ import annotations

import tracemalloc
from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any

import lmfit
import numpy as np
import statsmodels.api as sm
from scipy.optimize import curve_fit

import symfit
from benchmarks.families import as_function
from benchmarks.harness import Case, Entry

SIZES = (30, 10_000, 1_000_000)
GAUSSIAN = "a*exp(-(x-m)**2/(2*s**2))+c"
# True values, for x from 0.1 to 10. The start is 10% off, and a frequency 1%.
NONLINEAR: dict[str, tuple[str, dict[str, float]]] = {
    "Gaussian": (GAUSSIAN, {"a": 3, "m": 5, "s": 1, "c": 1}),
    "power law": ("a*x**b", {"a": 2, "b": 1.5}),
    "logistic": ("a/(1+exp(-k*(x-m)))", {"a": 5, "k": 1.2, "m": 4}),
    "damped sine": ("a*exp(-k*x)*sin(w*x+p)", {"a": 3, "k": 0.2, "w": 4, "p": 0.5}),
    "Michaelis-Menten": ("v*x/(k+x)", {"v": 6, "k": 1.5}),
    "two exponentials": ("a*exp(-j*x)+b*exp(-k*x)", {"a": 2, "j": 0.2, "b": 5, "k": 2}),
    "Lorentzian on a slope": (
        "a/(1+((x-m)/s)**2)+b*x+c",
        {"a": 4, "m": 6, "s": 0.7, "b": 0.2, "c": 1},
    ),
    "Hill": ("c+(d-c)/(1+(x/e)**h)", {"c": 1, "d": 6, "e": 3, "h": 2.5}),
    "stretched exponential": ("a*exp(-(x/t)**b)", {"a": 5, "t": 3, "b": 0.7}),
    "tanh step": ("a*tanh((x-m)/s)+c", {"a": 2, "m": 5, "s": 1.5, "c": 1}),
    "arctangent step": ("a*arctan((x-m)/s)+c", {"a": 2, "m": 5, "s": 0.8, "c": 1}),
    "erfc step": ("a*erfc((x-m)/s)+c", {"a": 2, "m": 5, "s": 1.5, "c": 1}),
}


def answer(result: symfit.Result) -> list[float]:
    return [*result.params.values(), *result.stderr.values()]


def polynomial(degree: int) -> str:
    return "+".join(f"c{k}*x**{k}" for k in range(degree, 0, -1)) + "+c0"


def polynomial_data(degree: int, rows: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(degree)
    x = rng.uniform(-1, 3, rows)
    return x, np.polyval(rng.uniform(0.5, 2, degree + 1), x) + rng.normal(0, 0.1, rows)


def nonlinear_data(name: str, rows: int) -> tuple[Any, Any, dict[str, float], Any]:
    formula, truth = NONLINEAR[name]
    function, x = as_function(formula, ["x", *truth]), np.linspace(0.1, 10, rows)
    y = function(x, *truth.values()) + np.random.default_rng(1).normal(0, 0.1, rows)
    off = {n: 1.01 if n == "w" else 1 + 0.1 * (-1) ** i for i, n in enumerate(truth)}
    return x, y, {n: value * off[n] for n, value in truth.items()}, function


def module_of(result: symfit.Result) -> Any:
    module = ModuleType("emitted")
    exec(result.source, vars(module))
    return module


def _working_memory(run: Any) -> str:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f} MB of working memory"


def fit_polynomial(degree: int, rows: int) -> Case:
    (x, y), formula = polynomial_data(degree, rows), polynomial(degree)

    def ours() -> list[float]:
        return answer(symfit.fit(formula, x=x, y=y))

    remark = partial(_working_memory, ours) if rows > SIZES[-1] else None
    return Case(ours, {"polyfit": lambda: np.polyfit(x, y, degree, cov=True)[0]}, remark=remark)


def variables_data(rows: int) -> tuple[str, Any, Any]:
    rng = np.random.default_rng(0)
    design = np.vstack([rng.normal(5, 2, (20, rows)), np.ones(rows)])
    formula = "+".join(f"b{i}*x{i}" for i in range(1, 21)) + "+c"
    return formula, design, rng.uniform(1, 2, 21) @ design + rng.normal(size=rows)


def fit_variables(rows: int) -> Case:
    formula, design, y = variables_data(rows)
    data = {f"x{i + 1}": design[i] for i in range(20)} | {"y": y}
    peer = {"lstsq": lambda: np.linalg.lstsq(design.T, y)[0]}
    return Case(lambda: answer(symfit.fit(formula, data)), peer)


def fit_nonlinear(name: str, rows: int, has_start: bool = True, option: str = "") -> Case:
    x, y, start, function = nonlinear_data(name, rows)
    sigma, top = 0.05 + 0.01 * x, {n: 2.9 if n == "a" else np.inf for n in start}
    if option == "bounds":
        start["a"] = 2.5
    if option == "robust loss":
        y[::15] += 3
    ours, theirs = {
        "": ({}, {}),
        "weights": ({"sigma": sigma}, {"sigma": sigma, "absolute_sigma": True}),
        "bounds": ({"bounds": {"a": (None, 2.9)}}, {"bounds": (-np.inf, list(top.values()))}),
        "robust loss": (
            {"robust": "soft_l1", "robust_scale": 0.15},
            {"loss": "soft_l1", "f_scale": 0.15, "method": "trf"},
        ),
    }[option]
    formula, given, p0 = NONLINEAR[name][0], start if has_start else None, list(start.values())
    return Case(
        lambda: answer(symfit.fit(formula, x=x, y=y, start=given, **ours)),
        {"curve_fit": lambda: curve_fit(function, x, y, p0, **theirs)[0]},
    )


def descend() -> Case:
    x, y = np.loadtxt("examples/tmall.csv", delimiter=",", skiprows=1, unpack=True)
    rows = list(zip(x.tolist(), y.tolist()))

    def plain_python() -> list[float]:
        m1 = m2 = m3 = b = 1.0
        for _ in range(100_000):
            g1 = g2 = g3 = gb = 0.0
            for u, v in rows:
                slope = -2 * (v - (m1 * u**3 + m2 * u**2 + m3 * u + b))
                g1, g2, g3, gb = g1 + slope * u**3, g2 + slope * u**2, g3 + slope * u, gb + slope
            m1, m2, m3, b = m1 - 1e-9 * g1, m2 - 1e-9 * g2, m3 - 1e-9 * g3, b - 1e-9 * gb
        return [m1, m2, m3, b]

    settings: dict[str, Any] = {"method": "gd", "learning_rate": 1e-9, "steps": 100_000}
    return Case(
        lambda: answer(symfit.fit(polynomial(3), x=x, y=y, **settings)),
        {"plain Python": plain_python},
    )


def predict(is_polynomial: bool, is_emitted: bool, rows: int) -> Case:
    x, y, _, function = nonlinear_data("Gaussian", rows)
    result = symfit.fit(polynomial(3) if is_polynomial else GAUSSIAN, x=x, y=y)
    values, ours = (
        np.array(list(result.params.values())),
        module_of(result) if is_emitted else result,
    )
    if is_polynomial:
        return Case(lambda: ours.predict(x), {"polyval": lambda: np.polyval(values, x)})
    return Case(lambda: ours.predict(x), {"NumPy": lambda: function(x, *values)})


def intervals(rows: int) -> Case:
    x, y = polynomial_data(3, rows)
    result, peer = symfit.fit(polynomial(3), x=x, y=y), sm.OLS(y, np.vander(x, 4)).fit()

    def theirs() -> Any:
        prediction = peer.get_prediction(np.vander(x, 4))
        return [prediction.conf_int(obs=is_new)[:, 0] for is_new in (False, True)][1]

    return Case(lambda: result.predict_intervals(x).prediction.low, {"statsmodels": theirs})


def profile(rows: int) -> Case:
    x, y, start, function = nonlinear_data("Gaussian", rows)
    result = symfit.fit(GAUSSIAN, x=x, y=y)
    minimiser = lmfit.Minimizer(
        lambda p: function(x, **p.valuesdict()) - y, lmfit.create_params(**start)
    )
    fitted = minimiser.minimize()

    def theirs() -> Any:
        found = lmfit.conf_interval(minimiser, fitted, sigmas=[0.95])
        return [(ends[0][1], ends[-1][1]) for ends in found.values()]

    return Case(lambda: list(result.profile().values()), {"lmfit": theirs})


def emitted_solve(columns: int, rows: int) -> Case:
    """One undamped step solves a polynomial, or with 20 columns that many variables."""
    if columns == 20:
        formula, design, y = variables_data(rows)
        arguments, peer = design[:-1], {"lstsq": lambda: np.linalg.lstsq(design.T, y)[0]}
    else:
        formula, (x, y) = polynomial(columns), polynomial_data(columns, rows)
        arguments, peer = [x], {"polyfit": lambda: np.polyfit(x, y, columns)}
    step, ones = symfit.Model(formula).module.damped_step, np.ones(columns + 1)
    return Case(lambda: step(ones, *arguments, y, 0.0), peer)


def emitted_steps(is_weighted: bool, rows: int) -> Case:
    """Iterate `damped_step` until the parameters stand to eight digits, as `curve_fit` does."""
    x, y, start, function = nonlinear_data("Gaussian", rows)
    step, p0 = symfit.Model(GAUSSIAN).module.damped_step, np.array(list(start.values()))
    sigma = 0.05 + 0.01 * x if is_weighted else None
    weights = None if sigma is None else sigma**-2

    def ours() -> Any:
        before, p = p0, step(p0, x, y, 0.0, weights)
        while abs(p / before - 1).max() > 1e-8:
            before, p = p, step(p, x, y, 0.0, weights)
        return p

    return Case(ours, {"curve_fit": lambda: curve_fit(function, x, y, p0, sigma)[0]})


def emitted_fit(name: str, rows: int) -> Case:
    """The module's `fit` works on one thread, so that is what symfit gets too."""
    if name == "cubic":
        formula, (x, y), start = polynomial(3), polynomial_data(3, rows), None
    else:
        formula, (x, y, start, _) = NONLINEAR[name][0], nonlinear_data(name, rows)
    fit = symfit.Model(formula).module.fit
    peer = {"symfit.fit": lambda: answer(symfit.fit(formula, x=x, y=y, start=start, threads=1))[:2]}
    return Case(lambda: fit(x, y, start), peer)


def entries() -> Iterator[Entry]:
    def each(
        job: str, prepare: Any, sizes: Any = SIZES, interface: str = "Python"
    ) -> Iterator[Entry]:
        return (Entry(job, interface, rows, partial(prepare, rows)) for rows in sizes)

    yield from each("cubic", partial(fit_polynomial, 3), (30, 100, *SIZES[1:], 10_000_000))
    for degree in (1, 2, 5, 10):
        sizes = SIZES if degree in (1, 10) else SIZES[2:]
        yield from each(f"polynomial of degree {degree}", partial(fit_polynomial, degree), sizes)
    yield from each("20 variables", fit_variables)
    yield Entry("100,000 descent steps", "Python", 13, descend)
    for i, name in enumerate(NONLINEAR):
        sizes = (30, 100, *SIZES[1:]) if i == 0 else SIZES if i < 4 else SIZES[2:]
        yield from each(f"{name}, same start", partial(fit_nonlinear, name), sizes)
    for i, name in enumerate(list(NONLINEAR)[:4]):
        prepare = partial(fit_nonlinear, name, has_start=False)
        yield from each(f"{name}, no start (the peer has one)", prepare, SIZES[2 * bool(i) :])
    for option in ("weights", "bounds", "robust loss"):
        yield from each(
            f"Gaussian with {option}", partial(fit_nonlinear, "Gaussian", option=option)
        )
    yield from each("intervals of a cubic", intervals)
    yield from each("profile of a Gaussian", profile, (30, 100, 10_000))
    for interface in ("Python", "module"):
        for name in ("cubic", "Gaussian"):
            prepare = partial(predict, name == "cubic", interface == "module")
            yield from each(f"predict a {name}", prepare, interface=interface)
    for name, columns in (("cubic", 3), ("polynomial of degree 10", 10), ("20 variables", 20)):
        yield from each(
            f"{name} by damped_step", partial(emitted_solve, columns), interface="module"
        )
    for name in ("Gaussian", "weighted Gaussian"):
        prepare = partial(emitted_steps, name != "Gaussian")
        yield from each(f"{name} by damped_step", prepare, interface="module")
    for name in ("cubic", "Gaussian", "power law"):
        yield from each(f"{name} by fit", partial(emitted_fit, name), interface="module")
