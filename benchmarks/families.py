"""Problems drawn at random from families of formulas that the reference sets do not hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import erf, erfc

# Each parameter's range, for x from 0 to 10.
_PEAK = "a{0}*exp(-(x-m{0})**2/(2*s{0}**2))"
_LINE = "a{0}/(1+((x-m{0})/s{0})**2)"


def _peaks(shape: str, count: int) -> tuple[str, dict[str, tuple[float, float]]]:
    ranges: dict[str, tuple[float, float]] = {"c": (-1, 1)}
    for i in range(count):
        left, room = 0.5 + 9 * i / count, 9 / count
        ranges |= {f"a{i}": (1, 5), f"m{i}": (left + 0.2 * room, left + 0.8 * room)}
        ranges |= {f"s{i}": (0.06 * room, 0.25 * room)}
    return "+".join(shape.format(i) for i in range(count)) + "+c", ranges


FAMILIES: dict[str, tuple[str, dict[str, tuple[float, float]]]] = {
    "stretched exponential": (
        "a*exp(-(x/tau)**b)+c",
        {"a": (1, 5), "tau": (0.5, 4), "b": (0.4, 2.5), "c": (-1, 1)},
    ),
    "Gompertz": ("a*exp(-b*exp(-k*x))", {"a": (1, 9), "b": (2, 40), "k": (0.5, 2)}),
    "Fano": (
        "a*(q*g+x-m)**2/(g**2+(x-m)**2)+c",
        {"a": (0.5, 3), "q": (-3, 3), "g": (0.15, 1), "m": (2, 8), "c": (0, 2)},
    ),
    "three Gaussians": _peaks(_PEAK, 3),
    "five Gaussians": _peaks(_PEAK, 5),
    "four Lorentzians": _peaks(_LINE, 4),
    "beats": (
        "a*sin(w*x+p)+b*sin(v*x+q)",
        {"a": (1, 3), "w": (8, 9), "p": (-3, 3), "b": (1, 3), "v": (9.4, 11), "q": (-3, 3)},
    ),
    "modulated wave": (
        "a*sin(w*x+p)*cos(v*x+q)+c",
        {"a": (1, 3), "w": (6, 20), "p": (-3, 3), "v": (0.5, 2), "q": (-3, 3), "c": (-1, 1)},
    ),
    "damped sine": (
        "a*exp(-x/tau)*sin(2*pi*f*x+p)+c",
        {"a": (1, 5), "tau": (1, 10), "f": (0.2, 5), "p": (-3, 3), "c": (-3, 3)},
    ),
    "chirp": ("a*sin(k*x**2+w*x+p)", {"a": (1, 3), "k": (0.02, 0.2), "w": (1, 4), "p": (-3, 3)}),
    "wave packet": (
        "a*exp(-((x-m)/s)**2)*cos(w*(x-m)+p)",
        {"a": (1, 3), "m": (3, 7), "s": (0.7, 2), "w": (4, 15), "p": (-3, 3)},
    ),
    "pseudo-Voigt": (
        "a*(e/(1+((x-m)/s)**2)+(1-e)*exp(-log(2)*((x-m)/s)**2))+b*x+c",
        {"a": (2, 9), "e": (0.2, 0.8), "m": (2, 8), "s": (0.2, 1), "b": (-0.2, 0.2), "c": (0, 2)},
    ),
    "tailed peak": (
        "a*exp(k*(m-x)+(k*s)**2/2)*erfc((m+k*s**2-x)/(sqrt(2)*s))",
        {"a": (1, 5), "k": (0.5, 2), "m": (2, 5), "s": (0.2, 0.8)},
    ),
    "log-normal peak": (
        "a/x*exp(-(log(x)-m)**2/(2*s**2))",
        {"a": (1, 9), "m": (-0.3, 1.7), "s": (0.15, 0.7)},
    ),
    "two steps": (
        "a*tanh((x-m)/s)+b*erf((x-n)/t)+c",
        {"a": (1, 3), "m": (2, 4), "s": (0.2, 1), "b": (-3, -1), "n": (6, 8), "t": (0.2, 1)}
        | {"c": (-1, 1)},
    ),
    "five-parameter logistic": (
        "d+(a-d)/(1+(x/c)**b)**g",
        {"d": (0, 1), "a": (3, 6), "c": (1, 4), "b": (1.5, 5), "g": (0.5, 2)},
    ),
    "substrate inhibition": ("v*x/(k+x+x**2/i)", {"v": (1, 9), "k": (0.2, 2), "i": (1, 9)}),
    "Planck": ("a*x**3/(exp(x/t)-1)", {"a": (0.5, 5), "t": (0.4, 2)}),
    "Morse": (
        "d*(1-exp(-a*(x-r)))**2+c",
        {"d": (1, 5), "a": (0.3, 0.7), "r": (1, 2), "c": (-5, 0)},
    ),
    "resonance": ("a/sqrt((w**2-x**2)**2+(g*x)**2)", {"a": (1, 9), "w": (2, 8), "g": (0.15, 1.5)}),
    "slit": (
        "a*(sin(k*(x-m))/(k*(x-m)))**2+c",
        {"a": (1, 5), "k": (1, 5), "m": (3, 7), "c": (0, 1)},
    ),
    "Weibull growth": (
        "a-b*exp(-k*x**n)",
        {"a": (5, 9), "b": (3, 5), "k": (0.05, 0.5), "n": (1.2, 2.5)},
    ),
    "onset": ("a*max(x-t,0)**n+c", {"a": (0.5, 2), "t": (2, 6), "n": (1.1, 2), "c": (0, 1)}),
    "broken line": ("a*abs(x-m)+b*x+c", {"a": (0.5, 2), "m": (2, 8), "b": (-1, 1), "c": (0, 1)}),
}


def as_function(formula: str, names: list[str]) -> Callable[..., Any]:
    """One of the formulas above, or of the reference sets, as a NumPy function for the peers."""
    scope = vars(np) | {"erf": erf, "erfc": erfc, "max": np.maximum, "min": np.minimum}
    return eval(f"lambda {', '.join(names)}: {formula.replace('^', '**')}", scope)


def generate(each: int, seed: int) -> Iterator[dict[str, Any]]:
    """The answer to reach is SciPy's, started from the true values."""
    rng = np.random.default_rng(seed)
    for name, (formula, ranges) in FAMILIES.items():
        function = as_function(formula, ["x", *ranges])
        for _ in range(each):
            truth = [rng.uniform(*ends) for ends in ranges.values()]
            rows = int(rng.integers(120, 600))
            x = np.linspace(0.05, 10, rows) if rng.random() < 0.6 else rng.uniform(0.05, 10, rows)
            clean = function(x, *truth)
            y = clean + rng.normal(0, clean.std() * 10 ** rng.uniform(-2.5, -1), rows)
            with np.errstate(all="ignore"):
                best = least_squares(lambda p, f=function, x=x, y=y: f(x, *p) - y, truth)
            yield {"name": name, "model": formula, "data": {"x": x, "y": y}, "sse": 2 * best.cost}
