"""Print the accuracy table beside SciPy and lmfit: `python -m benchmarks.accuracy`."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import lmfit
import numpy as np
from scipy.optimize import curve_fit

import symfit
from benchmarks import batches, coverage, errors_in_x, families, spectra
from benchmarks.reference import digits, is_solved, problems, response_name

Problem = dict[str, Any]
Answer = tuple[dict[str, float], dict[str, float], float]  # parameters, their errors, the SSE


def _for_peers(problem: Problem) -> tuple[Callable[..., Any], list[str], Any]:
    """The model as a function of its parameters alone, their names, and the response."""
    data, (left, _, right) = problem["data"], problem["model"].rpartition("=")
    response = response_name(problem)
    variables = [name for name in data if name != response and name in right]
    names = list(symfit.Model(problem["model"], variables).parameters)
    function = families.as_function(right, variables + names)
    y = np.log(data[response]) if "log" in left else data[response]
    return (lambda *p: function(*(data[name] for name in variables), *p)), names, y


def by_symfit(problem: Problem, start: dict[str, float] | None) -> Answer:
    result = symfit.fit(problem["model"], problem["data"], start=start)
    return result.params, result.stderr, result.sse


def by_scipy(problem: Problem, start: dict[str, float] | None) -> Answer:
    model, names, y = _for_peers(problem)
    first = [start[name] if start else 1.0 for name in names]
    values, covariance = curve_fit(lambda _, *p: model(*p), y, y, first)
    errors = np.sqrt(covariance.diagonal())
    return dict(zip(names, values)), dict(zip(names, errors)), ((model(*values) - y) ** 2).sum()


def by_lmfit(problem: Problem, start: dict[str, float] | None) -> Answer:
    model, names, y = _for_peers(problem)
    first = lmfit.create_params(**{name: start[name] if start else 1.0 for name in names})
    fit = lmfit.minimize(lambda p: model(*p.valuesdict().values()) - y, first)
    return (
        fit.params.valuesdict(),
        {n: p.stderr or np.nan for n, p in fit.params.items()},
        fit.chisqr,
    )


def _answers(runs: Iterable[tuple[Problem, Any]]) -> list[list[tuple[Problem, Answer | None]]]:
    def attempt(fitter: Callable[..., Answer], problem: Problem, start: Any) -> Answer | None:
        try:
            return fitter(problem, start)
        except (RuntimeError, ValueError, ArithmeticError, TypeError):
            return None

    runs = list(runs)
    return [
        [(p, attempt(f, p, start)) for p, start in runs] for f in (by_symfit, by_scipy, by_lmfit)
    ]


def _row(check: str, cells: Iterable[str]) -> None:
    print(f"| {check} | {' | '.join(cells)} |", flush=True)


def _digits_row(check: str, answers: Any, key: str, wanted: int) -> None:
    part = ("params", "stderr").index(key)
    found = [
        [
            digits(a[part], p[key]) if a else 0
            for p, a in each
            if not (part and p["name"] == "Lanczos1")
        ]
        for each in answers
    ]
    cells = (
        f"{sum(d >= wanted for d in ds)} of {len(ds)} (worst {max(min(ds), 0):.1f})" for ds in found
    )
    _row(f"{check}, {wanted} digits", cells)


def _solved_row(check: str, chosen: list[Problem]) -> None:
    def solved(problem: Problem, answer: Answer | None) -> bool:
        return bool(answer and is_solved(answer[2], problem["sse"], _for_peers(problem)[2]))

    answers = _answers((problem, None) for problem in chosen)
    _row(check, (f"{sum(solved(*pair) for pair in each)} of {len(chosen)}" for each in answers))


def _transformed(problem: Problem, x_unit: float, y_unit: float, origin: float) -> Problem | None:
    """The same problem in other units, if its formula can absorb them.

    That is decided by the formula's own form: the lists name those with a bare term, a known
    period, or no parameter to take up an origin.
    """
    name, response = problem["name"], response_name(problem)
    if (y_unit != 1 and name in _FIXED_Y) or (x_unit != 1 and name in _FIXED_X):
        return None
    if origin and name not in _MOVABLE:
        return None
    data = {
        n: v * y_unit if n == response else v * x_unit + origin for n, v in problem["data"].items()
    }
    return problem | {
        "data": data,
        "sse": problem["sse"] * (1 if "log(y)" in problem["model"] else y_unit**2),
    }


_FIXED_Y = ("Roszman1", "sine_noise_free")
_FIXED_X = ("ENSO", "MaunaLoa")
_MOVABLE = (
    *("Bennett5", "CO2_Qn1", "ChickWeight_1", "ENSO", "Eckerle4", "Leaves", "MGH10", "Orange_3"),
    *("Rat42", "Rat43", "Roszman1", "VESUVIO", "WISH_peak2", "gauss_ghz_centre", "lmfit_sine"),
    *("piecewise_linear", "pressure", "two_lorentzians", "uspop", "Hahn1", "Kirby2", "Thurber"),
)


def _count_row(check: str, outcomes: Iterable[bool]) -> None:
    every = list(outcomes)
    _row(check, [f"{sum(every):,} of {len(every):,}", "", ""])


def _spectrum_rows() -> None:
    def is_reached(p: Problem) -> bool:
        result = symfit.fit(f"peaks({p['shape']}, x, {p['n_peaks']}) + poly(x, 1)", p["data"])
        return is_solved(result.sse, p["sse"], p["data"]["y"])

    if real := problems("peaks"):
        _count_row("Real spectra as `peaks(…)`, no start values", map(is_reached, real))
    made = spectra.generate(each=4, seed=2027)
    _count_row("Generated spectra, no start values", map(spectra.is_found, made))
    rng = np.random.default_rng(2027)
    for check, counts in (("1 to 5 clear peaks", [1, 2, 3, 4, 5] * 40), ("pure noise", [0] * 1000)):
        outcomes = (spectra.counted(rng, count) == count for count in counts)
        _count_row(f"`auto` picks the true count: {check}", outcomes)


def main() -> None:
    warnings.simplefilter("ignore")
    everything = problems("nist", "field", "forum")
    print("| Check | symfit | SciPy `curve_fit` | lmfit |\n|---|---|---|---|")
    if everything:
        linear = _answers((p, None) for p in everything if p.get("kind") == "linear")
        _digits_row("NIST linear: parameters", linear, "params", 13)
        _digits_row("NIST linear: standard errors", linear, "stderr", 12)
        started = _answers((p, start) for p in everything for start in p.get("starts", ()))
        _digits_row("NIST nonlinear from both starts: parameters", started, "params", 9)
        _digits_row("NIST nonlinear from both starts: standard errors", started, "stderr", 8)
        answerable = [p for p in everything if p.get("kind") != "linear" and "must_warn" not in p]
        _solved_row("Solved with no start values", answerable)
        units = [(x, y, 0) for x in (1e-6, 1, 1e6) for y in (1e-6, 1, 1e6) if (x, y) != (1, 1)]
        for check, changes in (
            ("x and y rescaled by 1e±6", units),
            ("x shifted by 1e6", [(1, 1, 1e6)]),
        ):
            changed = (_transformed(p, *change) for p in answerable for change in changes)
            _solved_row(f"The same, {check}", [problem for problem in changed if problem])
    generated = list(families.generate(each=20, seed=2027))
    _solved_row(
        f"Generated from {len(families.FAMILIES)} other families, no start values", generated
    )
    _spectrum_rows()
    reached, has_status = np.hstack([batches.matches(each) for each in batches.generate(200, 2027)])
    for check, mask in (("reach their lone fit's error", reached), ("have its status", has_status)):
        _count_row(f"Curves of a batch that {check}", mask)
    for name, shares in errors_in_x.coverage():
        held = f"{min(shares):.1%} to {max(shares):.1%}"
        _row(f"Errors in x, {name}: 95% intervals that hold the truth", [held, "", ""])
    for label, chosen in (
        ("reference", answerable if everything else []),
        ("generated", generated),
    ):
        times = []
        for problem in (p for p in chosen if len(p["data"][response_name(p)]) <= 1000):
            start = time.perf_counter()
            by_symfit(problem, None)
            times.append(1e3 * (time.perf_counter() - start))
        if times:
            _row(
                f"Search time, {label}: median, worst",
                [f"{np.median(times):.1f} ms, {max(times):.0f} ms", "", ""],
            )
    print()
    coverage.main()


if __name__ == "__main__":
    main()
