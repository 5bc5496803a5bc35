"""A fit as a JSON record. Later formats may add keys; `format` rises only if one changes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symfit.inference.fitted import Fitted
from symfit.report.findings import Findings, place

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
    names = fit.equation.variables
    return [
        {
            "at": {name: place(fit, v, findings.points[v][i]) for v, name in enumerate(names)},
            "value": value[i],
            "confidence": [confidence.low[i], confidence.high[i]],
            "prediction": [prediction.low[i], prediction.high[i]],
            "extrapolated": extrapolated[i],
        }
        for i in range(len(value))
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
        "predictions": _predictions(fit, findings),
    }
    optional = {
        "origins": fit.origins,
        "time_units": fit.time_units,
        "fixed": fit.fixed,
        "at_bounds": fit.at_bounds,
        "reduced_chi2": fit.reduced_chi2 if fit.noise.is_known else None,
        "robust": loss and {"loss": loss.name, "scale": fit.outcome.robust_scale},
        "learning_rate": history and history.learning_rate,
        "profile": findings.profile,
        "inversions": [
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
            for value, solutions in findings.inversions
        ],
    }
    return plain(fields | {key: value for key, value in optional.items() if value or value == 0})
