"""One fit of each kind, run on the platform itself, in a copy of examples/.

It prints the versions, and then a line of JSON for each fit: its name and its numbers. Fits share
formulas where they can, since compiling under emulation is slow.
"""

import importlib.metadata
import json
import platform
import re
import runpy
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding

import symfit

DECAY = "counts = a*exp(-k*time) + c"
FITS: dict[str, Callable[[], Any]] = {}


def kind(function: Callable[[], Any]) -> Callable[[], Any]:
    return FITS.setdefault(function.__name__, function)


def figures(result: Any) -> list[Any]:
    assert np.all(np.asarray(result.status) == "converged"), result.status
    return [*result.params.values(), *result.stderr.values(), result.sse]


def fitted(formula: str, data: Any, **options: Any) -> list[Any]:
    return figures(symfit.fit(formula, data, **options))


def decays(curves: int, points: int) -> dict[str, Any]:
    """A long table. Its noise is uniform, which is drawn with the same bits everywhere."""
    time, curve = np.tile(np.linspace(0, 10, points), curves), np.repeat(np.arange(curves), points)
    noise = np.random.default_rng(0).random(time.size) - 0.5
    counts = np.round((3 + curve % 5) * np.exp(-0.45 * time) + 0.8 + 0.2 * noise, 6)
    return {"time": time, "counts": counts, "curve": curve}


@kind
def linear() -> Any:
    return fitted("m1*x**3+m2*x**2+m3*x+b", "tmall.csv")


@kind
def no_start() -> Any:
    return fitted(DECAY, "decay.csv")


@kind
def weights() -> Any:
    return fitted(DECAY, "decay.csv", sigma="error")


@kind
def robust() -> Any:
    data = decays(1, 60)
    data["counts"][[7, 30]] += 5
    return fitted(DECAY, data, robust="huber")


@kind
def bounds() -> Any:
    result = symfit.fit(DECAY, "decay.csv", bounds={"k": (0, 0.4)})
    assert result.params["k"] == 0.4
    return [*result.params.values(), result.sse]


@kind
def threads() -> Any:
    alone, together = (fitted(DECAY, decays(1, 300_000), threads=count) for count in (1, 4))
    assert alone == together
    return together


@kind
def batch() -> Any:
    return figures(symfit.fit_many(DECAY, decays(300, 30), by="curve"))


@kind
def shared() -> Any:
    return figures(symfit.fit_many(DECAY, decays(20, 30), by="curve", shared=["k"]))


@kind
def peaks() -> Any:
    return fitted("peaks(voigt, x, 4) + poly(x, 1)", "spectrum.csv")


@kind
def responses() -> Any:
    formula = "parent = P0*exp(-k*day); product = f*P0*k/(k - m)*(exp(-m*day) - exp(-k*day))"
    return fitted(formula, "breakdown.csv")


@kind
def complex_response() -> Any:
    formula = "s = 2j*pi*f; re + 1j*im = R0 + R1/(1 + s*R1*C1) + R2/(1 + R2*Q*s**n)"
    return fitted(formula, "impedance.csv")


@kind
def poisson() -> Any:
    return fitted(DECAY, "counts.csv", noise="poisson")


@kind
def binomial() -> Any:
    return fitted("dead = 1/(1 + (ld50/dose)^h)", "mortality.csv", noise="binomial", trials="total")


@kind
def errors_in_x() -> Any:
    return fitted("rate = Vm*conc/(K+conc)", "uptake.csv", sigma="rate_sd", sigma_x="conc_sd")


@kind
def implicit() -> Any:
    return fitted("0 = (x-a)^2 + (y-b)^2 - r^2", "bore.csv", sigma_x={"x": "sx", "y": "sy"})


@kind
def ode() -> Any:
    return fitted("dA/dt = -k1*A; dB/dt = k1*A - k2*B; A(0) = A0; B(0) = 0", "kinetics.csv")


@kind
def derived() -> Any:
    half = symfit.fit(DECAY, "decay.csv").derive("log(2)/k")
    return [half.value, half.stderr, half.interval]


@kind
def invert() -> Any:
    (root,) = command(DECAY, "decay.csv", "--invert", "3")["inversions"][0]["solutions"]
    return root.values()


@kind
def save_and_load() -> Any:
    result = symfit.fit(DECAY, "decay.csv")
    for _ in range(2):  # the second replaces a file
        result.save("fit.json")
    loaded = symfit.load("fit.json")
    assert loaded.params == result.params
    return [*figures(loaded), loaded.predict(2.5)]


@kind
def plot() -> Any:
    from PIL import Image

    symfit.fit(DECAY, "decay.csv").plot("decay.png")
    with Image.open("decay.png") as image:
        pixels = np.asarray(image.convert("L"))
    assert pixels.min() < 100 < np.median(pixels)  # ink on paper
    return pixels.shape


@kind
def xlsx() -> Any:
    import xlsxwriter

    with xlsxwriter.Workbook("decay.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for place, (name, values) in enumerate(decays(1, 40).items()):
            sheet.write_column(0, place, [name, *values.tolist()])
    return fitted(DECAY, "decay.xlsx")


@kind
def parquet() -> Any:
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(decays(1, 40)), "decay.parquet")
    return fitted(DECAY, "decay.parquet")


def command(*words: str, **options: Any) -> Any:
    program = [sys.executable, "-m", "symfit", *words, "--json"]
    return json.loads(subprocess.check_output(program, **options))


@kind
def pipes() -> Any:
    """The command, from standard input and the cache, with no Numba in the process."""
    return list(command(DECAY, "-", input=Path("decay.csv").read_bytes())["params"].values())


@kind
def emitted_module() -> Any:
    symfit.fit(DECAY, "decay.csv").emit("emitted.py")
    module, data = runpy.run_path("emitted.py", run_name="emitted"), decays(1, 40)
    return [module["predict"](2.5), module["fit"](data["time"], data["counts"])]


def versions() -> str:
    required = importlib.metadata.requires("symfit-jit") or ()
    names = [re.split("[<>=]", each)[0] for each in required if "extra" not in each]
    libraries = [f"{name} {importlib.metadata.version(name)}" for name in names]
    system = f"{binding.get_process_triple()} ({binding.get_host_cpu_name()})"
    return ", ".join([system, f"Python {platform.python_version()}", *libraries])


def main() -> int:
    warnings.simplefilter("error", RuntimeWarning)
    print(versions(), flush=True)
    status = 0
    for name in sys.argv[1:] or FITS:
        try:
            numbers = np.hstack([np.ravel(part) for part in FITS[name]()]).astype(float)
            print(json.dumps({name: numbers.tolist()}), flush=True)
        except Exception:
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
