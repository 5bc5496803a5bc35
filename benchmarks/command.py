"""The whole command, beside the script that a user would write."""

from __future__ import annotations

import atexit
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import Case, Entry
from benchmarks.single import GAUSSIAN, SIZES

CUBIC = "m1*x**3+m2*x**2+m3*x+b"
_SHEETS = (".xlsx", ".ods")
_PART = 1_000_000
_fresh = itertools.count()
_peaks: dict[str, float] = {}  # by program, in MB

# The peak memory of a child counts its parent's at the fork, so a small process starts it.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)"""
_READERS = {
    "pandas": "import pandas as pd; t = pd.read_{kind}({path!r})",
    "Polars": "import polars as pl; t = pl.read_{kind}({path!r})",
}
_COLUMNS = "import numpy as np; x, y = (t[c].to_numpy() for c in t.columns[:2])"
_POLYFIT = "p = np.polyfit(x, y, 3, cov=True)[0]"
_CURVE_FIT = """from scipy.optimize import curve_fit
p = curve_fit(lambda x, {names}: {formula}, x, y, {start})[0]"""


@cache
def folder() -> Path:
    path = Path(tempfile.mkdtemp(prefix="symfit-benchmark-"))
    atexit.register(shutil.rmtree, path)
    return path


def _run(name: str, words: list[str], **settings: str) -> Any:
    """The program's answer. Its first run also notes its peak memory."""
    is_first = name not in _peaks
    command = [*([sys.executable, "-c", _LAUNCHER] * is_first), sys.executable, *words]
    lines = subprocess.run(
        command, capture_output=True, check=True, env=os.environ | settings
    ).stdout.splitlines()
    if is_first:
        _peaks[name] = float(lines[-1])
    return json.loads(lines[0])


def run_symfit(*words: Any, **settings: str) -> list[float]:
    record = _run("symfit", ["-m", "symfit", *map(str, words), "--json"], **settings)
    return list(record["params"].values())


def run_script(reader: str, path: Path, fit: str) -> Any:
    kind = {".xlsx": "excel", ".ods": "excel", ".parquet": "parquet"}.get(path.suffix, "csv")
    lines = [_READERS[reader].format(kind=kind, path=str(path)), _COLUMNS, fit, "print(p.tolist())"]
    return partial(_run, f"{reader} script", ["-c", "\n".join(lines)])


def _memory() -> str:
    return "peak memory " + ", ".join(f"{name} {size:,.0f} MB" for name, size in _peaks.items())


def _table(rows: int, is_gaussian: bool, seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows).round(6)
    clean = (
        3 * np.exp(-((x - 5) ** 2) / 2) + 1 if is_gaussian else 0.5 * x**3 - 2 * x**2 + 3 * x + 1
    )
    return pa.table({"x": x, "y": (clean + rng.normal(0, 0.1, rows)).round(6)})


def data_file(suffix: str, rows: int, is_gaussian: bool = False) -> Path:
    path = folder() / f"{rows}-{is_gaussian}{suffix}"
    if path.exists():
        return path
    for other in folder().glob("*-*.*"):  # some are gigabytes
        other.unlink()
    parts = (_table(min(rows, _PART), is_gaussian, seed) for seed in range(-(-rows // _PART)))
    if suffix in (".csv", ".parquet"):
        writer = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
        with writer(path, _table(1, False, 0).schema) as output:
            for part in parts:
                output.write_table(part)
    else:
        frame: pd.DataFrame = next(parts).to_pandas()
        (frame.to_excel if suffix in _SHEETS else frame.to_csv)(path, index=False)
    return path


def start_up(state: str) -> Case:
    _peaks.clear()
    path, formula = Path("examples/tmall.csv"), CUBIC
    peer = run_script(
        "pandas", path, _CURVE_FIT.format(names="m1, m2, m3, b", formula=CUBIC, start=None)
    )
    if state == "new 50-parameter formula":
        path = data_file(".csv", 1000, is_gaussian=True)
        waves = (f"a{k}*sin({k}*w*x)+d{k}*cos({k}*w*x)" for k in range(1, 25))
        formula = "+".join(waves) + "+b"

    def ours() -> list[float]:
        words = [formula if state == "cached" else f"{formula}{os.getpid()}_{next(_fresh)}", path]
        if state == "first run after installing":
            return run_symfit(*words, SYMFIT_CACHE_DIR=str(folder() / f"cache{next(_fresh)}"))
        return run_symfit(*words, *["--bounds", "w=0.5:0.7"] * (formula != CUBIC))

    return Case(ours, {"pandas script": peer})


def from_file(suffix: str, rows: int, is_gaussian: bool = False) -> Case:
    _peaks.clear()
    path, fit = data_file(suffix, rows, is_gaussian), _POLYFIT
    if is_gaussian:
        fit = _CURVE_FIT.format(
            names="a, m, s, c", formula=GAUSSIAN.replace("exp", "np.exp"), start=[2.7, 4.5, 1.1, 1]
        )
    readers = ["pandas"] if suffix in _SHEETS else _READERS
    peers = {f"{reader} script": run_script(reader, path, fit) for reader in readers}
    ours = partial(run_symfit, GAUSSIAN if is_gaussian else CUBIC, path)
    return Case(ours, peers, remark=_memory if rows >= _PART else None)


def beyond_memory(suffix: str, is_gaussian: bool) -> Case:
    """No peer fits this much, so the measure is only reading the file."""
    _peaks.clear()
    path = data_file(suffix, 100 * _PART, is_gaussian)
    function = "read_csv" if suffix == ".csv" else "read_table"
    read = f"import pyarrow{suffix} as f; f.{function}({str(path)!r})"
    truth = [3, 5, 1, 1] if is_gaussian else [0.5, -2, 3, 1]
    peer = partial(_run, "only reading it", ["-c", f"{read}; print({truth})"])
    return Case(
        partial(run_symfit, GAUSSIAN if is_gaussian else CUBIC, path),
        {"only reading it": peer},
        remark=_memory,
    )


def entries() -> Iterator[Entry]:
    for state in (
        "cached",
        "new formula",
        "first run after installing",
        "new 50-parameter formula",
    ):
        yield Entry(
            f"start-up, {state}", "command", 1000 if "50" in state else 13, partial(start_up, state)
        )
    for suffix, sizes in {
        ".csv": (*SIZES, 10 * _PART),
        ".csv.gz": SIZES[1:],
        ".parquet": SIZES,
        ".xlsx": SIZES[:2],
        ".ods": SIZES[:2],
    }.items():
        for rows in sizes:
            yield Entry(f"cubic from {suffix}", "command", rows, partial(from_file, suffix, rows))
    for rows in SIZES:
        yield Entry(
            "Gaussian from .csv, no start", "command", rows, partial(from_file, ".csv", rows, True)
        )
    for suffix, name in itertools.product((".parquet", ".csv"), ("cubic", "Gaussian")):
        prepare = partial(beyond_memory, suffix, name == "Gaussian")
        yield Entry(f"streamed {name} from {suffix}", "command", 100 * _PART, prepare)
