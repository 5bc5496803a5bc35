"""Each feature through the command, beside a Polars script that does the same."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.command import CUBIC, folder, run_script, run_symfit
from benchmarks.harness import Case, Entry
from benchmarks.single import GAUSSIAN, SIZES, polynomial

_POINTS = 30  # in each group
_START = ["--start", "a=2.7,m=4.5,s=1.1,c=1"]
_GAUSSIAN = f"""from scipy.optimize import curve_fit
f = lambda x, a, m, s, c: {GAUSSIAN.replace("exp", "np.exp")}
start = [2.7, 4.5, 1.1, 1]
"""
_INTERVALS = """import statsmodels.api as sm
fit = sm.OLS(y, np.vander(x, 4)).fit()
fit.get_prediction(np.vander([5.0], 4)).summary_frame()
p = fit.params"""
_BY = "p = [curve_fit(f, x[i : i + 30], y[i : i + 30], start)[0] for i in range(0, len(x), 30)][0]"
_SHARED = """from scipy.optimize import least_squares
from scipy.sparse import csr_array
g = t["group"].to_numpy(); n = g.max() + 1
places = np.column_stack([0 * g, 1 + g, 1 + n + g, 1 + 2 * n + g]).ravel()
pattern = csr_array((np.ones(len(places)), places, 4 * np.arange(len(g) + 1)))
misses = lambda q: f(x, q[1 + g], q[1 + n + g], q[0], q[1 + 2 * n + g]) - y
q = least_squares(misses, np.r_[1.1, np.repeat([2.7, 4.5, 1], n)], jac_sparsity=pattern).x
p = q[[1, 1 + n, 0, 1 + 2 * n]]"""
_LSTSQ = "p = np.linalg.lstsq(np.c_[t[:, 3:].to_numpy(), np.ones(len(y))], y)[0]"
_FIT = _GAUSSIAN + "p, covariance = curve_fit(f, x, y, start)\n"
_PLOT = """import matplotlib.figure
figure, grid = matplotlib.figure.Figure(), np.linspace(0, 10, 400)
above, below = figure.subplots(2)
above.plot(x, y, ".", grid, f(grid, *p))
below.plot(x, y - f(x, *p), ".")
figure.savefig("FOLDER/peer.png", dpi=150)"""
_RIVAL = "curve_fit(lambda x, a, m, s, c: a / (1 + ((x - m) / s) ** 2) + c, x, y, start)"
_PROFILE = """import lmfit
first = lmfit.create_params(**dict(zip("amsc", p)))
minimiser = lmfit.Minimizer(lambda q: f(x, **q) - y, first)
lmfit.conf_interval(minimiser, minimiser.minimize(), sigmas=[0.95])"""
_ROWS = """fitted = f(x, *p)
slopes = np.array([f(x, *p + step) - fitted for step in 1e-7 * np.eye(4)]) / 1e-7
near = 1.96 * np.sqrt((covariance @ slopes * slopes).sum(0))
far = np.hypot(near, 1.96 * np.std(y - fitted))
t.with_columns(fitted=fitted, residual=y - fitted, a=fitted - near, b=fitted + near,
               c=fitted - far, d=fitted + far).write_{0}("FOLDER/peer.{0}")"""

# By feature: the command's words after the file, with the formula first; and the peer's lines.
# FOLDER stands for a temporary one.
FEATURES: dict[str, tuple[list[str], str]] = {
    "polynomial of degree 10": ([polynomial(10)], "p = np.polyfit(x, y, 10, cov=True)[0]"),
    "20 variables": (["+".join(f"b{i}*x{i}" for i in range(1, 21)) + "+c"], _LSTSQ),
    "cubic with a prediction and intervals": ([CUBIC, "--predict", "5"], _INTERVALS),
    "Gaussian, same start": ([GAUSSIAN, *_START], _GAUSSIAN + "p = curve_fit(f, x, y, start)[0]"),
    "Gaussian with weights": (
        [GAUSSIAN, *_START, "--sigma", "error"],
        _GAUSSIAN + "p = curve_fit(f, x, y, start, t['error'].to_numpy(), True)[0]",
    ),
    "Gaussian with bounds": (
        [GAUSSIAN, *_START, "--bounds", "a=:2.9"],
        _GAUSSIAN + "p = curve_fit(f, x, y, start, bounds=(-np.inf, [2.9, 99, 99, 99]))[0]",
    ),
    "Gaussian with robust loss": (
        [GAUSSIAN, *_START, "--robust", "soft_l1", "--robust-scale", "0.15"],
        _GAUSSIAN + "p = curve_fit(f, x, y, start, method='trf', loss='soft_l1', f_scale=0.15)[0]",
    ),
    "Gaussian with a plot": ([GAUSSIAN, "--plot", "FOLDER/fit.png"], _FIT + _PLOT),
    "Gaussian against a rival": ([GAUSSIAN, "--vs", "a/(1+((x-m)/s)**2)+c"], _FIT + _RIVAL),
    "Gaussian with profiles": ([GAUSSIAN, "--profile"], _FIT + _PROFILE),
    **{
        f"Gaussian, rows written as .{kind}": (
            [GAUSSIAN, "--output", f"FOLDER/rows.{kind}"],
            _FIT + _ROWS.format(kind),
        )
        for kind in ("csv", "parquet")
    },
    "Gaussians of 30 rows, --by": ([GAUSSIAN, *_START, "--by", "group"], _GAUSSIAN + _BY),
    "Gaussians of 30 rows, --shared": (
        [GAUSSIAN, *_START, "--by", "group", "--shared", "s"],
        _GAUSSIAN + _SHARED,
    ),
}


def _columns(feature: str, rows: int) -> dict[str, Any]:
    rng, row = np.random.default_rng(0), np.arange(rows - rows % _POINTS * ("--" in feature))
    x = (row % _POINTS + rng.random(len(row))) / 3
    columns = {"x": x, "y": 3 * np.exp(-((x - 5) ** 2) / 2) + 1 + rng.normal(0, 0.1, len(row))}
    if feature == "20 variables":
        columns |= {f"x{i}": rng.normal(5, 2, rows) for i in range(21)}
    columns |= {"error": 0.05 + x / 100} if "weights" in feature else {}
    columns = {name: values.round(6) for name, values in columns.items()}
    return columns | ({"group": row // _POINTS} if "--" in feature else {})


def through_command(feature: str, rows: int) -> Case:
    (formula, *options), lines = FEATURES[feature]
    *options, lines = (text.replace("FOLDER", folder().as_posix()) for text in (*options, lines))
    path = folder() / "feature.csv"
    pyarrow.csv.write_csv(pa.table(_columns(feature, rows)), path)

    def with_table() -> list[float]:
        """The peer prints no record of each group, so neither does this."""
        output = folder() / "groups.parquet"
        words = ["-m", "symfit", formula, str(path), *options, "--output", str(output)]
        assert subprocess.run([sys.executable, *words], capture_output=True).returncode < 2
        first = pyarrow.parquet.read_table(output).slice(0, 1).to_pylist()[0]
        return [first[name] for name in "amsc"]

    return Case(
        with_table if "--by" in options else partial(run_symfit, formula, path, *options),
        {"Polars script": run_script("Polars", path, lines)},
    )


def entries() -> Iterator[Entry]:
    for feature in FEATURES:
        for rows in SIZES:
            yield Entry(feature, "command", rows, partial(through_command, feature, rows))
