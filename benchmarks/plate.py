"""A plate of growth curves with a column for each well, beside the script a user would write."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.command import folder
from benchmarks.harness import Case, Entry

LOGISTIC = "K/(1+exp(-r*(x-m)))+c"
_SCRIPT = """import numpy as np, pandas as pd
from scipy.optimize import curve_fit
def logistic(x, K, r, m, c): return K/(1+np.exp(-r*(x-m)))+c
plate, rows = pd.read_csv({path!r}), []
x = plate.pop("time").to_numpy()
for well, y in plate.items():
    p, cov = curve_fit(logistic, x, y.to_numpy(), [1, 0.8, 10, 0.1])
    rows.append([well, *p, *np.sqrt(np.diag(cov))])
names = ["well", *"Krmc", *(f"{{n}}_stderr" for n in "Krmc")]
pd.DataFrame(rows, columns=names).to_csv({output!r}, index=False)"""


def plate_file(wells: int, reads: int) -> Path:
    rng, time = np.random.default_rng(0), np.linspace(0, 24, reads)
    height, rate, middle, base = (
        rng.uniform(*ends, (wells, 1)) for ends in ((0.6, 1.4), (0.5, 1.1), (7, 13), (0.08, 0.12))
    )
    curves = rng.normal(height / (1 + np.exp(-rate * (time - middle))) + base, 0.01)
    names = [f"{chr(65 + well % 16)}{well // 16 + 1}" for well in range(wells)]
    frame = pd.DataFrame(np.c_[time, curves.T].round(4), columns=["time", *names])
    frame.to_csv(path := folder() / "plate.csv", index=False)
    return path


def _rates(words: list[str], output: Path) -> np.ndarray:
    subprocess.run([sys.executable, *words], capture_output=True, check=True)
    return np.asarray(pd.read_csv(output)["r"])


def by_column(wells: int, reads: int) -> Case:
    path, output = plate_file(wells, reads), folder() / "fits.csv"
    ours = ["-m", "symfit", LOGISTIC, str(path), "--x", "time", "--by", "column"]
    script = ["-c", _SCRIPT.format(path=str(path), output=str(output))]
    return Case(
        partial(_rates, [*ours, "--output", str(output)], output),
        {"pandas script": partial(_rates, script, output)},
    )


def entries() -> Iterator[Entry]:
    for wells, reads in ((384, 1000), (384, 10_000), (3840, 1000)):
        job = f"plate of {wells:,} wells by {reads:,} reads, no start"
        yield Entry(job, "command", wells * reads, partial(by_column, wells, reads))
