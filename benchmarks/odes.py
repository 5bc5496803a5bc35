"""Differential equations from the same start, beside SciPy and CasADi.

The peers integrate at a relative tolerance of 1e-8, which gives their parameters about six digits.
"""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import least_squares

import symfit
from benchmarks import systems
from benchmarks.harness import Case, Entry
from benchmarks.reference import problems

_TOLERANCE, _SUBJECTS, _LOOPED = 1e-8, 1000, 20
_ORAL = "dG/dt = -ka*G; dC/dt = ka*G - ke*C; G(0) = dose; C(0) = 0; conc = C/V"


def _errors(fit: Any) -> Any:
    variance = 2 * fit.cost / (len(fit.fun) - len(fit.x))
    return np.sqrt(np.linalg.pinv(fit.jac.T @ fit.jac).diagonal() * variance)


class _Job:
    """One table, for the peers. Each returns the parameters, after working out their errors."""

    def __init__(
        self, model: str, data: dict[str, Any], start: dict[str, float], bounds: Any = None
    ):
        self.model, self.names, self.start = model, list(start), np.array(list(start.values()))
        self.responses = [name for name in data if name != "t"]
        self.functions = systems.plain(model, self.names, self.responses)
        self.times, self.places = np.unique(np.append(0.0, data["t"]), return_inverse=True)
        self.observed = np.array([data[name] for name in self.responses])
        self.is_known = ~np.isnan(self.observed)
        self.method = {"method": "trf", "bounds": (0, np.inf)} if bounds else {"method": "lm"}

    def solve(self, residuals: Any, **more: Any) -> Any:
        fit = least_squares(residuals, self.start, x_scale="jac", **self.method, **more)
        _errors(fit)
        return fit.x

    def by_odeint(self) -> Any:
        functions, times = self.functions, self.times

        def residuals(p: Any) -> Any:
            values = tuple(p.tolist())
            start = functions.initial(*values)
            least = 1e-4 * _TOLERANCE * max(start)
            states = odeint(
                functions.rates, start, times, values, rtol=_TOLERANCE, atol=least, tfirst=True
            )
            curves = np.array(functions.observe(times, states.T, *values))
            return (curves[:, self.places[1:]] - self.observed)[self.is_known]

        return self.solve(residuals)

    def by_casadi(self, is_stiff: bool) -> Callable[[], Any]:
        """CVODES with forward sensitivities. Building its functions is not timed."""
        import casadi

        functions = systems.plain(self.model, self.names, self.responses, vars(casadi))
        t, count = casadi.SX.sym("t"), len(self.names)
        y, p = casadi.SX.sym("y", len(functions.states)), casadi.SX.sym("p", count)
        given = t, casadi.vertsplit(y), *casadi.vertsplit(p)
        system = {"t": t, "x": y, "p": p, "ode": casadi.vertcat(*functions.rates(*given))}
        least = 1e-4 * _TOLERANCE * max(self.functions.initial(*self.start))
        options = {"reltol": _TOLERANCE, "abstol": least, "show_eval_warnings": False}
        options |= {"linear_multistep_method": "bdf" if is_stiff else "adams"}
        options |= {"nonlinear_solver_iteration": "newton" if is_stiff else "functional"}
        integrator = casadi.integrator("f", "cvodes", system, 0.0, self.times[1:], options)
        first = casadi.Function("y0", [p], [casadi.vertcat(*functions.initial(*given[2:]))])
        shown = casadi.Function("h", [t, y, p], [casadi.vertcat(*functions.observe(*given))])
        q = casadi.MX.sym("q", count)
        states = casadi.horzcat(first(q), integrator(x0=first(q), p=q)["xf"])
        curves = shown.map(len(self.times))(self.times[None], states, q)[
            :, self.places[1:].tolist()
        ]
        misses = casadi.vec((curves - np.nan_to_num(self.observed)).T)
        misses = misses[np.flatnonzero(self.is_known).tolist()]
        values = casadi.Function("r", [q], [misses])
        slopes = casadi.Function("J", [q], [casadi.jacobian(misses, q, {"allow_reverse": False})])

        def residuals(p: Any) -> Any:
            try:
                return values(p).full().ravel()
            except RuntimeError:  # a trial that CVODES cannot integrate
                return np.full(self.is_known.sum(), 1e10)

        return lambda: self.solve(residuals, jac=lambda p: slopes(p).full())


def _one_fit(problem: dict[str, Any]) -> Case:
    model, data, start, bounds = (problem.get(key) for key in ("model", "data", "start", "bounds"))
    job = _Job(model, data, start, bounds)

    def ours() -> Any:
        result = symfit.fit(model, data, start=start, bounds=bounds, pooled=True)
        assert result.stderr
        return [result.params[name] for name in start]

    peers = {"least_squares, odeint": job.by_odeint}
    if importlib.util.find_spec("casadi"):
        peers["CasADi"] = job.by_casadi(problem.get("stiff", False))
    return Case(ours, peers)


def _generated(name: str) -> Case:
    found = systems.generate(name, 0)
    start = {
        key: value * (1.1 if i % 2 else 0.9) for i, (key, value) in enumerate(found.truth.items())
    }
    return _one_fit(
        {"model": found.model, "data": found.data, "start": start, "stiff": "stiff" in name}
    )


def subjects(count: int) -> dict[str, Any]:
    """Oral doses, each followed for a day."""
    rng, t = np.random.default_rng(0), np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    ka, ke, volume, dose = [[[1.5]], [[0.08]], [[0.5]], [[4.0]]] * rng.lognormal(
        0, 0.25, (4, count, 1)
    )
    conc = dose * ka / (volume * (ka - ke)) * (np.exp(-ke * t) - np.exp(-ka * t))
    conc += rng.normal(0, 0.2, conc.shape)
    columns = {"subject": np.arange(count)[:, None], "dose": dose, "t": t, "conc": conc}
    return {name: np.broadcast_to(values, conc.shape).ravel() for name, values in columns.items()}


def _many(has_start: bool) -> Case:
    table, start = subjects(_SUBJECTS), {"ka": 1.5, "ke": 0.08, "V": 0.5}
    jobs = []
    for subject in range(_LOOPED):
        own = {name: values[table["subject"] == subject] for name, values in table.items()}
        model = re.sub("dose", repr(float(own["dose"][0])), _ORAL)
        jobs.append(_Job(model, {"t": own["t"], "conc": own["conc"]}, start))

    def ours() -> Any:
        fits = symfit.fit_many(_ORAL, table, by="subject", start=start if has_start else None)
        return np.column_stack([fits.params[name] for name in start])

    peers = {"least_squares, odeint": lambda: [job.by_odeint() for job in jobs]}
    return Case(ours, peers, _LOOPED / _SUBJECTS)


def entries() -> Iterator[Entry]:
    for problem in problems("ode"):
        job = f"ODE {problem['name']}{', stiff' if problem.get('stiff') else ''}"
        yield Entry(job, "Python", len(problem["data"]["t"]), partial(_one_fit, problem))
    for name in ("two compartments, oral", "eight life stages", "HIRES, stiff"):
        yield Entry(
            f"ODE {name}", "Python", len(systems.FAMILIES[name].times), partial(_generated, name)
        )
    for has_start in (True, False):
        job = f"ODE {_SUBJECTS:,} subjects{'' if has_start else ', no start'}"
        yield Entry(job, "Python", 10 * _SUBJECTS, partial(_many, has_start))
