"""Fill an outcome from one curve's record. The model sets every size, and the file none."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symfit.api.loading.fields import Damage, Fields
from symfit.api.loading.setting import Setting
from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.core import state
from symfit.engine.outcome import Outcome
from symfit.formula.derivatives.rounding import rounding_bound
from symfit.formula.equation import Equation
from symfit.formula.language.tree import evaluate
from symfit.inference.estimate import Candidate
from symfit.report.saved import FIGURES, PART_SUMS
from symfit.solve.passes import curve_at
from symfit.solve.problem import Problem

_SIDES = {"lower": state.AT_LOWER, "upper": state.AT_UPPER}
# Fields that say the same thing agree to this share, and to so many times a formula's rounding.
_AGREEMENT, _ROUNDINGS = 1e-6, 1e4


class Basis(NamedTuple):
    """Where this release keeps each of the features and the terms that a file lists."""

    features: list[int]
    terms: list[int]


def basis_in(saved: Fields, problem: Problem) -> Basis | None:
    """None if the file has no centred form, or one that this release would not choose."""
    if not (saved.has("basis") and problem.is_centred):
        return None
    blueprint, basis = problem.kernel.blueprint, saved.child("basis")
    features = basis.texts("features")
    powers = basis.counts("terms", len(basis.entries("terms")), len(features))
    if sorted(features) != sorted(blueprint.features):
        return None
    terms = powers[:, list(map(features.index, blueprint.features))].tolist()
    if sorted(terms) != sorted(blueprint.monomials):
        return None
    own = map(blueprint.features.index, features), map(blueprint.monomials.index, terms)
    return Basis(*map(list, own))


def fill_from_record(outcome: Outcome, record: Fields, equation: Equation) -> None:
    """With what every record holds."""
    names = equation.parameters
    outcome.status, outcome.steps = state.CONVERGED, record.count("steps")
    outcome.rows, outcome.dof = record.count("n"), record.count("dof", least=-len(names))
    outcome.params[:] = record.child("params").by_name(names)
    outcome.stderr[:] = record.child("stderr").by_name(names)
    if record.values["status"] == "converged" and not np.isfinite(outcome.params).all():
        record.refuse("params", "finite")
    fixed, pressed = record.optional_texts("fixed"), record.optional("at_bounds")
    for j, name in enumerate(names):
        side = _SIDES[pressed.choice(name, _SIDES)] if pressed.has(name) else state.FREE
        outcome.states[j] = state.FIXED if name in fixed else side
    if record.has("robust"):
        outcome.robust_scale = record.child("robust").size("scale")


def _fill_centred(outcome: Outcome, centred: Fields, basis: Basis) -> None:
    (features, terms), count = basis, len(basis.features)
    frame, pairs = outcome.centred[: 2 * count].reshape(2, -1), outcome.centred[2 * count :]
    frame[:, features] = centred.array("centres", count), centred.array("scales", count)
    pairs.reshape(-1, 2)[terms] = centred.array("coefficients", len(terms), 2)
    outcome.centred_root[:, terms] = centred.array("covariance_root", *outcome.centred_root.shape)


@np.errstate(all="ignore")
def _check_agreement(outcome: Outcome, record: Fields, setting: Setting) -> None:
    """The record and the estimate say some things twice. An edit to one must not be ignored."""
    count, problem, errors = len(setting.order), setting.problem, outcome.stderr
    covariance = record.array("covariance", count, count)[np.ix_(setting.order, setting.order)]
    miss = abs(outcome.root.T @ outcome.root - covariance) - np.finfo(float).tiny
    lengths = np.hypot.reduce(outcome.root, axis=0, initial=0.0)
    is_off = miss > _AGREEMENT * np.outer(errors, errors)
    if is_off.any() or ((abs(lengths - errors) > _AGREEMENT * errors) | (errors < 0)).any():
        raise Damage("its stderr, covariance and covariance_root do not agree")
    if np.isnan(outcome.root[:, np.isfinite(errors)]).any():
        record.child("estimate").refuse("covariance_root", "finite")
    if not problem.is_centred or record.has("learning_rate"):
        return
    equation, places = problem.equation, [np.linspace(low, high, 3) for low, high in outcome.extent]
    values = dict(zip((*equation.parameters, *equation.columns), (*outcome.params, *places)))
    curve = curve_at(problem, outcome, places, 3, False)[0]
    allowed = _AGREEMENT * abs(curve).max() + _ROUNDINGS * rounding_bound(equation.model, values)
    is_apart = abs(evaluate(equation.model, values) - curve) > allowed
    if is_apart.any() or not np.isfinite([*outcome.centred, *outcome.centred_root.flat]).all():
        raise Damage("its params and its centred form do not draw the same curve")


def fill_from_estimate(
    outcome: Outcome, record: Fields, setting: Setting, basis: Basis | None
) -> None:
    estimate, equation = record.child("estimate"), setting.problem.equation
    count, variables = len(equation.parameters), len(equation.variables)
    for key, name in FIGURES.items():
        setattr(outcome, name, estimate.number(key) if key == "objective" else estimate.size(key))
    outcome.root[:] = estimate.array("covariance_root", count, count)[:, setting.order]
    outcome.extent[:], outcome.extent[:variables] = 0.0, estimate.finite("range", variables, 2)
    if (outcome.extent[:, 0] > outcome.extent[:, 1]).any():
        estimate.refuse("range", "from the lowest value to the highest")
    if equation.selector:
        parts, height = estimate.child("parts"), len(equation.parts)
        for key, place in PART_SUMS.items():
            outcome.parts[:, place] = (parts.counts if key == "n" else parts.array)(key, height)
        outcome.factors[:] = parts.finite("factor", height)
        outcome.extent[variables, 1] = height - 1
        if (outcome.factors <= 0).any():
            parts.refuse("factor", "positive")
    if basis:
        _fill_centred(outcome, estimate.child("centred"), basis)
    if record.values["status"] == "converged" and outcome.dof > 0:
        _check_agreement(outcome, record, setting)


def _as_rows(problem: Problem, size: int, columns: list[Floats], given: Floats | None) -> Chunk:
    """With all the columns that the pass reads. Those that the file leaves out are NaN."""
    blank, missing = np.full(size, np.nan), problem.engine.shape.variables - len(columns)
    return Chunk((*columns, *[blank] * missing), blank, given)


def no_rows(problem: Problem) -> Chunk:
    """In place of `noise_rows`, for a curve that failed."""
    return _as_rows(problem, 0, [], np.empty(0) if problem.noise.weighting else None)


def ranking_in(record: Fields) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(
            each.count("degree") if each.has("degree") else None,
            each.count("peaks") if each.has("peaks") else None,
            each.count("parameters"),
            each.number("sse"),
            each.number("bic"),
            each.text("status"),
            each.choice("above_threshold", (None, True, False)) is not False,
            each.choice("chosen", (True, False)),
        )
        for each in (record.children("ranking") if record.has("ranking") else ())
    )


def noise_rows(estimate: Fields, problem: Problem) -> Chunk:
    equation, noise, rows = problem.equation, problem.noise, estimate.child("noise_rows")
    uncertain = noise.distance.uncertain if noise.distance and noise.distance.has_sigmas else ()
    lists = [rows.values.get("given"), *rows.entries("variables"), *rows.entries("columns")]
    size = next((len(each) for each in lists if isinstance(each, list) and each), 1)
    columns: list[Floats] = [
        *rows.finite("variables", len(equation.variables), size),
        *([rows.finite("part", size)] if equation.selector else []),
        *rows.finite("columns", len(noise.extra_columns), size),
        *rows.finite("sigma_x", len(uncertain), size),
    ]
    given = rows.finite("given", size) if noise.weighting else None
    if given is not None and (given <= 0).any():
        rows.refuse("given", "positive")
    return _as_rows(problem, size, columns, given)
