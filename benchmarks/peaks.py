"""Spectra: six Voigt peaks beside lmfit, and each shape beside its formula written out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lmfit.models import LinearModel, VoigtModel

import symfit
from benchmarks.harness import Case, Entry
from benchmarks.spectra import SHAPES, SIGMAS, spectrum
from symfit.formula.language import shapes

_ROWS, _COUNT = 2000, 6


def _problem(shape: str) -> tuple[str, Any, Any, dict[str, float]]:
    """With a start whose centres are a fifth of a width off, and the rest up to 15%."""
    rng = np.random.default_rng(13)
    model, x, y, truth = spectrum(rng, shape, _COUNT, rows=_ROWS)
    start = {name: value * rng.uniform(0.85, 1.15) for name, value in truth.items()}
    for i in range(1, _COUNT + 1):
        width = truth[f"{SHAPES[shape][2]}{i}"]
        start[f"centre{i}"] = truth[f"centre{i}"] + rng.choice([-0.2, 0.2]) * width
    return model, x, y, start


def _areas(model: str, x: Any, y: Any, start: dict[str, float]) -> Any:
    params = symfit.fit(model, x=x, y=y, start=start).params
    return np.array([params[f"area{i}"] for i in range(1, _COUNT + 1)])


def _beside_lmfit() -> Case:
    model, x, y, start = _problem("voigt")
    peer = sum((VoigtModel(prefix=f"p{i}_") for i in range(1, _COUNT + 1)), LinearModel())
    first = peer.make_params(intercept=start["c0"], slope=start["c1"])
    for i in range(1, _COUNT + 1):
        first[f"p{i}_amplitude"].set(start[f"area{i}"])
        first[f"p{i}_center"].set(start[f"centre{i}"])
        first[f"p{i}_sigma"].set(start[f"fwhm_g{i}"] / SIGMAS)
        first[f"p{i}_gamma"].set(start[f"fwhm_l{i}"] / 2, vary=True, min=0, expr="")

    def by_lmfit() -> Any:
        params = peer.fit(y, first, x=x).params
        return np.array([params[f"p{i}_amplitude"].value for i in range(1, _COUNT + 1)])

    return Case(partial(_areas, model, x, y, start), {"lmfit": by_lmfit})


def _beside_its_formula(shape: str) -> Case:
    model, x, y, start = _problem(shape)
    names, formula = shapes.SHAPES[shape]
    own = re.compile(rf"\b({'|'.join(names)})\b")
    terms = (own.sub(rf"\g<1>{i}", formula) for i in range(1, _COUNT + 1))
    written = " + ".join([*terms, "c0 + c1*x"])
    peers = {"symfit, written out": partial(_areas, written, x, y, start)}
    return Case(partial(_areas, model, x, y, start), dict(peers))


def entries() -> Iterator[Entry]:
    yield Entry("six Voigt peaks, same start", "Python", _ROWS, _beside_lmfit)
    for shape in SHAPES:
        job = f"six peaks as the shape {shape}, same start"
        yield Entry(job, "Python", _ROWS, partial(_beside_its_formula, shape))
