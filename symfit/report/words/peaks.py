"""The table of the peaks' figures."""

from __future__ import annotations

import math
from collections.abc import Sequence

from symfit.inference.derived.peaks import Peak
from symfit.inference.derived.values import Derived
from symfit.report.words.numbers import general, rounded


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
