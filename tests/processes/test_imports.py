"""Most of a cached command's time goes to imports, so it loads only what its job needs."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

HOUSES = Path(__file__).parents[2] / "examples" / "houses.csv"
HEAVY = {
    *("numba", "sympy", "jinja2", "scipy", "pandas", "pyarrow", "matplotlib", "dask", "rich"),
    *("chardet", "python_calamine", "numpy.ma", "concurrent.futures", "logging", "html"),
    *("symfit.solve.shared", "symfit.solve.descent", "symfit.report.tables.export"),
    "llvmlite.binding",
}
FOR_SEARCHES_AND_BATCHES = {"numpy.random", "symfit.api.fits", "symfit.solve.batch"}
FOR_SEARCHES_AND_BATCHES |= {"symfit.solve.start.search"}
_SCRIPT = """import sys
from symfit.cli.main import run
assert run(sys.argv[1:]) == 0
print(*sys.modules, file=sys.stderr)"""


def imported_once_cached(*words):
    command = [sys.executable, "-c", _SCRIPT, *map(str, words)]
    for _ in range(2):
        done = subprocess.run(command, capture_output=True, check=True, text=True)
    modules = set(done.stderr.split())
    assert "symfit.api.pipeline" in modules
    return modules


def test_the_modules_named_here_exist():
    """Or a renamed one could be loaded unnoticed."""
    assert [name for name in HEAVY | FOR_SEARCHES_AND_BATCHES if not find_spec(name)] == []


def test_the_plain_command():
    assert not imported_once_cached("m*x+b", HOUSES) & (HEAVY | FOR_SEARCHES_AND_BATCHES)


def test_ten_thousand_rows(tmp_path):
    x = np.linspace(0, 10, 10_000)
    np.savetxt(path := tmp_path / "t.csv.gz", np.c_[x, x + np.sin(x**3)], "%.6f", ",")
    assert not imported_once_cached("m*x+b", path) & (HEAVY | FOR_SEARCHES_AND_BATCHES)


def test_a_plate_with_no_start(tmp_path):
    rng, time = np.random.default_rng(0), np.linspace(0, 24, 500)[:, None]
    wells = rng.normal(1 / (1 + np.exp(rng.uniform(7, 13, 96) - time)), 0.01)
    header = ",".join(["time", *(f"w{well}" for well in range(96))])
    np.savetxt(
        plate := tmp_path / "plate.csv", np.c_[time, wells], "%.4f", ",", "\n", header, "", ""
    )
    words = "K/(1+exp(-r*(x-m)))+c", plate, "--x", "time", "--by", "column"
    assert not imported_once_cached(*words, "--output", tmp_path / "fits.csv") & HEAVY
