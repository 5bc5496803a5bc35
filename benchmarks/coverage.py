"""How often intervals hold the truth under each noise: `python -m benchmarks.coverage [SETS]`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import symfit
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate


class Study(NamedTuple):
    model: str
    truth: dict[str, float]
    x: Any
    draw: Callable[[np.random.Generator, Any], Any]  # a response, from the true curve
    options: dict[str, Any]
    by_profile: bool = False


def _decay(height: float, level: float, draw: Any, **options: Any) -> Study:
    truth = {"a": height, "k": 3.0, "c": level}
    return Study("a*exp(-x/k) + c", truth, np.linspace(0, 15, 40), draw, options)


def _counted(rng: np.random.Generator, mean: Any) -> Any:
    return rng.poisson(mean)


_DOSES = np.append(0, np.geomspace(0.5, 32, 9))
STUDIES = {
    "Poisson, 1,000 counts": _decay(100, 4, _counted, noise="poisson"),
    "Poisson, 100 counts, by profile": _decay(10, 0.4, _counted, noise="poisson")._replace(
        by_profile=True
    ),
    "Binomial, 10 doses of 60": Study(
        "x**h/(e**h + x**h)",
        {"e": 4.0, "h": 2.0},
        _DOSES,
        lambda rng, chance: rng.binomial(60, chance),
        {"noise": "binomial", "trials": 60},
    ),
    "Relative, 10%": _decay(100, 4, lambda rng, m: rng.gamma(100, m / 100), noise="relative"),
    "sigma = 0.5 + 0.05*fit": _decay(
        100, 4, lambda rng, m: rng.normal(m, 0.5 + 0.05 * m), sigma="0.5 + 0.05*fit"
    ),
    "weights = 1/fit": _decay(
        100, 4, lambda rng, m: rng.normal(m, 0.3 * np.sqrt(m)), weights="1/fit"
    ),
    "Equal, in triplicate": _decay(100, 4, lambda rng, m: rng.normal(m, 2))._replace(
        x=np.linspace(0, 15, 8).repeat(3)
    ),
}


def run(study: Study, sets: int) -> tuple[Any, float, float]:
    """The coverage of each parameter and of new rows, and the share of fits with a note."""
    rng, held, predicted, noted = np.random.default_rng(2027), [], [], []
    mean = evaluate(parse(study.model).model, study.truth | {"x": study.x})
    for _ in range(sets):
        y, new = study.draw(rng, mean), study.draw(rng, mean) / study.options.get("trials", 1)
        fit = symfit.fit(study.model, x=study.x, y=y, start=study.truth, **study.options)
        ends = fit.profile() if study.by_profile else fit.confidence_intervals()
        held.append([ends[n].low <= value <= ends[n].high for n, value in study.truth.items()])
        low, high = fit.predict_intervals(study.x).prediction
        predicted.append((low <= new) & (new <= high))
        noted.append(bool(fit.notes))
    return np.mean(held, axis=0), float(np.mean(predicted)), float(np.mean(noted))


def main(sets: int = 2000) -> None:
    warnings.simplefilter("ignore")
    print("| Noise | 95% intervals of the parameters | Of new rows | Fits with a note |")
    print("|---|---|--:|--:|")
    for name, study in STUDIES.items():
        held, predicted, noted = run(study, sets)
        cells = ", ".join(f"{share:.1%}" for share in held)
        print(f"| {name} | {cells} | {predicted:.1%} | {noted:.2%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
