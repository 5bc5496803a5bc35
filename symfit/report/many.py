"""The report on many fits: a line for each curve."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symfit.data.selection.headers import shown
from symfit.errors import either, spelled
from symfit.inference.fitted import Fitted, dropped_note
from symfit.inference.many import FittedMany
from symfit.report import text
from symfit.report.findings import Findings
from symfit.report.numbers import aligned, general, near_one, rounded

# A value and its error are written with one power of ten, up to an error of this many times it.
_SHARED_POWER = 1000


def _with_error(value: float, error: float) -> str:
    if math.isnan(error):
        return "" if math.isnan(value) else general(value)
    written = rounded(value, error)
    if 0 < error < _SHARED_POWER * abs(value) and (exponent := written.partition("e")[2]):
        unit = 10.0 ** int(exponent)
        value, error = value / unit, error / unit
        return f"({rounded(value, error)} ± {rounded(error, error)})e{exponent}"
    return f"{written} ± {rounded(error, error)}"


def group_table(fits: FittedMany, most: int | None = None) -> list[list[str]]:
    names = [name for name in fits.params if name not in fits.shared]
    rows, r2 = [[*map(shown, fits.group_headers), "rows", *names, "R²"]], fits.r2
    for i in range(min(len(fits), most or len(fits))):
        values = [_with_error(fits.params[name][i], fits.stderr[name][i]) for name in names]
        quality = near_one(r2[i]) if fits.status[i] == "converged" else str(fits.status[i])
        rows.append([*fits.group_cells(i), str(fits.n[i]), *values, quality])
    return rows


def shared_table(fits: FittedMany) -> list[list[str]]:
    fitted = int((fits.status != "failed").argmax())
    return [
        [name, _with_error(fits.params[name][fitted], fits.stderr[name][fitted])]
        for name in fits.shared
    ]


def report(fits: FittedMany, first: Fitted, most: int | None = None) -> str:
    """`first` is any one of the fits, for what they all have in common."""
    names, counts = np.unique(fits.status, return_counts=True)
    notes = first.common_notes + dropped_note(fits.total_dropped, fits.noise)
    groups = f"{len(fits):,} group{'s' * (len(fits) != 1)}"
    head = [
        *text.wrapped(str(fits.equation), "Model   "),
        *text.wrapped(f"{text.binding(first)} ({fits.n.sum():,} rows in {groups})", "Data    "),
        *text.wrapped(
            ", ".join(f"{count:,} {name}" for name, count in zip(names, counts)), "Status  "
        ),
        *(line for note in notes for line in text.wrapped(shown(note), "Note    ")),
    ]
    shared = ["Shared by all groups", *(f"  {line}" for line in aligned(shared_table(fits), "<"))]
    table = aligned(group_table(fits, most), "<" * len(fits.group_headers) + ">")
    if most and len(fits) > most:
        writer = spelled(either(python="write()", command="--output"))
        table.append(f"… and {len(fits) - most:,} more; {writer} writes them all.")
    total = [f"Summed squared error  {general(fits.total_sse, 10)}"]
    footer = total + text.wrapped(f"Each ± is one standard error. {text.assumption(first)}")
    return text.joined([head, shared if fits.shared else [], table, footer])


def answers(fits: FittedMany, asked: Sequence[tuple[Fitted, Findings]]) -> str:
    """Each group's profile intervals, predictions and inverse predictions, in one table each."""
    first, sections = asked[0][1], []
    for title, is_asked, make_rows in (
        ("Profile intervals", first.profile, text.parameter_table),
        ("Predictions", first.predictions, text.prediction_rows),
        ("Inverse predictions", first.inversions, text.inversion_rows),
    ):
        if is_asked:
            tables = [make_rows(*pair) for pair in asked]
            rows = [[*map(shown, fits.group_headers), *tables[0][0]]]
            rows += [
                [*fits.group_cells(i), *row] for i, table in enumerate(tables) for row in table[1:]
            ]
            sections.append([title, *(f"  {line}" for line in aligned(rows, "<"))])
    return text.joined(sections)
