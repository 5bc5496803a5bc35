"""The table that sets the responses of a fit side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from symfit.data.selection.headers import shown
from symfit.inference.estimate import Labels
from symfit.inference.fitted import Fitted
from symfit.inference.responses import Figures
from symfit.noise import Noise
from symfit.report.words.numbers import general, near_one

if TYPE_CHECKING:
    from symfit.inference.batch.fitted_many import FittedMany


def _table(labels: Labels, noise: Noise, responses: dict[str, Figures]) -> list[list[str]]:
    columns = labels.response_headers
    rows = [["Response", "Column", "n", "Squared error", "Noise level", "R²"]]
    for name, (n, sse, level, r2) in responses.items():
        headers, size = ", ".join(map(shown, columns[name])), general(level, 4)
        size = "given" if noise.is_known else size
        rows.append([name, headers, f"{n:,}", general(sse), size, near_one(r2)])
    return rows


def of_fit(fit: Fitted) -> list[list[str]]:
    """Nothing for one real response, of which the report's other figures say it all."""
    return _table(fit.labels, fit.noise, fit.responses) if fit.equation.selector else []


def _median(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(np.median(defined)) if len(defined) else np.nan


def of_groups(fits: FittedMany) -> list[list[str]]:
    """The counts and errors summed over the groups, and the medians of the other figures."""
    if not fits.equation.selector:
        return []
    overall = {
        name: Figures(int(n.sum()), float(np.nansum(sse)), _median(noise), _median(r2))
        for name, (n, sse, noise, r2) in fits.responses.items()
    }
    rows = _table(fits.labels, fits.noise, overall)
    rows[0][-2:] = "Noise level" if fits.shared else "Median noise", "Median R²"
    return rows
