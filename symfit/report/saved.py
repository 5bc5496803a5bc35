"""A fit's record, with all else that it takes to answer questions without the rows.

Every later release must open these files, so each field has a name and a meaning of its own, as
docs/saving.md lists them. Keys may be added; `VERSION` rises only if one changes.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.table import Column
from symfit.engine.core import state
from symfit.files import output_path
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.estimate import Labels
from symfit.inference.fitted import Fitted
from symfit.report.record import plain
from symfit.report.targets import Target, suffix_of

VERSION = 1
# By their keys: an outcome's figures that the record lacks, and the sums of each part.
FIGURES = {"variance": "variance", "squares": "sse", "variation": "sst", "objective": "objective"}
PART_SUMS = {
    "n": state.ROWS,
    "squares": state.SQUARES_LEFT,
    "variation": state.SUM_SQUARED,
    "deviance": state.DEVIANCE,
}


def _column(column: Column) -> dict[str, Any]:
    style, epoch, unit, times = column.timing
    time = {"style": style, "epoch": epoch, "unit": unit, "times": times}
    return {
        "header": column.name,
        "unit": column.unit,
        "converted_to": column.converted_to,
        "time": time if column.kind == "date" else None,
    }


def _variable(labels: Labels, variable: int) -> dict[str, Any]:
    name, place = labels.binding.equation.variables[variable], labels.binding.variables[variable]
    if place == ROW_NUMBER:
        return {"name": name, "column": None}
    if (origin := labels.origins.get(variable)) is None:
        return {"name": name, "column": _column(labels.columns[place])}
    column = _column(labels.columns[place]._replace(timing=origin.timing))
    entry = {"name": name, "column": column, "start": origin.start, "day_first": origin.day_first}
    return entry | ({"dawn": origin.dawn} if origin.dawn else {})


def _part(fit: Fitted, part: int) -> dict[str, Any]:
    labels = fit.labels
    is_weighted = labels.binding.weights is not None or fit.noise.weighing
    return {
        "column": _column(labels.columns[labels.part_column(part)]),
        "half": labels.part_half(part),
        "weighted_by": labels.part_header(part, of_weights=True) if is_weighted else None,
    }


def _noise(fit: Fitted) -> dict[str, Any]:
    noise, weighing = fit.noise, fit.noise.weighing
    formula = weighing and {
        "text": weighing.whole,
        "columns": weighing.others,
        "parts_use_columns": weighing.uses_others,
    }
    return {
        "name": noise.name,
        "given": noise.column,
        "formula": formula,
        "robust": noise.loss and noise.loss.name,
        "robust_scale": noise.bend,
        "pooled": noise.is_pooled,
        "sigma_x": [{"name": name, "header": header} for name, header in fit.sigma_x.items()],
    }


def _setting(fit: Fitted) -> dict[str, Any]:
    """What all the curves of a batch have in common."""
    equation, problem = fit.equation, fit.estimate.problem
    blueprint, ends = problem.kernel.blueprint, np.transpose([problem.lower, problem.upper])
    basis = {"features": blueprint.features, "terms": blueprint.monomials}
    return {
        "version": VERSION,
        "parameters": equation.parameters,
        "responses": equation.places,
        "variables": [_variable(fit.labels, v) for v in range(len(equation.variables))],
        "parts": [_part(fit, part) for part in range(len(equation.parts))],
        "noise": _noise(fit),
        "fixed": dict(zip(fit.fixed, problem.start[problem.fixed])),
        "bounds": {n: e for n, e in zip(equation.parameters, ends) if np.isfinite(e).any()},
        "basis": basis if problem.is_centred else None,
        "notes": fit.common_notes,
    }


def _centred(fit: Fitted) -> dict[str, Any]:
    count, point = len(fit.problem.kernel.blueprint.features), fit.outcome.centred
    return {
        "centres": point[:count],
        "scales": point[count : 2 * count],
        "coefficients": point[2 * count :].reshape(-1, 2),
        "covariance_root": fit.outcome.centred_root,
    }


def _noise_rows(fit: Fitted) -> dict[str, Any]:
    """All that a new measurement's noise is read from, which is never a response."""
    equation = fit.equation
    size = state.FEW_ROWS * len(equation.parts)
    rows = fit.kept_rows(size) or fit.rows.sample(size)
    count, beside = len(equation.variables), rows.variables[len(equation.columns) :]
    return {
        "variables": rows.variables[:count],
        "part": rows.variables[count] if equation.selector else None,
        "columns": beside[: len(fit.noise.extra_columns)],
        "sigma_x": beside[: len(fit.sigma_x)],
        "given": rows.weights,
    }


def _estimate(fit: Fitted) -> dict[str, Any] | None:
    if fit.status == "failed":
        return None
    outcome = fit.outcome
    fields = {key: getattr(outcome, name) for key, name in FIGURES.items()}
    fields |= {"range": fit.extent, "covariance_root": outcome.root, "doubt": fit.doubt}
    if fit.equation.selector:
        fields["parts"] = {key: outcome.parts[:, place] for key, place in PART_SUMS.items()}
        fields["parts"]["factor"] = outcome.factors
    if fit.problem.is_centred:
        fields["centred"] = _centred(fit)
    if fit.noise.is_given_by_row:
        fields["noise_rows"] = _noise_rows(fit)
    if fit.noise.name:
        fields["saturated"] = fit.saturated
    return plain(fields)


def _typed(label: Any) -> Any:
    """Numbers stay numbers; a date becomes its text."""
    if isinstance(label, tuple):
        return list(map(_typed, label))
    is_plain = isinstance(label, str | int) or (isinstance(label, float) and np.isfinite(label))
    return label if is_plain else str(label)


def _write(fields: dict[str, Any], path: Target, labels: Labels, indent: int | None) -> None:
    suffix_of(path, "save")
    with output_path(path, labels.paths) as draft:
        draft.write_text(json.dumps(fields, allow_nan=False, indent=indent) + "\n", "ascii")


def write_one(fit: Fitted, record: dict[str, Any], path: Target) -> None:
    setting = _setting(fit) | {"shared": fit.estimate.shared, "joint_sse": fit.joint_sse}
    _write(record | {"estimate": _estimate(fit), "saved": plain(setting)}, path, fit.labels, 1)


def write_many(
    fits: FittedMany, each: Iterable[Fitted], record: dict[str, Any], path: Target
) -> None:
    """`each` gives the curves' fits."""
    groups, setting = [], None
    for fit, label, own in zip(each, fits.unedited().groups, record["groups"]):
        setting = setting or plain(_setting(fit)) | {"shape": list(fits.shape)}
        groups.append(own | {"label": _typed(label), "estimate": _estimate(fit)})
    _write(record | {"groups": groups, "saved": setting}, path, fits.labels, None)
