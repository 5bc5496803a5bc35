"""A fit as a JSON record. Later formats may add keys; `format` rises only if one changes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from symfit.inference.derived.peaks import Peak, peaks_of
from symfit.inference.derived.values import Derived
from symfit.inference.estimate import Candidate
from symfit.inference.fitted import Fitted
from symfit.inference.responses import robust_scales
from symfit.report.findings import Findings, is_out_of_domain, place

FORMAT = 1


def plain(value: Any) -> Any:
    """The same in JSON's own types, with None for what is undefined or infinite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(entry) for entry in value]
    return plain(value.tolist()) if isinstance(value, (np.ndarray, np.generic)) else value


def _predictions(fit: Fitted, findings: Findings) -> list[dict[str, Any]]:
    if findings.predictions is None:
        return []
    value, confidence, prediction, extrapolated = findings.predictions
    names, weights = fit.equation.variables, findings.answers[0].weights
    return [
        {
            "at": {name: place(fit, v, findings.points[v][i]) for v, name in enumerate(names)},
            "value": value[i],
            "confidence": [confidence.low[i], confidence.high[i]],
            "prediction": [prediction.low[i], prediction.high[i]],
            "extrapolated": extrapolated[i],
        }
        | ({} if weights is None else {"weight": weights[i]})
        | ({"out_of_domain": True} if is_held else {})
        for i, is_held in enumerate(is_out_of_domain(fit, findings))
    ]


def _inversions(fit: Fitted, findings: Findings) -> list[dict[str, Any]]:
    return [
        {
            "value": value,
            "solutions": [
                {
                    "x": place(fit, 0, found.x),
                    "confidence": [place(fit, 0, end) for end in found.confidence],
                    "prediction": [place(fit, 0, end) for end in found.prediction],
                }
                for found in solutions
            ],
        }
        | ({"weight": 1.0} if fit.noise.has_bare_weights else {})
        for value, solutions in findings.inversions
    ]


def _of_each_part(
    entries: Callable[[Fitted, Findings], list[dict[str, Any]]], fit: Fitted, findings: Findings
) -> list[dict[str, Any]]:
    """Where there are several parts, each entry names its own."""
    return [
        ({} if part is fit else {"response": part.equation.response_name}) | entry
        for part, own in findings.by_part(fit)
        for entry in entries(part, own)
    ]


def _responses(fit: Fitted) -> dict[str, Any]:
    headers = fit.labels.response_headers
    scales = robust_scales(fit.problem, fit.outcome) if fit.noise.loss else {}
    return {
        name: {"columns": headers[name]}
        | figures._asdict()
        | ({"robust_scale": scales[name]} if len(scales) > 1 else {})
        for name, figures in fit.responses.items()
    }


def _derived(derived: Mapping[str, Derived]) -> dict[str, Any]:
    return {
        name: {"value": value, "stderr": error, "confidence": ends}
        for name, (value, error, ends) in derived.items()
    }


def _peak(peak: Peak) -> dict[str, Any]:
    figures = peak._asdict()
    return {"shape": figures.pop("shape")} | _derived(figures)


def _ranking(ranking: Sequence[Candidate]) -> list[dict[str, Any]]:
    return [
        each.counts
        | {"parameters": each.parameters, "sse": each.sse, "bic": each.bic, "status": each.status}
        | {"delta_bic": each.bic - ranking[0].bic, "chosen": each.is_chosen}
        | ({} if each.peaks is None else {"above_threshold": each.is_clear})
        for each in ranking
    ]


def record(fit: Fitted, findings: Findings) -> dict[str, Any]:
    loss, history = fit.noise.loss, fit.solution.history
    fields = {
        "format": FORMAT,
        "model": fit.equation.text,
        "variables": fit.variables,
        "response": fit.response,
        "status": fit.status,
        "warnings": fit.warnings,
        "notes": fit.notes,
        "params": fit.params,
        "stderr": fit.stderr,
        "equivalent": fit.equivalent,
        "level": findings.level,
        "confidence": fit.confidence_intervals(findings.level),
        "covariance": fit.covariance,
        "sse": fit.sse,
        "r2": fit.r2,
        "residual_sd": fit.residual_sd,
        "n": fit.n,
        "dropped": fit.dropped,
        "left_out": fit.left_out,
        "dof": fit.dof,
        "steps": fit.steps,
        "predictions": _of_each_part(_predictions, fit, findings),
    }
    optional = {
        "origins": fit.origins,
        "time_units": fit.time_units,
        "sigma_x": fit.sigma_x,
        "fixed": fit.fixed,
        "at_bounds": fit.at_bounds,
        "noise": fit.noise.name,
        "noise_formula": fit.noise.weighing and ", ".join(dict.fromkeys(fit.noise.weighing.texts)),
        "deviance": fit.deviance if fit.noise.name else None,
        "reduced_chi2": fit.reduced_chi2 if fit.noise.is_known else None,
        "robust": loss and {"loss": loss.name, "scale": fit.outcome.robust_scale},
        "learning_rate": history and history.learning_rate,
        "profile": findings.profile,
        "excel": findings.excel,
        "derived": _derived(findings.derived),
        "peaks": list(map(_peak, peaks_of(fit, findings.level))),
        "ranking": _ranking(fit.estimate.ranking),
        "inversions": _of_each_part(_inversions, fit, findings),
        "responses": _responses(fit) if fit.equation.selector else None,
    }
    return plain(fields | {key: value for key, value in optional.items() if value or value == 0})
