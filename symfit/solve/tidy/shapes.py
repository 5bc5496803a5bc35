"""The order that the shapes ask for: peaks by rising centre, and a hill's bottom below its top."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.table import Floats
from symfit.formula.structure.shaped import Hill, shaped
from symfit.solve.problem import Problem


def numbered_peaks(problem: Problem) -> Any:
    """The positions of the parameters of `peaks(…)`, a row a peak, less those held at no area."""
    peaks = [own for own in shaped(problem.equation).numbered if problem.start[own[0]] != 0]
    return np.array(peaks, dtype=int) if peaks else np.empty((0, 2), dtype=int)


def are_misnumbered(problem: Problem, params: Floats) -> Any:
    return (np.diff(params[..., numbered_peaks(problem)[:, 1]]) < 0).any(axis=-1)


def upended(hill: Hill, params: Floats) -> Floats:
    """The same curve, with the ends exchanged."""
    moved = params.copy()
    moved[:, [hill.bottom, hill.top]] = params[:, [hill.top, hill.bottom]]
    moved[:, list(hill.slope)] *= -1
    return moved


def upside_down(problem: Problem, params: Floats) -> Any:
    """For each curve, how many of its hills are."""
    hills = shaped(problem.equation).hills
    return sum(params[..., hill.bottom] > params[..., hill.top] for hill in hills)


def in_order(problem: Problem, params: Floats) -> Floats:
    """Whatever that does to the curves, and to the limits."""
    for hill in shaped(problem.equation).hills:
        is_wrong = params[:, [hill.bottom]] > params[:, [hill.top]]
        params = np.where(is_wrong, upended(hill, params), params)
    peaks, moved = numbered_peaks(problem), params.copy()
    order = params[:, peaks[:, 1]].argsort(axis=1, kind="stable")
    moved[:, peaks] = params[np.arange(len(params))[:, None, None], peaks[order]]
    return moved
