"""Tables that rank rival formulas, and the counts that `auto` tried."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from symfit.inference.estimate import Candidate
from symfit.noise import Noise
from symfit.report.words.layout import Rows, Table
from symfit.report.words.numbers import general

HOW_TO_READ = "(lower is better; a difference under 2 is a tie)"
_MOST_COUNTS = 10  # in the report; the record has all


def behind(difference: float) -> str:
    return f"{difference:.2f}" if math.isfinite(difference) else "undefined"


def of_formulas(ranked: Sequence[dict[str, Any]], noise: Noise) -> Rows:
    """From their standings. The formula comes last, since it may be long."""
    key, heading = ("deviance", "Deviance") if noise.name else ("sse", "Error")
    wins = ["Best in"] if "best_in" in ranked[0] else []
    rows = [["", "Params", heading, "ΔAICc", "ΔBIC", *wins, "Formula"]]
    for place, entry in enumerate(ranked, 1):
        cells = [f"#{place}", f"{entry['parameters']:,}", general(entry[key])]
        cells += [behind(entry["delta_aicc"]), behind(entry["delta_bic"])]
        cells += [f"{entry['best_in']:,}"] if wins else []
        status = entry.get("status", "converged")
        rows.append([*cells, entry["model"] + ("" if status == "converged" else f" ({status})")])
    return rows


def _remark(candidate: Candidate) -> str:
    if candidate.is_chosen:
        return "chosen"
    if not candidate.is_clear:
        return "a peak could be noise"
    return "" if candidate.status == "converged" else candidate.status


def of_counts(ranking: Sequence[Candidate]) -> list[Table]:
    """None if no count was open."""
    if not ranking:
        return []
    rows = [[*map(str.capitalize, ranking[0].counts), "Params", "Error", "ΔBIC", ""]]
    for place, each in enumerate(ranking):
        if place < _MOST_COUNTS or each.is_chosen:
            counts = map(str, (*each.counts.values(), each.parameters))
            figures = general(each.sse), behind(each.bic - ranking[0].bic)
            rows.append([*counts, *figures, _remark(each)])
    return [Table(f"Ranking by BIC {HOW_TO_READ}", ">" * (len(rows[0]) - 1) + "<", rows)]
