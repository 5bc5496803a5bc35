"""The peaks' figures, and the ranking of the counts that `auto` tried, as tables and as fields."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from symfit.inference.derived.peaks import Peak
from symfit.inference.derived.values import Derived
from symfit.inference.estimate import Candidate
from symfit.report.words import derived
from symfit.report.words.numbers import general, rounded

RANKING_TITLE = "Ranking by BIC (lower is better; a difference under 2 is a tie)"
_MOST_RANKED = 10  # in the report; the record has all


def _cell(figure: Derived, unit: float = 1.0) -> str:
    value, error = unit * figure.value, unit * figure.stderr
    if error == 0 or math.isnan(error):
        return general(value, 6)
    return f"{rounded(value, error)} ± {rounded(error, error)}"


def table(peaks: Sequence[Peak]) -> list[list[str]]:
    """No rows if there are none."""
    rows = [["Peak", "Centre", "Height", "FWHM", "Area, %"]] if peaks else []
    for number, peak in enumerate(peaks, 1):
        share = _cell(peak.share, 100.0) if peaks[1:] else "100"
        rows.append([str(number), *map(_cell, (peak.centre, peak.height, peak.fwhm)), share])
    return rows


def fields(peaks: Sequence[Peak]) -> list[dict[str, Any]]:
    figures = (dict(zip(Peak._fields[1:], peak[1:])) for peak in peaks)
    return [{"shape": peak.shape} | derived.fields(own) for peak, own in zip(peaks, figures)]


def _counts(candidate: Candidate) -> dict[str, int]:
    counts = {"peaks": candidate.peaks, "degree": candidate.degree}
    return {name: count for name, count in counts.items() if count is not None}


def _remark(candidate: Candidate) -> str:
    if candidate.is_chosen:
        return "chosen"
    if not candidate.is_clear:
        return "a peak could be noise"
    return "" if candidate.status == "converged" else candidate.status


def ranking_table(ranking: Sequence[Candidate]) -> list[list[str]]:
    if not ranking:
        return []
    rows = [[*map(str.capitalize, _counts(ranking[0])), "Params", "Error", "ΔBIC", ""]]
    for place, each in enumerate(ranking):
        if place < _MOST_RANKED or each.is_chosen:
            figures = general(each.sse), f"{each.bic - ranking[0].bic:.2f}"
            rows.append(
                [*map(str, (*_counts(each).values(), each.parameters)), *figures, _remark(each)]
            )
    return rows


def ranking_fields(ranking: Sequence[Candidate]) -> list[dict[str, Any]]:
    return [
        _counts(each)
        | {"parameters": each.parameters, "sse": each.sse, "bic": each.bic, "status": each.status}
        | {"delta_bic": each.bic - ranking[0].bic, "chosen": each.is_chosen}
        | ({} if each.peaks is None else {"above_threshold": each.is_clear})
        for each in ranking
    ]
