"""A record as `--json` prints it. It lacks the data's range, the sigmas and the centred form."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from symfit.api.loading.fields import Damage, Fields
from symfit.api.loading.setting import Columns, Setting, equation_of, labels_of
from symfit.data.rows.origins import Origin
from symfit.data.selection.binding import Binding
from symfit.data.table import TIME_UNITS, Column, Floats, Timing
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, either
from symfit.noise import LOSSES, NAMED, Noise, choose_noise
from symfit.solve.options import make_problem

ADVICE = (
    f"Fit the data again, with {either(python='result.save(path)', command='--save FILE.json')}."
)
# A covariance in doubles makes a correlation that is off by far less than this.
_SLACK = 1e-6


class Unsupported(SymfitError):
    """A sound record that lacks what is needed."""


def unsupported(what: str, lacking: str, otherwise: str = "") -> Unsupported:
    return Unsupported(
        f"This record cannot give {what}: it holds no {lacking}. {ADVICE}{otherwise}"
    )


def _origin(record: Fields, name: str) -> Origin | None:
    moments, units = record.optional("origins"), record.optional("time_units")
    unit = units.choice(name, TIME_UNITS) if units.has(name) else "d"
    if not moments.has(name):
        return Origin(0.0, Timing("duration", unit=unit), None) if units.has(name) else None
    try:
        moment = np.datetime64(text := moments.text(name)).astype("M8[us]")
    except (ValueError, OverflowError):
        moments.refuse(name, "a date")
    if np.isnat(moment) or not text[:1].isdigit():
        moments.refuse(name, "a date")
    start = int(moment.astype(np.int64))
    # A time of day falls on the first day of 1970, where no column of dates is likely to begin.
    is_clock = 0 < start < TIME_UNITS["d"] or (start == 0 and _has_clock_note(record, name))
    timing = Timing("time of day" if is_clock else "calendar", unit=unit)
    return Origin(float(start), timing, None, _dawn(record, name) if is_clock else 0.0)


def _dawn(record: Fields, name: str) -> float:
    pattern = rf"{re.escape(name)} passes midnight, so times before (\d\d):(\d\d)"
    found = re.search(pattern, "\n".join(record.texts("notes")))
    return (60.0 * int(found[1]) + int(found[2])) * TIME_UNITS["min"] if found else 0.0


def _has_clock_note(record: Fields, name: str) -> bool:
    return any(n.startswith(f"{name} counts") and "1970" not in n for n in record.texts("notes"))


def _noise(record: Fields) -> Noise:
    name = record.choice("noise", (None, *NAMED))
    robust = record.child("robust").choice("loss", LOSSES) if record.has("robust") else None
    sigma, trials = "reduced_chi2" in record.values and not name, name == "binomial"
    return choose_noise(sigma or None, None, robust, None, False, name, trials or None)


def lacks_scatter(record: Fields, noise: Noise) -> bool:
    """Whether the record leaves open how far a new measurement falls from the curve."""
    is_robust = noise.loss is not None and not noise.is_known
    return noise.is_given_by_row or is_robust or record.has("noise_formula")


def bare_setting(head: Fields, first: Fields, paths: tuple[Path, ...]) -> Setting:
    headers, parameters = first.child("variables"), tuple(first.child("params").values)
    equation = equation_of(first.text("model"), tuple(headers.values), parameters, ())
    if equation.selector or equation.is_implicit or first.has("sigma_x"):
        raise unsupported("a fit of this kind", "description of its noise")
    columns, places, origins = Columns(), [], {}
    for variable, name in enumerate(equation.variables):
        column = Column(headers.text(name), "number")
        if origin := _origin(first, name):
            origins[variable], column = origin, Column(column.name, "date", timing=origin.timing)
        places.append(columns.place(column))
    binding = Binding(equation, tuple(places), columns.named(first.text("response")), None, ())
    values, fixed = first.child("params"), first.optional_texts("fixed")
    held = {name: values.number(name) if values.has(name) else 0.0 for name in fixed}
    problem = replace(make_problem(equation, _noise(first), held), may_centre=False)
    order = list(map(parameters.index, equation.parameters))
    notes = tuple(note for note in first.texts("notes") if not note.startswith("Dropped "))
    return Setting(problem, labels_of(head, binding, columns, origins, paths), order, notes)


@np.errstate(all="ignore")
def _root(covariance: Floats, errors: Floats) -> Floats:
    """Of the parameters that have an error. NaN where doubles could not hold their squares."""
    root, varies = np.zeros_like(covariance), np.flatnonzero(errors > 0)
    correlation = covariance[np.ix_(varies, varies)] / errors[varies] / errors[varies, None]
    if not ((errors[varies] ** 2 > np.finfo(float).tiny) & (errors[varies] ** 2 < np.inf)).all():
        return root + np.nan
    is_sound = np.allclose(correlation, correlation.T, 0, _SLACK) and (errors < 0).sum() == 0
    if is_sound and np.allclose(correlation.diagonal(), 1, 0, _SLACK):
        sizes, directions = np.linalg.eigh(correlation)
        if (sizes > -_SLACK).all():
            root[np.ix_(varies, varies)] = (directions * np.sqrt(sizes.clip(0))).T * errors[varies]
            return root
    raise Damage("its stderr and its covariance do not agree")


def fill_from_covariance(outcome: Outcome, record: Fields, setting: Setting) -> None:
    count, order = len(setting.order), setting.order
    covariance = record.array("covariance", count, count)[np.ix_(order, order)]
    outcome.root[:] = _root(covariance, outcome.stderr)
    outcome.sse, noise, r2 = record.size("sse"), setting.problem.noise, record.number("r2")
    outcome.objective = record.number("deviance") if noise.name else outcome.sse
    outcome.sst = outcome.sse / (1 - r2) if r2 < 1 else np.inf if r2 == 1 else np.nan
    outcome.variance = 1.0 if noise.is_known else np.square(record.size("residual_sd"))
    if np.isnan(outcome.variance):  # no degree of freedom is left
        outcome.root[:] = np.nan
