"""A spectrum of two arcs, alone and ten thousand at a time, against SciPy from the same start."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import least_squares

import symfit
from benchmarks.harness import Case, Entry

_FORMULA = "Z = R0 + R1/(1 + 2j*pi*x*R1*C1) + R2/(1 + 2j*pi*x*R2*C2)"
_TRUTH = {"R0": 12.0, "R1": 40.0, "C1": 2e-6, "R2": 90.0, "C2": 3e-4}
_START = {"R0": 10.0, "R1": 50.0, "C1": 3e-6, "R2": 70.0, "C2": 2e-4}
_FREQUENCIES = np.geomspace(0.1, 1e5, 60)
_TURNS = 2j * np.pi * _FREQUENCIES
_LOOPED = 100


def _impedance(r0: Any, r1: Any, c1: Any, r2: Any, c2: Any) -> Any:
    return r0 + r1 / (1 + _TURNS * r1 * c1) + r2 / (1 + _TURNS * r2 * c2)


def _spectra(count: int) -> Any:
    rng = np.random.default_rng(0)
    clean = _impedance(*(value * rng.uniform(0.8, 1.25, (count, 1)) for value in _TRUTH.values()))
    return clean + 0.3 * (rng.normal(size=clean.shape) + 1j * rng.normal(size=clean.shape))


def _by_scipy(z: Any, method: str) -> Any:
    start = np.array(list(_START.values()))
    fit = least_squares(
        lambda p: (_impedance(*p) - z).view(float), start, method=method, x_scale=start
    )
    return fit.x


def _one() -> Case:
    (z,) = _spectra(1)
    return Case(
        lambda: symfit.fit(_FORMULA, x=_FREQUENCIES, y=z, start=_START).outcome.params,
        {f"least_squares ({m})": lambda m=m: _by_scipy(z, m) for m in ("lm", "trf")},  # type: ignore[misc]
    )


def _many(start: dict[str, float] | None) -> Case:
    spectra = _spectra(10_000)
    return Case(
        lambda: symfit.fit_many(_FORMULA, x=_FREQUENCIES, y=spectra, start=start).outcome.params,
        {"least_squares (lm) loop": lambda: [_by_scipy(z, "lm") for z in spectra[:_LOOPED]]},
        _LOOPED / len(spectra),
    )


def entries() -> Iterator[Entry]:
    yield Entry("Impedance of two arcs", "Python", 60, _one)
    yield Entry("10,000 impedances of two arcs", "Python", 600_000, lambda: _many(_START))
    yield Entry("10,000 impedances, no start", "Python", 600_000, lambda: _many(None))
