"""Several variables as a family of curves: along one of them, for each level of the others."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.inference.fitted import Fitted
from symfit.report.findings import place

MOST_LEVELS, _MOST_OVERLAID = 12, 100  # that a legend tells apart; and that a colour bar does
_MOST_COURSES = 24  # of a system, which is always best seen along its time
_FEWEST_PLACES = 3  # along a typical level. With fewer, its curve would rest on nothing visible


class Levels(NamedTuple):
    along: int
    held: list[int]  # the variables that differ between levels
    settings: Floats  # a row of variables for each level, in order, with NaN at `along`
    names: list[str]
    rows: list[Any]  # which of the sample's are each level's


def _spelled(fit: Fitted, variable: int, values: Floats) -> list[str]:
    """As they were typed; or if computed, with the digits that it takes to tell them apart."""
    known = [place(fit, variable, value) for value in values]
    if origin := fit.labels.origins.get(variable):
        if all(isinstance(each, str) for each in known):
            return [origin.shown(str(each)) for each in known]
    is_typed = all(float(f"{value:.6g}") == value for value in values)
    for digits in range(6 if is_typed or abs(values).max() >= 1000 else 3, 18):
        names = [f"{value + 0.0:.{digits}g}" for value in values]
        if len(set(names)) == len(set(values)):
            break
    return names


def levels_of(fit: Fitted, sample: Chunk, is_asked: bool) -> Levels | None:
    """Along the variable with the most values, if the others have few settings."""
    columns = np.column_stack(sample.variables[: len(fit.equation.variables)])
    counts = [len(np.unique(column)) for column in columns.T]
    is_system = fit.equation.system is not None
    along = 0 if is_system else int(np.argmax(counts))
    held = [v for v, count in enumerate(counts) if count > 1 and v != along]
    most = _MOST_OVERLAID if is_asked else _MOST_COURSES if is_system else MOST_LEVELS
    if not held or max(counts[v] for v in held) > most:
        return None
    _, firsts, which = np.unique(columns[:, held], axis=0, return_index=True, return_inverse=True)
    if len(firsts) > most:
        return None
    rows = [which.ravel() == level for level in range(len(firsts))]
    places = np.median([len(np.unique(columns[own, along])) for own in rows])
    if places < _FEWEST_PLACES and not is_system:
        return None
    settings = columns[firsts]
    settings[:, along] = np.nan
    names = map(", ".join, zip(*(_spelled(fit, v, settings[:, v]) for v in held)))
    return Levels(along, held, settings, list(names), rows)
