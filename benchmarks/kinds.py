"""Each kind of model through each interface, on few rows and on many, from the same start."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

import symfit
from benchmarks import kind_peers as peers
from benchmarks.command import folder, run_script, run_symfit
from benchmarks.harness import Case, Entry
from benchmarks.single import module_of

_SIZES = {"Python": (30, 10_000, 100_000), "module": (30, 10_000), "command": (10_000,)}
_DECAY, _RATES = "a*exp(-k*x) + c", {"a": 40.0, "k": 0.5, "c": 5.0}
_SCRIPT = """from benchmarks import kind_peers
p = kind_peers.{peer}({{c: t[c].to_numpy() for c in t.columns}}, np.array({start}))"""


class Kind(NamedTuple):
    formula: str
    truth: dict[str, float]
    columns: Callable[..., dict[str, Any]]  # from a generator, x and the true values
    peer: Callable[..., Any]
    library: str
    options: dict[str, Any] = {}
    arguments: Callable[[Any], dict[str, Any]] = lambda t: {"y": t["y"]}  # of a module's `fit`


def _shifted(rng: Any, x: Any, *p: float) -> dict[str, Any]:
    sx, sy = rng.uniform(0.02, 0.04, len(x)), rng.uniform(0.3, 0.6, len(x))
    return {"x": rng.normal(x, sx), "y": rng.normal(peers.decay(x, *p), sy), "sx": sx, "sy": sy}


def _ring(rng: Any, x: Any, a: float, b: float, r: float) -> dict[str, Any]:
    return dict(zip("xy", rng.normal([a + r * np.cos(x / 2), b + r * np.sin(x / 2)], 0.05)))


def _halves(rng: Any, x: Any, *p: float) -> dict[str, Any]:
    z = peers.arc(x, *p)
    return dict(zip(("re", "im"), rng.normal([z.real, z.imag], 0.3)))


KINDS = {
    "Poisson counts": Kind(
        _DECAY,
        _RATES,
        lambda rng, x, *p: {"y": 1.0 * rng.poisson(peers.decay(x, *p))},
        peers.poisson,
        "iminuit",
        {"noise": "poisson"},
    ),
    "proportions": Kind(
        "1/(1 + exp((m - x)/s))",
        {"m": 4.0, "s": 1.5},
        lambda rng, x, *p: {"y": 1.0 * rng.binomial(20, peers.share(x, *p)), "n": 20 + 0 * x},
        peers.binomial,
        "iminuit",
        {"noise": "binomial", "trials": "n"},
        lambda t: {"y": t["y"], "trials": t["n"]},
    ),
    "relative noise": Kind(
        _DECAY,
        _RATES,
        lambda rng, x, *p: {"y": rng.gamma(400, peers.decay(x, *p) / 400)},
        peers.relative,
        "reweighted leastsq",
        {"noise": "relative"},
    ),
    "a sigma of the fitted value": Kind(
        _DECAY,
        _RATES,
        lambda rng, x, *p: {"y": rng.normal(y := peers.decay(x, *p), 0.5 + 0.02 * y)},
        peers.sigma_of_fit,
        "reweighted leastsq",
        {"sigma": "0.5 + 0.02*fit"},
    ),
    "two responses, pooled": Kind(
        "A = a*exp(-j*x); B = j/(k - j)*(A - a*exp(-k*x))",
        {"a": 10.0, "j": 0.9, "k": 0.2},
        lambda rng, x, *p: dict(zip("AB", rng.normal(peers.reaction(x, *p), 0.1))),
        peers.responses,
        "leastsq",
        {"pooled": True},
        lambda t: {"y": {name: t[name] for name in "AB"}},
    ),
    "a complex response": Kind(
        "re + 1j*im = r0 + r1/(1 + 1j*x*tau)",
        {"r0": 10.0, "r1": 50.0, "tau": 0.6},
        _halves,
        peers.impedance,
        "leastsq",
        {},
        lambda t: {"y": t["re"] + 1j * t["im"]},
    ),
    "a Voigt line": Kind(
        "voigt(x, area, centre, g, l) + c",
        {"area": 20.0, "centre": 4.0, "g": 1.2, "l": 0.8, "c": 1.0},
        lambda rng, x, *p: {"y": rng.normal(peers.line(x, *p), 0.05)},
        peers.voigt,
        "leastsq",
    ),
    "errors in x": Kind(
        _DECAY,
        _RATES,
        _shifted,
        peers.errors_in_x,
        "odrpack",
        {"sigma": "sy", "sigma_x": "sx"},
        lambda t: {"y": t["y"], "weights": t["sy"] ** -2, "sigma_x": t["sx"]},
    ),
    "an implicit curve": Kind(
        "0 = (x - a)**2 + (y - b)**2 - r**2",
        {"a": 2.0, "b": -1.0, "r": 3.0},
        _ring,
        peers.circle,
        "odrpack",
    ),
    "differential equations": Kind(
        "dN/dx = r*N*(1 - N/K) - d*W*N; dW/dx = N; N(0) = N0; W(0) = 0",
        {"r": 1.8, "K": 10.0, "d": 0.04, "N0": 0.2},
        lambda rng, x, *p: {"N": rng.normal(peers.growth(x, *p), 0.05)},
        peers.system,
        "leastsq over odeint",
        {},
        lambda t: {"y": t["N"]},
    ),
}


def _job(kind: Kind, rows: int) -> tuple[dict[str, Any], dict[str, float]]:
    """The table, and a start that is 10% off."""
    x = np.linspace(0.1, 10, rows)
    table = {"x": x} | kind.columns(np.random.default_rng(rows), x, *kind.truth.values())
    return table, {n: v * (1 + 0.1 * (-1) ** i) for i, (n, v) in enumerate(kind.truth.items())}


@cache
def _emitted_fit(name: str) -> Any:
    table, start = _job(kind := KINDS[name], 100)
    return module_of(symfit.fit(kind.formula, table, start=start, **kind.options)).fit


def _through_command(kind: Kind, table: dict[str, Any], start: dict[str, float]) -> Case:
    path = folder() / "kind.csv"
    pyarrow.csv.write_csv(pa.table({name: v.round(6) for name, v in table.items()}), path)
    words = ["--start=" + ",".join(f"{name}={value}" for name, value in start.items())]
    for name, value in kind.options.items():
        words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    script = _SCRIPT.format(peer=kind.peer.__name__, start=list(start.values()))
    return Case(
        lambda: sorted(run_symfit(kind.formula, path, *words)),
        {f"Polars and {kind.library}": run_script("Polars", path, script + "\np.sort()")},
    )


def _case(name: str, interface: str, rows: int) -> Case:
    table, start = _job(kind := KINDS[name], rows)
    if interface == "command":
        return _through_command(kind, table, start)

    # The answers are sorted, since symfit has its own order of the parameters.
    def from_python() -> Any:
        result = symfit.fit(kind.formula, table, start=start, **kind.options)
        assert result.stderr
        return sorted(result.params.values())

    peer = {kind.library: lambda: np.sort(kind.peer(table, np.array([*start.values()])))}
    if interface == "Python":
        return Case(from_python, peer)
    arguments = kind.arguments(table)
    fit = partial(_emitted_fit(name), table["x"], arguments.pop("y"), start, **arguments)
    return Case(lambda: np.sort(fit()), peer)


def entries() -> Iterator[Entry]:
    for name in KINDS:
        for interface, sizes in _SIZES.items():
            for rows in sizes:
                yield Entry(name, interface, rows, partial(_case, name, interface, rows))
