"""Made-up spectra of every shape, drawn with SciPy, whose true parameters are known."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import voigt_profile

import symfit

SHAPES = {
    "gaussian": ("area", "centre", "fwhm"),
    "lorentzian": ("area", "centre", "fwhm"),
    "voigt": ("area", "centre", "fwhm_g", "fwhm_l"),
    "pseudo_voigt": ("area", "centre", "fwhm", "eta"),
}
KINDS = ("apart", "overlapping", "shoulders", "weak beside strong", "dips", "curved baseline")
SIGMAS = np.sqrt(8 * np.log(2))  # in a full width


def peak(shape: str, x: Any, area: float, centre: float, width: float, other: float = 0.0) -> Any:
    if shape == "voigt":
        return area * voigt_profile(x - centre, width / SIGMAS, other / 2)
    share = {"gaussian": 0.0, "lorentzian": 1.0}.get(shape, other)
    gaussian = np.exp(-0.5 * (SIGMAS * (x - centre) / width) ** 2) * SIGMAS / np.sqrt(2 * np.pi)
    lorentzian = 2 / np.pi / (1 + (2 * (x - centre) / width) ** 2)
    return area / width * ((1 - share) * gaussian + share * lorentzian)


class Spectrum(NamedTuple):
    model: str
    x: Any
    y: Any
    truth: dict[str, float]


def spectrum(
    rng: Any, shape: str, count: int, kind: str = "apart", rows: int = 400, noise: float = 0.02
) -> Spectrum:
    """The peaks are about 1 high, before all is put in other units."""
    places = (np.arange(count) + 0.5 + rng.uniform(-0.2, 0.2, count)) / max(count, 1) * 0.8 + 0.1
    widths = rng.uniform(0.12, 0.3, count) * 0.8 / max(count, 2)
    heights = rng.uniform(0.5, 1.5, count)
    if kind == "overlapping":
        widths *= 3.5
    elif kind == "shoulders":
        places[1::2] = (places + widths * rng.uniform(0.6, 1.0, count))[: count - 1 : 2]
        heights[1::2] *= 0.35
    elif kind == "weak beside strong":
        heights = 10 ** rng.uniform(-0.8, 1.5, count)
    origin, span = rng.choice([0.0, 3.0, 30.0]), 10 ** rng.uniform(-2, 3)
    unit, degree = 10 ** rng.uniform(-3, 5), 2 if kind == "curved baseline" else 1
    x = span * (origin + np.linspace(0, 1, rows)[:: rng.choice([1, -1])])
    baseline = np.polynomial.Polynomial(unit * rng.normal(0, 0.5, degree + 1), [x.min(), x.max()])
    truth = {f"c{i}": value for i, value in enumerate(baseline.convert().coef)}
    y = baseline(x) + unit * rng.normal(0, noise, rows)
    for i, (place, width, height) in enumerate(zip(places, span * widths, heights), 1):
        share = rng.uniform(0.1, 0.9)
        rest = {"voigt": [(1 - share) * width, share * width], "pseudo_voigt": [width, share]}
        values = [1.0, span * (origin + place), *rest.get(shape, [width])]
        values[0] = unit * height / peak(shape, values[1], *values) * (-1 if kind == "dips" else 1)
        truth |= {f"{name}{i}": value for name, value in zip(SHAPES[shape], values)}
        y = y + peak(shape, x, *values)
    return Spectrum(f"peaks({shape}, x, {count}) + poly(x, {degree})", x, y, truth)


def generate(each: int, seed: int, counts: tuple[int, ...] = (2, 4, 7)) -> Iterator[Spectrum]:
    rng = np.random.default_rng(seed)
    for shape in SHAPES:
        for count in counts:
            for kind in KINDS * each:
                yield spectrum(rng, shape, count, kind, int(rng.choice([150, 400, 1200])))


def is_found(case: Spectrum) -> bool:
    """Whether the search does as well as a fit that starts from the truth."""
    model, x, y, truth = case
    best = symfit.fit(model, x=x, y=y, start=truth, steps=500)
    return bool(symfit.fit(model, x=x, y=y).sse <= best.sse * (1 + 1e-6))


def counted(rng: Any, count: int) -> int:
    """How many peaks `auto` finds, where there are so many clear ones."""
    shape = str(rng.choice(list(SHAPES)))
    _, x, y, _ = spectrum(rng, shape, count, rows=int(rng.choice([150, 400, 1200])), noise=0.04)
    result = symfit.fit(f"peaks({shape}, x, auto) + poly(x, 1)", x=x, y=y)
    return len(result.peaks)
