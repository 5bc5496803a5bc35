"""Differential equations with no start: `python -m benchmarks.ode_accuracy [SEEDS] [WORD…]`.

A generated system counts as solved if it fits as well as it does from its true values. That error
is checked by integrating the fitted parameters with SciPy.
"""

from __future__ import annotations

import itertools
import sys
import time
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

import symfit
from benchmarks import systems
from benchmarks.reference import digits, problems

_SOLVED = 1e-4


def _timed(model: str, data: Any, **options: Any) -> tuple[symfit.Result, float]:
    """In processor time on one thread, once the model is compiled."""
    parameters = symfit.Model(model).parameters
    with suppress(symfit.SymfitError):
        symfit.fit(model, data, fix=dict.fromkeys(parameters, 1.0), pooled=True)
    start = time.process_time()
    fit = symfit.fit(model, data, pooled=True, threads=1, **options)
    return fit, time.process_time() - start


def reference_table() -> None:
    print("| Problem | States | Parameters | Error, less the reference | Digits of errors | Time |")
    print("|---|--:|--:|--:|--:|--:|")
    for problem in problems("ode"):
        fit, seconds = _timed(problem["model"], problem["data"], bounds=problem.get("bounds"))
        sizes = f"{problem['model'].count('/dt')} | {len(fit.params)}"
        excess, alike = fit.sse / problem["sse"] - 1, digits(fit.stderr, problem["stderr"])
        print(f"| {problem['name']} | {sizes} | {excess:.0e} | {alike:.1f} | {seconds:.2f} s |")


def _is_solved(found: systems.Generated, fit: symfit.Result) -> bool:
    observed = np.array([values for name, values in found.data.items() if name != "t"])
    best = symfit.fit(found.model, found.data, start=found.truth, pooled=True, steps=300)
    values = [fit.params[name] for name in found.truth]
    by_scipy = ((found.functions.solved(found.data["t"], values) - observed) ** 2).sum()
    return bool(max(fit.sse, by_scipy) <= best.sse * (1 + _SOLVED))


def generated_table(seeds: range, words: list[str]) -> None:
    print("| System | States | Seen | Parameters | Solved | Median | Worst |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, group in itertools.groupby(systems.generated(seeds, words), lambda each: each.family):
        solved, times = 0, []
        for found in group:
            fit, seconds = _timed(found.model, found.data)
            solved, times = solved + _is_solved(found, fit), [*times, seconds]
        sizes = f"{len(found.functions.states)} | {len(found.data) - 1} | {len(found.truth)}"
        spent = f"{np.median(times):.2f} s | {max(times):.2f} s"
        print(f"| {name} | {sizes} | {solved} of {len(times)} | {spent} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if not sys.argv[2:]:
        reference_table()
        print()
    generated_table(range(10, 10 + int(sys.argv[1] if sys.argv[1:] else 3)), sys.argv[2:])
