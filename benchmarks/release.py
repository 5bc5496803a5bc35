"""Time this checkout against an installed release: `python -m benchmarks.release ITS_PYTHON`.

Each job runs in a process of each version, in turns, and the best time counts.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import symfit
from benchmarks import many, single
from benchmarks.harness import best_time, duration

ROOT = Path(__file__).parent.parent
_TURNS = 3
_CACHED, _CACHED_RUNS = "command, cached", 9  # the only command that can be repeated
_COMMANDS = {
    "empty cache: the cubic, then a first nonlinear formula": [
        ("m1*x**3+m2*x**2+m3*x+b", "tmall.csv"),
        ("counts = a*exp(-k*time) + c", "decay.csv"),
    ],
    "command, a new linear formula": [("a*x**2+b*x+c", "tmall.csv")],
    "command, a new nonlinear formula": [("a*x**b", "houses.csv")],
    _CACHED: [("a*x**b", "houses.csv")],
}
Job = tuple[str, Callable[..., Any]]  # its row of the table, and a fit that takes `threads`


def _jobs() -> Iterator[Job]:
    for degree in range(1, 6):
        x, y = single.polynomial_data(degree, 10_000_000)
        for values in (x, 1990 + 10 * x):
            fit = partial(symfit.fit, single.polynomial(degree), x=values, y=y)
            yield "degrees 1 to 5 on 10 million rows, years too", fit
    for name, (formula, _) in single.NONLINEAR.items():
        x, y, start, _ = single.nonlinear_data(name, 1_000_000)
        fit = partial(symfit.fit, formula, x=x, y=y)
        yield "12 nonlinear formulas on a million rows", partial(fit, start=start)
        yield "the same with no start", fit
    for is_varied, label in enumerate(["100,000 Gaussians", "100,000 varied Gaussians, no start"]):
        x, curves, _ = many.gaussian_curves(100_000, bool(is_varied))
        start = None if is_varied else many.START
        yield label, partial(symfit.fit_many, single.GAUSSIAN, x=x, y=curves, start=start)
    x, y, start, _ = single.nonlinear_data("Gaussian", 30)
    yield "a cubic on 30 rows", partial(symfit.fit, single.polynomial(3), x=x, y=y)
    yield "a Gaussian on 30 rows", partial(symfit.fit, single.GAUSSIAN, x=x, y=y, start=start)


def _time_jobs() -> None:
    warnings.simplefilter("ignore")
    times = [
        (label, best_time(fit)[0], best_time(partial(fit, threads=1))[0]) for label, fit in _jobs()
    ]
    print(json.dumps(times))


def _time_commands(python: str, folder: str, settings: dict[str, str]) -> list[Any]:
    times = []
    for label, runs in _COMMANDS.items():
        best = np.inf
        for _ in range(_CACHED_RUNS if label == _CACHED else 1):
            start = time.perf_counter()
            for formula, name in runs:
                words = [python, "-m", "symfit", formula, str(ROOT / "examples" / name)]
                subprocess.run(words, cwd=folder, env=settings, check=True, capture_output=True)
            best = min(best, time.perf_counter() - start)
        times.append((label, best, np.nan))
    return times


def _turn(python: str) -> list[Any]:
    """From a folder that holds only the benchmarks, so that each Python runs its own symfit."""
    unwanted = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH")
    settings = {name: value for name, value in os.environ.items() if name not in unwanted}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "benchmarks").symlink_to(ROOT / "benchmarks")
        settings["SYMFIT_CACHE_DIR"] = str(Path(folder, "cache"))
        commands = _time_commands(python, folder, settings)
        words = [python, "-m", "benchmarks.release"]
        done = subprocess.run(words, cwd=folder, env=settings, check=True, capture_output=True)
    return json.loads(done.stdout) + commands


def main(release: str, turns: int) -> None:
    runs = [[_turn(python) for python in (sys.executable, release)] for _ in range(turns)]
    labels = np.array([label for label, *_ in runs[0][0]])
    ours, theirs = np.min([[[times for _, *times in each] for each in run] for run in runs], axis=0)
    print("| Job | Time | The release's | Ratio | Lowest ratio | Gain from all threads |")
    print("|---|--:|--:|--:|--:|--:|")
    for label in dict.fromkeys(labels):
        (new, alone), old = ours[labels == label].T, theirs[labels == label, 0]
        mean = statistics.geometric_mean
        cells = [label, duration(mean(new)), duration(mean(old)), f"{mean(old / new):.2f}×"]
        cells.append(f"{min(old / new):.2f}×" if len(new) > 1 else "")
        cells.append(f"{mean(alone / new):.2f}×" if mean(new) > 1e-3 and alone[0] > 0 else "")
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else _TURNS)
    else:
        _time_jobs()
